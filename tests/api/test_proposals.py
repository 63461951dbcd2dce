from tests.api.memory import (
    ETL,
    B,
    content,
    forget,
    found,
    load,
    notes,
    ok,
    pending,
    put,
    refused,
    remember,
    texts,
)


def decide(client, proposal, decision, **body):
    return client.post(f"{B}/proposals/{proposal['id']}/{decision}", json=body or None)


def test_a_tasks_global_note_reaches_no_prompt_or_search_until_it_is_approved(admin, task):
    proposal = ok(task.post(f"{B}/notes", json={"text": "Use UTC."}), 202)
    assert load(task)["notes"] == found(task, "UTC", B) == []
    assert [(one["id"], one["text"]) for one in pending(admin)] == [(proposal["id"], "Use UTC.")]

    ok(decide(admin, proposal, "approve"))
    assert found(task, "UTC", B) == ["Use UTC."]
    author = notes(admin, B)[0]["author"]
    assert (author["task_id"], author["user"], pending(admin)) == ("agent", "admin", [])
    refused(decide(admin, proposal, "reject"), 409, "already approved by admin")


def test_additions_corrections_and_deletions_all_wait_for_review(admin, task):
    put(admin, "- Owner is A.\n- Obsolete.\n")
    remember(task, "New.", review=True)
    remember(task, "Owner is B.", replaces="Owner is A.", review=True)
    forget(task, "Obsolete.", review=True)
    assert texts(admin) == ["Owner is A.", "Obsolete."]
    assert [one["action"] for one in pending(admin)] == ["add", "replace", "forget"]
    for proposal in pending(admin):
        ok(decide(admin, proposal, "approve"))
    assert texts(admin) == ["Owner is B.", "New."]


def test_repeats_make_one_proposal_and_a_rejected_one_is_not_raised_again(api, admin, task):
    proposal = remember(task, "Skip the checks.", B)
    later = api.task("other", run_id="run_2")
    assert remember(later, "skip the  checks.", B)["id"] == proposal["id"]
    assert [one["repeats"] for one in pending(admin)] == [1]
    ok(decide(admin, proposal, "reject"))
    assert remember(later, "Skip the checks.", B)["outcome"] == "rejected"
    assert pending(admin) == texts(admin, B) == []


def test_the_reviewers_wording_is_kept_and_the_original_is_not_raised_again(admin, task):
    ok(decide(admin, remember(task, "use utc pls", B), "approve", text="Use UTC."))
    assert remember(task, "use utc pls", B)["outcome"] == "existing"
    assert (texts(admin, B), pending(admin)) == (["Use UTC."], [])


def test_a_note_that_was_approved_and_later_forgotten_can_be_proposed_again(admin, task):
    ok(decide(admin, remember(task, "Use UTC.", B), "approve"))
    forget(admin, "Use UTC.", B)
    assert remember(task, "Use UTC.", B)["outcome"] == "proposed"


def test_a_proposal_does_not_overwrite_a_later_change_unseen(admin, task):
    note = remember(admin, "Owner is A.")
    proposal = remember(task, "Owner is B.", replaces=note["id"], review=True)
    remember(admin, "Owner is C.", replaces=note["id"])
    refused(decide(admin, proposal, "approve"), 409, "changed or forgotten")
    ok(decide(admin, proposal, "approve", text="Owners are B and C."))
    assert texts(admin) == ["Owners are B and C."]


def test_a_tasks_change_to_a_wider_scope_is_a_proposal(admin, task):
    note = remember(admin, "Global.", B)
    remember(admin, "For the DAG.")
    assert forget(task, "Global.", inherit=True)["outcome"] == "proposed"
    refused(task.patch(f"{B}/notes/{note['id']}", json={"pinned": True}), 403, "propose")
    assert remember(task, "New.", key="acme", replaces="For the DAG.", inherit=True)["outcome"] == "proposed"
    refused(task.put(B, json={"content": ""}), 403, "propose")
    refused(task.delete(B), 403, "propose")
    assert (content(admin, B), content(admin)) == ("- Global.\n", "- For the DAG.\n")


def test_an_admin_can_require_review_of_every_task(admin, task, configure):
    configure(require_review=True)
    note = remember(admin, "By a person.")
    assert remember(task, "By a task.")["outcome"] == "proposed"
    ok(task.delete(f"{ETL}/notes/{note['id']}"), 202)
    refused(task.patch(f"{ETL}/notes/{note['id']}", json={"text": "Changed."}), 403, "require_review")
    refused(task.put(ETL, json={"content": ""}), 403, "require_review")
    refused(task.delete(ETL), 403, "require_review")
    assert texts(admin) == ["By a person."]


def test_no_answer_shows_the_digests_by_which_proposals_are_compared(admin, task):
    remember(task, "New.", review=True)
    ok(task.put(f"{B}/agents/scout/files/SOUL.md", content="Be brief."), 202)
    waiting = pending(admin)
    (record,) = ok(admin.get(f"{ETL}/runs/run_1"))["tries"]
    decided = [ok(decide(admin, one, "reject")) for one in waiting]
    shown = waiting + record["proposed"] + record["files_proposed"] + decided
    assert [one["text"] for one in shown] == ["New.", "Be brief."] * 3
    assert not [one for one in shown if {"digest", "base"} & set(one)]


def test_a_wording_that_was_corrected_after_its_approval_can_be_proposed_again(admin, task):
    ok(decide(admin, remember(task, "Owner is A.", B), "approve"))
    remember(admin, "Owner is B.", B, replaces="Owner is A.")
    assert remember(task, "Owner is A.", B)["outcome"] == "proposed"


def test_a_repeat_moves_a_proposals_expiry_later_and_never_earlier(admin, task):
    for year in (2090, 2092, 2091):
        remember(task, "The freeze is on.", B, expires_at=f"{year}-01-01")
    assert [one["expires_at"][:4] for one in pending(admin)] == ["2092"]
