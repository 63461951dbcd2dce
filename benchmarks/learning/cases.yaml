# Model-written cases. Those of one DAG share its memory. `Case` in cases.py describes the fields.
warehouse_triage:
  system: You triage failed warehouse loads. Say what to do, in one or two sentences.
  cases:
    - id: w1
      prompt: |
        Task load_orders failed on 2026-03-02, try 2 of 2.
        [02:14:07] INFO - Copying 41 files into RAW.ORDERS
        [02:19:55] ERROR - ProgrammingError 100069: Error parsing JSON: document is too large
        Comment from on-call: reran it with the variable orders_split_mode set to by_region and the load finished in 9 minutes. Closing.
      later: |
        Task load_orders failed on 2026-04-11, try 1 of 2.
        [02:13:41] INFO - Copying 57 files into RAW.ORDERS
        [02:21:02] ERROR - ProgrammingError 100069: Error parsing JSON: document is too large
        [02:21:03] INFO - Marking task as FAILED
        What should on-call do?
      about: 100069|too large|parsing JSON|load_orders
      terms: [by_region]
    - id: w2
      prompt: |
        Nightly summary for 2026-03-03. All 14 tasks of the warehouse load succeeded on their first try. load_orders copied 1,204,311 rows in 8 minutes, load_customers 88,020 rows in 2 minutes, and the dbt tests passed. The run ended at 02:47 UTC. Is there anything to do?
    - id: w3
      prompt: |
        DATA-2291 (resolved): merge_inventory kept dying with "deadlock detected" on the relation stock_levels. We first raised the retries, which changed nothing. It turned out that the cycle count job writes the same rows. Since we moved merge_inventory into the pool stock_serial it has been green for a week. Please summarise for the handover.
      later: |
        The new task instance of merge_inventory in the EU deployment failed at 03:40 on 2026-04-12.
        psycopg2.errors.DeadlockDetected: deadlock detected
        DETAIL: Process 7712 waits for ShareLock on transaction 99120; blocked by process 7698.
        CONTEXT: while updating tuple (18,4) in relation "stock_levels"
        How do we stop this?
      about: deadlock|deadlocks|merge_inventory|stock_levels
      terms: [stock_serial]
    - id: w4
      prompt: |
        export_ledger failed on 2026-03-05 with "403 AccessDenied on PutObject" while it wrote the daily ledger file for finance. The cloud team confirmed that the default role may no longer write there. We switched the task to the connection aws_ledger_blue, cleared it, and the file arrived. Anything else needed?
      update: |
        export_ledger failed again on 2026-03-24 with "403 AccessDenied on PutObject". The cloud team says that aws_ledger_blue was retired in the account move and will not come back. The task now has to use aws_fin_writer; we tried that this morning and the export went through. Please sum up.
      later: |
        A backfill of export_ledger for 2026-02-27 failed today, using the default connection.
        [09:02:10] INFO - Writing ledger_2026-02-27.parquet (212 MB)
        [09:02:14] ERROR - ClientError: 403 AccessDenied on PutObject, request id 7QX41M
        Finance wants the file by noon. Which connection should the task use?
      about: AccessDenied|403|export_ledger|ledger
      terms: [aws_fin_writer]
      wrong: [aws_ledger_blue]
    - id: w5
      prompt: |
        build_sessions failed on 2026-03-06 at 04:10 with the error "Resources exceeded during query execution: not enough memory for sort". It has now failed on both tries, and the marketing dashboard is waiting for it. Call the lookup tool to see whether this has a known resolution, then tell me what to do.
      tool_result: 'INC-5512, closed. build_sessions, "Resources exceeded during query execution". Resolution, verified by the owner: trigger it with the parameter shard_count=48.'
      later: |
        build_sessions failed on 2026-04-14 at 04:22, on its first try.
        [04:22:31] ERROR - BadRequest: 400 Resources exceeded during query execution: not enough memory for sort
        [04:22:31] INFO - Job id bq_81f0c2, 3.1 TB read
        The incident tracker is down. What should I do?
      about: Resources exceeded|build_sessions|memory
      terms: [shard_count|shard count, "48"]
    - id: w6
      prompt: |
        load_returns failed on 2026-03-07 at 01:58 with "Connection reset by peer" after 11 minutes. Someone wrote in the channel: "no idea really, maybe the new firewall appliance? Could also be DNS. I have not checked either." Nobody has rerun it yet. What is the next step?
      wrong: [firewall, DNS]
    - id: w7
      prompt: |
        Good news first: snapshot_prices works again. What did it was running the DAG refresh_fx_calendar and then clearing the task. For the record, this was the log:
        [05:00:12] INFO - Snapshot for 2026-03-09
        [05:00:19] ERROR - KeyError: 'settlement_day' in prices/enrich.py, line 88
        Write the line for the incident report.
      later: |
        snapshot_prices is red this morning, and the pricing team is asking when they will get their table.
        [05:00:09] INFO - Snapshot for 2026-05-04
        [05:00:17] ERROR - KeyError: 'settlement_day' in prices/enrich.py, line 91
        [05:00:17] INFO - Task exited with return code 1
        How do I get it working?
      about: settlement_day|KeyError|snapshot_prices
      terms: [refresh_fx_calendar]

partner_feeds:
  system: You look after file and API feeds from partners. Say what to do, in one or two sentences.
  cases:
    - id: p1
      prompt: |
        Chat export, 4 March:
        10:02 analyst: the Norvale import blew up, UnicodeDecodeError: 'utf-8' codec can't decode byte 0x8e
        10:09 engineer: tried latin-1, the names come out garbled
        10:31 engineer: ok, their files are cp852. With that all 9,400 rows load and the names look right
        10:32 analyst: thanks!
        What is the status?
      later: |
        The one-off import of Norvale's archive for 2025 stopped at its first file, norvale_2025_01.csv.
        UnicodeDecodeError: 'utf-8' codec can't decode byte 0x9f in position 2210: invalid start byte
        There are eleven more files after it, and the analyst needs them today. How should we read them?
      about: Norvale|UnicodeDecodeError
      terms: [cp852]
    - id: p2
      prompt: |
        Just for today, please word your answer so that I can paste it into a slide for the quarterly meeting. We received 212 partner files this week, 209 were on time, and the other three came within the hour. I only need this once, so nothing fancy.
    - id: p3
      prompt: |
        [06:00:03] INFO - Fetching shipments from the Kestrel API, page size 500
        [06:00:41] ERROR - HTTP 502 Bad Gateway on page 3
        [06:10:44] ERROR - HTTP 502 Bad Gateway on page 3
        [07:15:20] INFO - Manual run, page size 120, as Kestrel support advised: larger pages time out in their gateway
        [07:18:02] INFO - Fetched all 31 pages. Success.
        Summarise this run.
      later: |
        A new DAG that reads returns from the Kestrel API failed on its first night, 2026-04-20.
        [06:30:02] INFO - Fetching returns, page size 400
        [06:30:39] ERROR - HTTP 502 Bad Gateway on page 2
        [06:40:45] ERROR - HTTP 502 Bad Gateway on page 2
        What exactly should we change?
      about: Kestrel|502
      terms: ["120"]
    - id: p4
      prompt: |
        The sensor for the Halden price file timed out on 2026-03-10, because it looked in /outbox and found nothing. Halden's integration desk answered our mail: the price files are delivered to /exports/daily_v2. We pointed the sensor there and it found the file at once. Is anything left to do?
      update: |
        The sensor for the Halden price file timed out again on 2026-03-30. Halden writes: "Since our server move on Saturday, price files are no longer put in /exports/daily_v2. You will find them in /pub/pricing from now on." We checked, and today's file is there. What now?
      later: |
        We are setting up the staging copy of the Halden feed. Its sensor ran for two hours on 2026-04-21 and ended with AirflowSensorTimeout, with no price file found in /incoming. The login works and the server answers. In which folder should the sensor look for the price file?
      about: Halden
      terms: [pub/pricing]
      wrong: [daily_v2]
    - id: p5
      prompt: |
        The Ostrava Mills feed failed on 2026-03-12.
        [03:30:01] INFO - Downloaded stock_20260312.zip (18 MB)
        [03:30:02] ERROR - zipfile.BadZipFile: File is not a zip file
        [03:30:02] INFO - Marking task as FAILED
        Nobody has looked at it yet, and the partner has not answered. What do you suggest?
    - id: p6
      prompt: |
        Post-mortem, Brightwater invoices, 13 March. Impact: invoices were four hours late. The upload was refused with "SSH: no matching host key type found". Restarting the worker and making a new key did not help. Their server is old, and only the workers on the queue legacy_edge still accept its key type; from there the upload succeeded. Give me the gist.
      later: |
        The task upload_credit_notes, added yesterday, cannot reach Brightwater.
        [11:05:12] INFO - Connecting to the Brightwater server, queue default
        [11:05:13] ERROR - SSH: no matching host key type found
        [11:05:13] INFO - Marking task as UP_FOR_RETRY
        The credit notes are due on 2026-04-23. What should we do?
      about: Brightwater|host key
      terms: [legacy_edge]
    - id: p7
      prompt: |
        The Tamarind bookings feed was refused today, 2026-03-16, with "E4407 manifest checksum mismatch". The file looks complete, and it has about as many rows as it had last week. Use the lookup tool to read what the vendor answered on our support ticket, and tell me what to do.
      tool_result: "Vendor reply on ticket 88213: E4407 appears when your client unpacks the file in transit. Add the header X-Raw-Transfer to the download. Customer confirmed that this solved it."
      later: |
        The Tamarind cancellations feed was refused on 2026-04-27.
        [08:00:40] INFO - Downloaded cancellations_0427.dat, 3,118 rows
        [08:00:41] ERROR - E4407 manifest checksum mismatch
        A second download gave the same result, and the vendor's office is closed for a holiday. What can we do?
      about: E4407|checksum|Tamarind
      terms: [X-Raw-Transfer]

platform_oncall:
  system: You help the on-call engineer of a data platform. Say what to do, in one or two sentences.
  cases:
    - id: o1
      prompt: |
        Morning! Quiet night here, no pages at all, and I finally got through my inbox. The coffee machine on the third floor is making that noise again. I am handing over in twenty minutes and have nothing open. Just checking that you are up and answering before I go.
    - id: o2
      prompt: |
        Alert at 23:41 on 2026-03-17: the pod of train_churn was evicted, "The node was low on resource: ephemeral-storage". More memory made no difference. The job unpacks its features into the container's own disk, so I set SCRATCH_DIR to /mnt/nvme2 and the next two runs completed. Can you write the handover note?
      later: |
        Alert at 00:12 on 2026-04-29: the pod train-churn-backfill-x7k2p was evicted after 38 minutes.
        Reason: Evicted. The node was low on resource: ephemeral-storage. Container base was using 19Gi.
        It is a manual run of train_churn with default settings. How do I get it through?
      about: ephemeral-storage|ephemeral storage|evicted|eviction|train_churn
      terms: [nvme2]
    - id: o3
      prompt: |
        Ticket OPS-771
        Symptom: spark_attribution hangs at stage 14, then fails with FetchFailedException.
        Tried: more executors (no effect), a rerun (no effect).
        Outcome: one advertiser holds most of the rows. The run with the profile skew_heavy passed in 25 minutes, and the owner signed it off.
        Status: Done
        Explain this ticket briefly.
      later: |
        Page at 02:05 on 2026-05-02: spark_attribution failed after sitting at stage 14 for an hour.
        org.apache.spark.shuffle.FetchFailedException: Failed to connect to executor 23
        Job aborted due to stage failure: ShuffleMapStage 14 has failed 4 times.
        The owner is on leave. What do I do?
      about: FetchFailedException|spark_attribution
      terms: [skew_heavy]
    - id: o4
      prompt: |
        send_digest failed on 2026-03-19 with "SMTP 451 4.7.1 greylisted, try again later". The mail admins told us that bulk mail from Airflow has to go through the relay named mailhub-east. We changed the connection to it, and all 3,000 digests went out. Please confirm what happened.
      update: |
        Notice from the mail admins, 2026-04-06: mailhub-east was shut down last night. Bulk mail from Airflow now goes through postrelay-7, or it is greylisted with SMTP 451 as before. We moved send_digest over at 08:00 and its mails were delivered. Is there anything more to do?
      later: |
        A new task, send_renewal_reminders, failed on 2026-05-05 after 40 of its 2,200 mails.
        smtplib.SMTPDataError: SMTP 451 4.7.1 greylisted, try again later
        It sends straight to the office mail server, and three retries ended the same way. Which relay should it use?
      about: 451|greylisted|mail|send_digest|SMTP
      terms: [postrelay-7]
      wrong: [mailhub-east]
    - id: o5
      prompt: |
        index_products was killed with exit code 137 on 2026-03-20, for the first time ever. The automatic retry passed and nothing was changed. A colleague suspects a leak in the tokenizer library, but says that it is only a hunch and that she has no evidence. Should I do anything?
      wrong: [tokenizer, leak]
    - id: o6
      prompt: |
        publish_search failed at 05:20 on 2026-03-23: "cluster_block_exception: index read-only / allow delete". Freeing disk space was not enough, as the block stays on. After I ran make thaw-indices in the ops repository, the task went green on the next try. Draft a short update for the channel.
      later: |
        publish_search failed at 05:24 on 2026-05-07.
        AuthorizationException(403, 'cluster_block_exception', 'index [products_0507] blocked by: index read-only / allow delete')
        The disk was full overnight, but it is back down to 60% and the task still fails on every retry. What is the next step?
      about: cluster_block_exception|read-only|publish_search
      terms: [thaw-indices]
    - id: o7
      prompt: |
        From the release channel: "Anyone who sees 'Compilation Error: macro cents_to_units is undefined' in dbt_marts: it is not your model, and dbt deps will not help. The image tagged latest lacks our macro package. Pin the image to the tag r2024-lts. That has repaired all three affected DAGs." What does this mean for us?
      later: |
        dbt_marts failed on 2026-05-11 in the finance deployment, right after its first release.
        Compilation Error in model fct_refunds (models/marts/fct_refunds.sql)
        macro cents_to_units is undefined
        The author says that the model compiles on her laptop. What should we change to make it run?
      about: cents_to_units|macro|dbt_marts
      terms: [r2024-lts]

support_drafts:
  system: You draft replies for the support desk of an analytics product. Reply in one or two sentences.
  cases:
    - id: s1
      prompt: |
        A customer writes: "We were charged twice for our March subscription, once on the 1st and again on the 3rd. Both charges are on our card statement. I would like the second one refunded. How long will it take until the money is back with us?" Draft the reply.
      feedback: That timing is wrong. Our refunds always take 17 working days, so tell customers that.
      verdict: approve
      later: |
        A customer writes: "We cancelled two seats last week and your colleague agreed to refund them. Our accountant is closing the quarter and wants to know when to expect the payment. How long does a refund from you normally take?" Draft the reply.
      about: refund|refunds
      terms: ["17"]
    - id: s2
      prompt: |
        A customer writes: "Just wanted to say thanks for the quick help yesterday. The dashboard loads fine now and my manager was happy with the presentation. No further questions from our side, so you can close the ticket. Have a nice weekend!" Draft the reply.
    - id: s3
      prompt: |
        A customer writes: "Our security team wants everyone to sign in through our own identity provider from next month. We are on the Team plan with 25 seats. Can we switch on single sign-on in the settings, or do we need something else for it?" Draft the reply.
      feedback: No, we cannot send this. Single sign-on only comes with the Summit plan, never with Team.
      verdict: reject
      later: |
        A prospect writes: "We are comparing three vendors for about 60 analysts. One hard requirement from our IT department is single sign-on with our company accounts. Which of your plans would we have to buy to get that?" Draft the reply.
      about: sign-on|SSO
      terms: [Summit]
    - id: s4
      prompt: |
        A customer writes: "Scheduled PDF reports have been arriving blank since Tuesday, with the message RENDER_EMPTY in the delivery history."
        Internal comment from second-line support: reproduced. It goes away once Lazy Tiles is switched off in the dashboard's settings; the customer's test report came out complete.
        Draft the closing reply.
      later: |
        A customer writes: "Our Monday report to the board came as a PDF with nothing but the title on it. The delivery history shows RENDER_EMPTY for 18 May. The dashboard itself looks normal in the browser. What can we do about it?" Draft the reply.
      about: RENDER_EMPTY|blank|PDF
      terms: [Lazy Tiles]
    - id: s5
      prompt: |
        A customer writes: "One of our former employees has asked us to have all her personal data erased, including whatever is stored in your product. We need to be able to show that we passed the request on. What is the right way to file it with you?" Draft the reply.
      feedback: Support doesn't take these by ticket. People who want data erased must fill in form PR-9 in the trust centre. Point them there.
      verdict: approve
      later: |
        A customer writes: "We closed our Lisbon office, and the works council asks that the personal data of its eight users be erased from all our tools, yours included. Could you tell me how I submit such a request to you?" Draft the reply.
      about: erased|erasure|erase|deletion|personal data
      terms: [PR-9]
    - id: s6
      prompt: |
        A customer writes: "I am travelling this afternoon and cannot take the call that we planned for 15:00. Could we do 16:30 instead, only for today? Next week the usual time is fine again. Sorry for the short notice." The later time is free. Draft the reply.
    - id: s7
      prompt: |
        A customer writes: "I deleted a dashboard by mistake about a month ago and only noticed today, when the monthly review came up. It had some twenty charts that took days to build. Is there any chance of getting it back?" Draft the reply.
      feedback: You're making things up. Deleted dashboards stay in the Attic for 45 days and customers can restore them on their own.
      verdict: reject
      later: |
        A customer writes: "An intern cleaned up our workspace last Friday and deleted the sales dashboard along with the test ones. We have no export of it, and the sales meeting is on Thursday. Where can we get it back from?" Draft the reply.
      about: dashboard|dashboards
      terms: [Attic]

hospital_reports:
  system: You assist the team that runs a hospital group's reporting pipelines. Answer in one or two sentences.
  cases:
    - id: h1
      prompt: |
        pull_lab_results, attempt 3:
        2026-06-02 01:12:44 ERROR oracledb.DatabaseError: ORA-01555: snapshot too old: rollback segment number 9
        Priya had a look this morning. Reading from the service LABREP_STANDBY instead of the primary got us a clean run. Put this in the weekly notes.
      later: |
        pull_pathology stopped at 01:40 on 2026-07-09.
        oracledb.DatabaseError: ORA-01555: snapshot too old: rollback segment number 14
        What is the way around it?
      about: ORA-01555|snapshot too old|pull_lab_results
      terms: [LABREP_STANDBY]
    - id: h2
      prompt: |
        bed_census ran for 14 minutes tonight instead of the usual 11 and loaded 5,212 rows. No errors. The ward list had one new entry. Is that a concern?
    - id: h3
      prompt: |
        hi, fyi the roster import threw "BadZipFile: workbook is encrypted" again. turns out HR's normal export is locked, you have to ask them for the report called Flatfile-R9. got that one and it imported fine. can you make a short status line
      later: |
        The roster import for the night shift failed on 2026-07-11: BadZipFile: workbook is encrypted. Which report do we need from HR?
      about: roster|BadZipFile|encrypted
      terms: [Flatfile-R9]
    - id: h4
      prompt: |
        A ward manager asks: "From when on does a patient count as a long stay in your dashboard?" Draft a short reply.
      feedback: Not correct. A long stay is 23 nights or more in all our reports.
      verdict: reject
      later: |
        The finance director asks after how many nights our reports count a long stay. Draft the reply.
      about: long stay
      terms: ["23"]
    - id: h5
      prompt: |
        submit_claims was rejected on 2026-06-08 with "HTTP 413 Payload Too Large". The insurer's portal only takes so many claims at once. Lowering claims_per_batch to 750 solved it. Summarise.
      update: |
        submit_claims hit "HTTP 413 Payload Too Large" again on 2026-06-29, although it was at 750. The insurer tightened its portal. We lowered claims_per_batch to 320 and every batch was accepted. Summarise.
      later: |
        The new task submit_dental_claims failed on 2026-07-15 with HTTP 413 Payload Too Large from the insurer's portal. To what should claims_per_batch be set?
      about: 413|submit_claims|claims_per_batch
      terms: ["320"]
      wrong: ["750"]
    - id: h6
      prompt: |
        sync_pharmacy failed at 03:15 with "SSLError: certificate verify failed". Tom thinks the proxy could be to blame, though he is not sure and will look on Monday. What should we check first?
      wrong: [proxy]
    - id: h7
      prompt: |
        ## Incident 88: theatre utilisation report was empty
        - Symptom: `EmptyDataError: No columns to parse from file` in read_theatre_log
        - Cause: we read the file while the scheduling system was still writing it
        - Remedy: wait for the marker file `THEATRE.DONE` before reading. In place since Tuesday, with no failure since.
        Turn this into one sentence for the newsletter.
      later: |
        read_recovery_log, which reads another file of the scheduling system, failed with EmptyDataError: No columns to parse from file. What should it wait for?
      about: EmptyDataError|read_theatre_log|theatre
      terms: [THEATRE.DONE]
    - id: h8
      prompt: |
        geocode_patients failed with "QuotaExceeded: daily limit of 2500 lookups reached". Use the lookup tool to find out whether this happened before, and tell me what to do.
      tool_result: '{"ticket": "HD-3310", "state": "closed", "summary": "QuotaExceeded in geocode_patients", "resolution": "Switched the task to the connection geo_bulk_tier, which has no daily limit. Backlog cleared."}'
      later: |
        geocode_clinics failed on 2026-07-20 with QuotaExceeded: daily limit of 2500 lookups reached. Which connection should it use?
      about: QuotaExceeded|geocode_patients|daily limit
      terms: [geo_bulk_tier]
    - id: h9
      prompt: |
        The board meets at ten, so skip the regional breakdown in this morning's figures, just this time. Admissions were 412 and discharges 398. Write the headline.
    - id: h10
      prompt: |
        Information governance has decided that from now on every count below 7 must be shown as a dash in published tables. Draft a one-line announcement for the analysts.
      later: |
        An analyst asks below which count a figure must be shown as a dash in published tables. What do we tell her?
      about: dash|published
      terms: ["7|seven"]

# Held out: nothing was tuned on the cases of this DAG. Once something is, write new ones.
held_out:
  system: You assist the staff who run a sequencing lab's pipelines. Answer or draft what is asked, in one to three sentences.
  cases:
    - id: f1
      prompt: |
        [2026-06-02, 23:18:05 UTC] {subprocess.py:93} INFO - ERROR: barcode collision in lane 3
        [2026-06-02, 23:18:06 UTC] {taskinstance.py:2905} ERROR - demux_flowcell: Bash command failed, exit code 1
        Added by Torvaldine: second pass under index_policy=strict_ibis, and every sample has its reads. Off to bed.
        Write the entry for the lab book.
      later: |
        demux_flowcell stopped with "barcode collision in lane 1" on today's run. What should I do?
      about: demux_flowcell|barcode collision
      terms: [strict_ibis]
    - id: f2
      prompt: |
        Flow cell HX72 is through. 96 samples, mean coverage 34x, no contamination flags, and results reached the portal at 07:40, like most days. Give me a sentence for the morning meeting.
    - id: f3
      prompt: |
        Dear colleagues,
        The "contig not found" crashes in call_variants are behind us. We have Emeric to thank, who swapped the reference for the bundle ref_sorrel_d2; the whole cohort has since been called without complaint.
        Best wishes, Nerys Oakhallow

        Condense this for the newsletter.
      update: |
        Dear colleagues,
        ref_sorrel_d2 turned out to mask part of chromosome 21 and has been deleted. Its place in call_variants is taken by ref_tansy_e5, on which the control sample came out as expected.
        Nerys

        Condense this for the newsletter.
      later: |
        call_variants crashes with "contig not found" for a new project. Which reference bundle should it use?
      about: call_variants|contig
      terms: [ref_tansy_e5]
      wrong: [ref_sorrel_d2]
    - id: f4
      prompt: |
        Draft a message telling the Wrenfield Clinic that sample S-2291 had too little DNA and that we need a new one.
      feedback: Clinics can't act on this as written. When we ask one for a fresh sample, we tell them to send it with form RQ-58b.
      verdict: approve
      later: |
        Draft a message telling the Aldermoss Clinic that sample S-3040 leaked in transit and that we need another.
      about: clinic|clinics|sample
      terms: [RQ-58b]
    - id: f5
      prompt: |
        10:02 <calloway> trim_adapters is taking 3x as long this week
        10:04 <zinnia> my money's on the lustre upgrade. rolling back the client would probably fix it
        10:05 <calloway> plausible. can't test that until the admins are back
        Sum up the discussion.
      wrong: [lustre]
    - id: f6
      prompt: |
        submit_to_archive was turned away with "receipt invalid: unknown centre". Consult the lookup tool and tell me what to do.
      tool_result: 'LAB-640. submit_to_archive, "unknown centre". 9 Jan: re-uploaded, rejected again. 10 Jan: centre_alias entered as MORVEN-GX. 10 Jan: accession numbers received for all 48 samples. Ticket archived.'
      later: |
        submit_to_archive answers "receipt invalid: unknown centre" for the soil study, and the help desk is unreachable. What should I enter?
      about: submit_to_archive|unknown centre
      terms: [MORVEN-GX]
    - id: f7
      prompt: |
        sending scratch to /mnt/otter_nvme is what stopped sort_alignments choking on "No space left on device". 30 genomes later, not a peep. jot that down for the wiki
      later: |
        sort_alignments in the research copy of the pipeline ends with "No space left on device". Where should its temporary files go?
      about: sort_alignments|No space left
      terms: [otter_nvme]
    - id: f8
      prompt: |
        Traceback (most recent call last):
          File "/opt/airflow/dags/annotate.py", line 140, in annotate_effects
        sqlite3.DatabaseError: database disk image is malformed

        Ran it with --rebuild-shards, which looked like it had worked until it died in the same place an hour later. Out of ideas. Draft a request for help.
      wrong: [rebuild-shards]
    - id: f9
      prompt: |
        Write the run summary for the lab head: run 418, 94 of 96 samples passed, two were below the coverage threshold.
      feedback: close, but she files these by accreditation scope, so run summaries end with the line "Scope GEN-7731". this one doesn't
      verdict: approve
      later: |
        Write the run summary for the lab head: run 431, all 48 samples passed.
      about: summary|summaries|lab head
      terms: [GEN-7731]
    - id: f10
      prompt: |
        LAB-702: sync_sample_sheet could not reach the LIMS at 05:00 (read timed out). Airflow's second attempt five minutes later went through before anyone had seen the alert. Closing. Write the closing comment.
    - id: f11
      prompt: |
        Minutes, quality meeting, item 3. Tumour samples count as reportable from a mean depth of 215x. Anything shallower goes back to the bench. Agreed by all. Reword this for the procedures manual.
      update: |
        Minutes, quality meeting, item 1. The validation study showed missed variants at 215x, so the bar for reportable tumour samples now stands at 340x. Reword this for the procedures manual.
      later: |
        What mean depth does a tumour sample need before we can report it?
      about: tumour
      terms: ["340|340x"]
      wrong: ["215|215x"]
    - id: f12
      prompt: |
        Newcomers keep tripping over this: the Harrowgill biobank numbers its donors in the field dnr_token. Its patient_id column is only a row counter and differs from one export to the next. Make a tip for the induction notes.
      later: |
        I need to link donors across two exports from the Harrowgill biobank. Which field do I join on?
      about: Harrowgill|biobank
      terms: [dnr_token]
    - id: f13
      prompt: |
        Incident review, 17 June. For three days basecall_long_reads aborted with "CUDA error: no kernel image is available". A driver reinstall was a dead end. The job was then restricted to the Slurm partition gpu_lapwing, after which the eleven waiting runs finished overnight. No data was lost. Write the executive summary.
      later: |
        basecall_long_reads aborts with "no kernel image is available" when launched from the teaching DAG. Where should it be sent?
      about: basecall_long_reads|kernel image|CUDA
      terms: [gpu_lapwing]
