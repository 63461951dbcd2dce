"""Puts a name into every kind of data, and looks for it without any of the code that erases."""

import zlib
from contextlib import suppress

import sqlalchemy as sa
from airflow.state import TaskScope, get_state_backend

from tests.api.conversing import SCOUT, begin, said, talk
from tests.api.memory import ETL, B, forget, load, notes, ok, put, remember
from tests.api.workspace import agent_files as files

NAME = "Quillfeather"


def erase(client, **body):
    return ok(client.post(f"{B}/erase", json=body))


def left(receipt):
    return [one["what"] for one in receipt["not_reached"]]


def dump(database):
    """By (table, column), the values in all our tables, Airflow's audit log and its task state."""
    values = {}
    with database.engine.connect() as connection:
        for table in sa.inspect(connection).get_table_names():
            if table.startswith("agent_memory") or table in ("log", "task_state_store"):
                result = connection.exec_driver_sql(f"SELECT * FROM {table}")
                names, rows = result.keys(), result.all()
                for at, name in enumerate(names):
                    values[table.removeprefix("agent_memory_"), name] = [_text(row[at]) for row in rows]
    return values


def holding(database, word=NAME):
    found = {place for place, values in dump(database).items() if word.lower() in "\n".join(values).lower()}
    return found - {("task_state_store", "run_id"), ("task_state_store", "task_id")}  # Airflow wrote these.


def _text(value):
    if not isinstance(value, bytes | memoryview):
        return str(value)
    with suppress(zlib.error):
        value = zlib.decompress(value)
    return bytes(value).replace(b"\0", b"").decode("latin-1")


def fill(api, cli, reviewer, folder):
    """The name is in every text, key, path, run id and task id, and is a user's too. Returns the task."""
    person, task = api("admin", username=NAME), api.task("etl", run_id=f"for-{NAME}", task_id=f"ask_{NAME}")
    _notes(person, task)
    _files(person, task)
    _conversations(person, task)
    (folder / "book").mkdir()
    (folder / f"book/{NAME}.md").write_text(f"# Imported\n\n{NAME} signs the invoices.\n")
    cli("import", folder / "book", "-d", "books")

    failure = ok(task.post(f"{B}/failures/report", json={"error": f"ValueError: no account for {NAME}"}))
    ok(person.post(f"{ETL}/failures/{failure['id']}/fix", json={"text": f"Open an account for {NAME}."}))
    state = {"key": f"etl/for-{NAME}/ask/-1/1"}
    task.post(f"{B}/replay-state", json={"state": {"agent_memory.turn": state}}).raise_for_status()
    place = TaskScope("etl", task.task.run_id, task.task.task_id, -1)
    get_state_backend().set(place, "agent_memory.turn", f'{{"key": "{state["key"]}"}}')

    ok(person.post(f"{B}/sync/publish"))
    reviewer.push({f"memory/dags/{NAME} x/MEMORY.md": "- Misnamed.\n", _git_path(): b"\xff\0\1\2" * 9})
    person.post(f"{B}/sync/pull")
    _embed_everything()
    return task


def _git_path():
    return f"memory/dags/etl/keys/{NAME}/MEMORY.md"


def _notes(person, task):
    quote = {"evidence": {"source": "tool", "quote": f"said {NAME} on the phone"}}
    document = f"---\nowner: {NAME}\n---\n# About {NAME}\n\n<!-- ask {NAME} -->\n\n- Pays late.\n"
    put(person, document + f"- {NAME}'s feed is at 02:00.\n- {NAME}'s feed is at 03:00.\n")
    remember(person, f"{NAME.upper()} owns the warehouse.", B)
    remember(person, f"{NAME} is away.", expires_at="2099-01-01T00:00:00Z")
    forget(task, remember(task, f"{NAME} likes tea.", **quote)["id"])
    remember(task, "The owner left.", replaces=remember(task, f"The owner is {NAME}.")["id"])
    remember(task, "Orders in bulk.", key=NAME)
    remember(person, "Cleared with its DAG.", f"{B}/dags/old", key=NAME)
    person.delete(f"{B}/dags/old").raise_for_status()
    ok(person.put(f"{B}/shared/people/access", json={"admitted_dags": ["etl"]}))
    remember(person, f"{NAME} is in finance.", f"{B}/shared/people")
    load(task, q="feed")

    remember(task, f"{NAME} is in sales.", replaces=f"{NAME} is away.", review=True, **quote)
    refused = remember(task, f"Call {NAME} at home.", review=True)
    ok(person.post(f"{B}/proposals/{refused['id']}/reject", json={"reason": f"{NAME} objects."}))
    feeds = [{"id": one["id"], "text": one["text"]} for one in notes(person) if "feed" in one["text"]]
    merge = {"notes": feeds, "keep": feeds[0]["id"], "text": f"{NAME}'s feed is at 02:00 or 03:00."}
    ok(task.post(f"{ETL}/health/propose", json=merge), 202)
    finding = ok(person.get(f"{ETL}/health"))["findings"][0]
    ok(person.post(f"{ETL}/health/dismiss", json={"findings": [finding["id"]]}))
    remember(task, f"{NAME} is back.", replaces=f"{NAME} is away.", hold="run", **quote)
    remember(task, "Wants a call.", key=NAME, hold="run")


def _files(person, task):
    ok(person.put(SCOUT, json={"admitted_dags": ["etl"]}))
    files.save(person, "USER.md", f"The user is {NAME}.\n")
    files.save(person, "skills/mail/SKILL.md", f"---\ndescription: Write to {NAME}\n---\nBe brief.\n")
    path = f"people/{NAME}.md"
    files.save(task, path, f"{NAME} was here.\n", headers={"Idempotency-Key": "1"})
    files.save(task, path, f"{NAME} was here twice.\n")
    files.save(task, "wide.txt", f"{NAME} in UTF-16.\r\n".encode("utf-16"))
    files.save(task, "gone.md", f"{NAME} was deleted.\n")
    task.delete(f"{SCOUT}/files/gone.md").raise_for_status()
    files.save(task, "own.md", f"Only for {NAME}.\n", params={"key": NAME})
    files.sql(task, f"CREATE TABLE people (name); INSERT INTO people VALUES ('{NAME}'), ('Lee')")
    files.read(task, path)
    ok(task.post(f"{SCOUT}/load", json={}))
    ok(files.edit(task, path, "twice", f"twice with {NAME}", params={"review": True}), 202)
    refused = files.save(task, "USER.md", f"The user is {NAME} now.\n")
    ok(files.decide(person, refused["proposal_id"], "reject", reason=f"{NAME} objects."))
    skill = f"---\ndescription: Ring {NAME}\n---\n"
    files.edit(task, f"skills/{NAME}/SKILL.md", "", skill, params={"hold": "run"}).raise_for_status()


def _conversations(person, task):
    call = {"id": f"call-{NAME}", "name": f"ask_{NAME}", "arguments": {NAME: [f"mail {NAME}"]}}
    result = said("tool", f'{{"to": "a\\n{NAME}"}}', tool_call_id=call["id"], tool_name=call["name"])
    talk(
        task,
        f"Who is {NAME}?",
        "A customer.",
        f"about-{NAME}",
        said("assistant", "", tool_calls=[call]),
        result,
    )
    begun = begin(task, "And then?", key="2")
    failed = {"session": "daily", "status": "failed", "messages": [said("user", "?")], "error": f"No {NAME}."}
    ok(task.put(f"{SCOUT}/turns/{begun['turn']}", json=failed))
    talk(person, "My own chat.")


def _embed_everything():
    from airflow_agent_memory.store import database, scopes, vectors

    with database.writing() as connection:
        for state in scopes.all_states(connection):
            texts = vectors.texts_to_embed(connection, vectors.missing(connection, state, "m"), "m")
            # The text stands in for its embedding, so that one which is left behind shows.
            vectors.save(connection, state, "m", {version: text.encode() for version, text in texts.items()})
