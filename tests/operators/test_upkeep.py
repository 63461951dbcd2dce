"""``MemoryUpkeepOperator``, under ``dag.test()`` and with the stand-in model."""

import json

import pytest

from airflow_agent_memory import MemoryUpkeepOperator
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.testing import temporary_memory
from dev.model_server import Failure, ModelServer
from tests.api.health.checkup import EARLY, KEPT, LATE, RETAINED, SAME, findings, save
from tests.api.memory import AWS_KEY, ETL, B, content, ok, pending, put, stored_anywhere, texts
from tests.operators.in_process import new_dag, result, run


def merge(text, same_subject=True):
    return json.dumps({"merged": text, "same_subject": same_subject})


def choice(number, all_can_be_true=False):
    return json.dumps({"current": number, "all_can_be_true": all_can_be_true})


@pytest.fixture
def tidier(monkeypatch):
    """A model that gives the value in ``answers`` whose key is in the question."""

    def respond(request):
        server.questions.append(question := request.texts("user")[-1])
        return next(answer for word, answer in server.answers.items() if word in question)

    with ModelServer(respond) as server:
        server.answers, server.questions = {}, []
        monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", server.connection)
        yield server


@pytest.fixture
def admin(api):
    return api("admin")


def tidy(expected="success", **arguments):
    """The counts that are not 0, but for the tokens."""
    with new_dag() as dag:
        MemoryUpkeepOperator(task_id="tidy", **arguments)
    report = result(run(dag, expected), "tidy") or {}
    return {name: count for name, count in report.items() if count and name != "tokens"}


def test_it_only_proposes_and_does_not_ask_again_about_what_waits_or_was_rejected(admin, tidier):
    put(admin, before := f"# Feeds\n\n* {EARLY}\n* {LATE}\n\nA remark.\n\n* {KEPT}\n* {RETAINED}\n")
    tidier.answers = {"Acme": choice(2), "Logs": merge("Logs stay for 30 days.")}
    assert tidy() == {"findings": 2, "proposed": 2, "flagged": 1, "requests": 2}
    by_text = {one["text"]: one for one in pending(admin)}
    assert {text: one["dropped"] for text, one in by_text.items()} == {
        LATE: ["02:00"],
        "Logs stay for 30 days.": [],
    }
    assert content(admin) == before
    assert not any("A remark" in question for question in tidier.questions)

    ok(admin.post(f"{B}/proposals/{by_text[LATE]['id']}/reject"))
    assert tidy() == {}
    ok(admin.post(f"{B}/proposals/{by_text['Logs stay for 30 days.']['id']}/approve"))
    assert content(admin) == before.replace(f"{KEPT}\n* {RETAINED}", "Logs stay for 30 days.")


def test_answers_that_cannot_be_used_cost_one_request_each_and_propose_nothing(database, admin, tidier):
    duplicates = {
        "Invented": merge("Invented Ltd pays on day 31."),
        "Leaky": merge(f"Use {AWS_KEY}"),
        "Garbled": "I cannot help with that.",
        "Empty": merge(" "),
        "Unrelated": merge("true"),
        "Wordy": merge("It pays, " * 20),
        "Apart": merge("", same_subject=False),
    }
    conflicts = {"Ninth": choice(9), "Compatible": choice(1, all_can_be_true=True)}
    for name in duplicates:
        save(admin, f"Client {name} pays at 09:00.", f"Client {name} pays at 9 am.")
    for name in conflicts:
        save(admin, f"Client {name} pays at 09:00.", f"Client {name} pays at 11:00.")
    tidier.answers = duplicates | conflicts
    assert tidy() == {"findings": 9, "left": 2, "unusable": 7, "requests": 9}
    assert (pending(admin), len(tidier.questions), stored_anywhere(database, AWS_KEY)) == ([], 9, [])


def test_the_budget_postpones_findings_to_a_later_run(admin, tidier):
    for store in range(3):
        save(admin, f"Store {store} opens at 09:00.", f"Store {store} opens at 10:00.")
    tidier.answers = {"Store": choice(2)}
    assert tidy(max_tokens=50) == {"findings": 3, "postponed": 3}
    assert tidy(max_requests="{{ 1 + 1 }}")["postponed"] == 1
    assert (tidy()["proposed"], len(tidier.questions), len(pending(admin))) == (1, 3, 3)


def test_a_long_finding_is_settled_in_small_groups_and_a_note_that_expires_stays(admin, tidier):
    times = [f"Acme's feed arrives at 0{hour}:00." for hour in range(1, 8)]
    save(admin, *times)
    save(admin, LATE, expires_at="2090-01-01")
    tidier.answers = {"Acme": choice(5)}
    tidy()
    assert [time for time in (*times, LATE) if time in tidier.questions[0]] == times[2:]
    ok(admin.post(f"{B}/proposals/{pending(admin)[0]['id']}/approve"))
    assert texts(admin) == [*times[:2], times[-1], LATE]


def test_it_tidies_other_scopes_and_proposes_to_forget_what_a_wider_note_says(admin, tidier, configure):
    sales, shared = f"{B}/dags/sales", f"{B}/shared/warehouse"
    admin.put(f"{shared}/access", json={"admitted_dags": ["etl"]}).raise_for_status()
    save(admin, EARLY, scope=B)
    save(admin, SAME, scope=sales, key="acme")
    save(admin, KEPT, RETAINED, scope=shared)
    tidier.answers = {"Acme": merge(SAME), "Logs": merge(KEPT)}
    where = {"dag_ids": "sales", "keys": ["acme"], "shared": "warehouse", "global_memory": True}
    tidy("failed", **where)
    configure(triage_dags="etl")
    assert tidy(**where)["proposed"] == 2
    for proposal in pending(admin):
        ok(admin.post(f"{B}/proposals/{proposal['id']}/approve"))
    assert (texts(admin, B), texts(admin, sales, key="acme"), texts(admin, shared)) == ([EARLY], [], [KEPT])


def test_a_note_that_changes_while_the_model_answers_is_not_merged(admin, monkeypatch):
    early, _ = save(admin, EARLY, SAME)

    def respond(request):
        ok(admin.patch(f"{ETL}/notes/{early}", json={"text": LATE}))
        return merge(SAME)

    with ModelServer(respond) as server:
        monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", server.connection)
        assert tidy() == {"findings": 1, "unusable": 1, "requests": 1}
    assert (pending(admin), findings(admin)[0]["kind"]) == ([], "conflict")


def test_a_model_that_refuses_requests_fails_the_task(admin, tidier):
    save(admin, EARLY, SAME)
    tidier.answers = {"Acme": Failure(401)}
    tidy("failed")
    assert pending(admin) == []


def test_bad_arguments_are_named(tidier):
    with temporary_memory():
        for arguments in ({"max_requests": 0}, {"max_tokens": "many"}, {"dag_ids": {"a": 1}}):
            with pytest.raises(InvalidInput, match=next(iter(arguments))):
                MemoryUpkeepOperator(task_id="tidy", **arguments).execute({})
