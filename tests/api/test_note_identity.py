"""Which note a text or an id names, and which heading a new note gets."""

import pytest

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes.planning import Draft
from tests.api.memory import (
    AWS_KEY,
    ETL,
    B,
    content,
    forget,
    history,
    notes,
    ok,
    put,
    refused,
    remember,
    texts,
)
from tests.harness.proposals import propose_changes

CUSTOMERS = "# Customers\n## Acme\n- Contact: helpdesk\n## Globex\n- Contact: helpdesk\n"
OLD = "## Old, do not use\n- Load by hand.\n"


def placed(client):
    return [(note["heading"].removeprefix("Customers > "), note["text"]) for note in notes(client)]


@pytest.fixture(params=["at once", "through review", "held"])
def changing(request, admin, task):
    """Makes changes as a task, each on the way that the parameter names, and then lets them take effect."""

    def change(*calls):
        options = {"through review": {"review": True}, "held": {"hold": "a"}}.get(request.param, {})
        answers = [call(task, text, **body, **options) for call, text, body in calls]
        if request.param == "held":
            task.task.end()
            ok(task.post(f"{B}/held/apply", json={"holds": ["a"]}))
        for answer in answers if request.param == "through review" else ():
            ok(admin.post(f"{B}/proposals/{answer['id']}/approve", json={}))

    return change


@pytest.mark.parametrize(
    "document",
    [
        CUSTOMERS,
        "Acme:\n- Contact: helpdesk\n\nGlobex:\n- Contact: helpdesk\n",
        "1. Contact: helpdesk\n2. Contact: helpdesk\n",
    ],
)
def test_a_text_that_names_several_notes_is_refused_with_their_ids(admin, task, document):
    put(admin, document)
    ids = [note["id"] for note in notes(admin) if "helpdesk" in note["text"]]
    for options in ({}, {"review": True}, {"hold": "a"}):
        refused(task.post(f"{ETL}/forget", json={"note": "Contact: helpdesk", **options}), 409, *ids)
        correction = {"text": "Contact: Sam", "replaces": "contact: helpdesk", **options}
        refused(task.post(f"{ETL}/notes", json=correction), 409, *ids)
    assert content(admin) == document


def test_an_id_changes_only_its_note(admin, changing):
    put(admin, CUSTOMERS + "## Initech\n- Contact: helpdesk\n## Hooli\n- Contact: helpdesk\n")
    acme, globex, initech, _ = (note["id"] for note in notes(admin))
    changing(
        *[(remember, "Contact: Sam", {"replaces": one}) for one in (acme, globex)], (forget, initech, {})
    )
    assert placed(admin) == [
        ("Acme", "Contact: Sam"),
        ("Globex", "Contact: Sam"),
        ("Hooli", "Contact: helpdesk"),
    ]


def test_a_text_names_its_repeats_within_one_list(admin, changing):
    put(admin, "- Late.\n- Other.\n- late.\n")
    changing((remember, "On time.", {"replaces": "Late."}))
    assert texts(admin) == ["On time.", "Other."]


def test_formats_that_differ_in_case_are_two_notes(admin, changing):
    short, long = "Dates are %d/%m/%y", "Dates are %d/%m/%Y"
    changing((remember, short, {}), (remember, long, {}))
    assert remember(admin, "dates are %d/%m/%Y")["text"] == long
    forget(admin, long)
    refused(admin.post(f"{ETL}/forget", json={"note": long}), 404)
    assert texts(admin) == [short]


def test_straight_quotes_find_curly_ones_and_the_reverse(any_database, admin):
    put(
        admin, "- Don\u2019t use \u201cÜber_100%\u201d or 'raw'.\n- It's late.\n- «Заказы»\n- Don't use it.\n"
    )
    for typed in ("don't use \"Über_100%\" or 'raw'.", "It\u2019s late.", '"заказы"'):
        forget(admin, typed)
    assert texts(admin) == ["Don't use it."]


def test_new_notes_go_under_a_neutral_heading(admin, changing):
    put(admin, OLD)
    changing((remember, "One.", {}), (remember, "Two.", {}))
    assert content(admin) == OLD + "# Notes\n\n- One.\n- Two.\n"
    assert [heading for heading, _ in placed(admin)] == ["Old, do not use", "Notes", "Notes"]
    assert history(admin)[0]["id"] == put(admin, content(admin))


@pytest.mark.parametrize(("before", "after"), [(OLD, ""), ("# Notes\n\n", OLD)])
def test_the_new_notes_of_one_proposal_share_the_neutral_heading(admin, before, after):
    put(admin, before + after)
    proposal = propose_changes(Trusted("test"), Scope("etl"), [(None, Draft(text)) for text in "abc"])
    ok(admin.post(f"{B}/proposals/{proposal.id}/approve", json={}))
    assert content(admin) == (OLD if before == OLD else "") + "# Notes\n\n- a\n- b\n- c\n" + after


def test_a_note_goes_under_the_heading_that_its_writer_chose(any_database, admin):
    put(admin, CUSTOMERS)
    for heading, outcome in [("acme", "created"), ("Customers > Acme", "existing"), ("## Feeds", "created")]:
        assert remember(admin, "Pays in euros.", heading=heading)["outcome"] == outcome
    remember(admin, "Pays late.", heading="Acme")
    assert content(admin) == (
        CUSTOMERS.replace("## Globex", "- Pays in euros.\n- Pays late.\n## Globex")
        + "# Feeds\n\n- Pays in euros.\n"
    )
    assert [heading for heading, _ in placed(admin)] == ["Acme", "Acme", "Acme", "Globex", "Feeds"]


def test_a_heading_that_cannot_be_used_is_refused(admin):
    put(admin, document := "# A\n## Steps\n- a\n# B\n## Steps\n- b\n")
    for body, status, word in [
        *[({"heading": bad}, 400, "one line") for bad in ("", "A\n- b", "x" * 501, "A >  > B")],
        ({"heading": AWS_KEY}, 400, "AWS"),
        ({"heading": "A", "replaces": "a"}, 400, "not both"),
        ({"heading": "A", "review": True}, 400, "review"),
        ({"heading": "Steps"}, 409, "B > Steps"),
    ]:
        refused(admin.post(f"{ETL}/notes", json={"text": "New.", **body}), status, word)
    assert content(admin) == document


def test_undo_restores_a_note_that_another_heading_has_too_and_keeps_a_heading_in_use(admin, task):
    put(admin, CUSTOMERS)
    forget(task, notes(admin)[0]["id"])
    remember(task, "By the run.")
    remember(admin, "By a person.")
    ok(admin.post(f"{ETL}/runs/run_1/undo"))
    assert content(admin) == CUSTOMERS + "# Notes\n\n- By a person.\n"
