"""Changes that wait for their task to succeed."""

from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    forget,
    found,
    history,
    load,
    ok,
    pending,
    put,
    refused,
    remember,
    stored_anywhere,
    texts,
)
from tests.api.workspace import agent_files as files

HELD = {"params": {"hold": "run"}}


def succeed(client, *holds):
    client.task.end()
    return ok(client.post(f"{B}/held/apply", json={"holds": holds}))


def test_held_notes_are_seen_by_no_one_until_they_become_the_runs_revisions(any_database, admin, task):
    put(admin, "- Owner is A.\n- Obsolete.\n")
    assert (
        remember(task, "New.", hold="run", evidence={"source": "tool", "quote": "New"})["outcome"] == "held"
    )
    remember(task, "Owner is B.", replaces="Owner is A.", hold="run")
    forget(task, "Obsolete.", hold="run")
    remember(task, "For all.", B, hold="run")
    remember(task, "For acme.", key="acme", hold="run", review=True)
    assert [note["text"] for note in load(task)["notes"]] == ["Owner is A.", "Obsolete."]
    assert found(task, "New") == pending(admin) == ok(admin.get(f"{ETL}/keys"))["keys"] == []
    refused(task.post(f"{B}/held/apply", json={}), 409, "success")

    assert succeed(task) == {"applied": 3, "proposed": 2, "remarks": []}
    assert succeed(task) == {"applied": 0, "proposed": 0, "remarks": []}
    assert texts(admin) == ["Owner is B.", "New."]
    assert [one["action"] for one in history(admin)[:3]] == ["forget", "replace", "remember"]
    assert history(admin)[2]["evidence"]["quote"] == "New"
    assert ok(admin.post(f"{ETL}/runs/run_1/undo"))["withdrawn_proposals"] == 2
    assert texts(admin) == ["Owner is A.", "Obsolete."]


def test_a_held_change_meets_the_usual_refusals_and_counts_once(admin, task, configure):
    configure(max_scope_notes=2, max_writes_per_try=2)
    refused(task.post(f"{ETL}/notes", json={"text": AWS_KEY, "hold": "run"}), 400)
    refused(task.post(f"{ETL}/forget", json={"note": "Unknown.", "hold": "run"}), 404)
    refused(admin.post(f"{ETL}/notes", json={"text": "Mine.", "hold": "run"}), 403, "Only a task")
    for text in ("One.", "Two.", "two."):
        remember(task, text, hold="run")
    refused(task.post(f"{ETL}/notes", json={"text": "Three.", "hold": "run"}), 413, "3 notes")
    assert succeed(task)["applied"] == 2


def test_a_run_corrects_and_forgets_what_it_holds(admin, task):
    put(admin, "- Owner is A.\n- Wanted.\n")
    remember(task, "Second try.", replaces=remember(task, "First try.", hold="run")["id"], hold="run")
    remember(task, "A slip.", hold="run")
    assert forget(task, "A slip.", hold="run") == forget(task, "A slip.", hold="run")
    remember(task, "Owner is B.", replaces="Owner is A.", hold="run")
    remember(task, "Owner is C.", replaces="Owner is B.", hold="run")
    forget(task, "Wanted.", hold="run")
    remember(task, "Wanted.", hold="run")
    succeed(task)
    assert texts(admin) == ["Owner is C.", "Second try.", "Wanted."]


def test_no_fact_is_lost_to_what_changed_during_the_run(admin, task, configure):
    put(admin, "- Owner is A.\n- Maybe obsolete.\n")
    remember(task, "Owner is B.", replaces="Owner is A.", hold="run")
    forget(task, "Maybe obsolete.", hold="run")
    remember(task, "One too many.", hold="run")
    remember(admin, "Owner is Z.", replaces="Owner is A.")
    remember(admin, "Still true.", replaces="Maybe obsolete.")
    configure(max_scope_notes=3)
    assert len(succeed(task)["remarks"]) == 3
    assert texts(admin) == ["Owner is Z.", "Still true.", "Owner is B."]
    assert [one["text"] for one in pending(admin)] == ["One too many."]


def test_a_later_try_takes_over_only_the_holds_that_it_names(any_database, api, admin, task):
    remember(task, "Replayed.", hold="durable")
    remember(task, "Abandoned.", hold="try 1")
    files.save(task, "abandoned.md", "Abandoned", params={"hold": "try 1"})
    retry = api.client_of(task.task.retry())
    remember(retry, "Before a pause.", hold="another process")
    assert ok(task.post(f"{B}/held/drop", json={"keep": ["durable", "try 1"]})) == {"dropped": 0}
    succeed(retry, "durable")
    assert (texts(admin), files.paths(admin)) == (["Replayed.", "Before a pause."], [])
    assert (stored_anywhere(any_database, "bandoned"), files.chunk_bytes(any_database)) == ([], 0)


def test_a_run_sees_its_held_files_and_no_one_else_does(any_database, admin, task):
    files.save(admin, "old.md", "Old")
    files.save(admin, "SOUL.md", "Be brief.")
    assert files.save(task, "plan.md", "One", **HELD)["outcome"] == "held"
    ok(files.edit(task, "plan.md", "One", "Two", **HELD), 202)
    ok(task.delete(f"{files.A}/files/old.md", **HELD), 202)
    for addition in ("Be kind.", "Be exact."):
        ok(files.edit(task, "SOUL.md", "", addition, **HELD), 202)
    assert (files.read(task, "plan.md", hold="run"), files.read(task, "old.md", hold="run")) == (b"Two", None)
    assert files.paths(task, hold="run") == ["SOUL.md", "plan.md"]
    assert (files.paths(admin), pending(admin)) == (["SOUL.md", "old.md"], [])

    assert succeed(task) == {"applied": 2, "proposed": 1, "remarks": []}
    assert (files.read(admin, "plan.md"), files.paths(admin)) == (b"Two", ["SOUL.md", "plan.md"])
    ok(files.decide(admin, pending(admin)[0]["id"]))
    assert files.read(admin, "SOUL.md") == b"Be brief.\nBe kind.\nBe exact."


def test_mapped_tasks_that_end_together_keep_each_others_changes(any_database, api, admin):
    files.save(admin, "log.md", "Start")
    ok(files.sql(admin, "CREATE TABLE seen (n)"))
    tasks = [api.task("etl", map_index=index) for index in range(3)]
    for index, task in enumerate(tasks):
        remember(task, "The same fact.", hold="run")
        ok(files.edit(task, "log.md", "", f"Task{index}", **HELD), 202)
        ok(files.sql(task, "INSERT INTO seen VALUES (1)", **HELD), 202)
    assert ok(files.sql(tasks[0], "SELECT count(*) FROM seen", **HELD))["rows"] == [[1]]
    assert ok(tasks.pop().post(f"{B}/held/drop", json={})) == {"dropped": 3}
    files.at_once(succeed, tasks)
    assert (texts(admin), files.rows(admin, "SELECT count(*) FROM seen")) == (["The same fact."], [[2]])
    assert sorted(files.read(admin, "log.md").split()) == [b"Start", b"Task0", b"Task1"]


def test_a_file_change_that_clashes_with_a_later_one_goes_to_review(admin, task):
    digest = files.save(admin, "read.md", "Old")["digest"]
    files.save(admin, "edited.md", "Old")
    files.save(task, "read.md", "The run's", headers={"If-Match": digest}, **HELD)
    ok(files.edit(task, "edited.md", "Old", "The run's", **HELD), 202)
    for path in ("read.md", "edited.md"):
        files.save(admin, path, "A person's")
    assert succeed(task)["applied"] == 0
    assert [(one["old_text"], one["text"]) for one in pending(admin)] == [("A person's", "The run's")] * 2


def test_held_files_are_bounded_together(task, configure):
    configure(max_agent_bytes=1000)
    files.save(task, "a.md", "a" * 600, **HELD)
    refused(files.put(task, "b.md", "b" * 600, **HELD), 413, "wait for the task")
