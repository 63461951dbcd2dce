import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.prompt import Selection, count_tokens, render
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.selection import select
from tests.core.search.searching import ETL, NOW, index_of, note


def texts(selection):
    return [each.text for each in selection.notes]


def test_all_notes_go_in_in_document_order_when_they_fit():
    dag = NoteIndex(
        [note(0, "last", position=9, pinned=True), note(1, "first"), note(2, "gone", expires_at=NOW)]
    )
    selection = select([index_of("global", scope=GLOBAL), NoteIndex(), dag], "last", 2000, NOW)
    assert (texts(selection), selection.left_out) == (["global", "first", "last"], 0)


@pytest.mark.parametrize("place", [0, 499])
def test_the_one_relevant_note_of_500_goes_in(place):
    notes = [f"Routine fact number {n}" for n in range(499)]
    notes.insert(place, "The vendor is late on Mondays")
    selection = select([index_of(*notes)], "Why is the vendor file missing?", 200, NOW)
    assert notes[place] in texts(selection)
    assert selection.left_out == 500 - len(selection.notes) > 400


@pytest.mark.parametrize(
    ("budget", "expected"),
    [(0, []), (16, ["pinned"]), (26, ["wanted", "pinned"]), (36, ["newest", "wanted", "pinned"])],
)
def test_pinned_notes_come_before_relevant_ones_and_those_before_the_newest(budget, expected):
    notes = [note(0, "newest", origin_revision=9), note(1, "wanted"), note(2, "pinned", pinned=True)]
    assert texts(select([NoteIndex([*notes, note(3, "oldest")])], "wanted", budget, NOW)) == expected


def test_a_note_too_long_for_the_budget_does_not_keep_others_out():
    index = NoteIndex([note(0, "short"), note(1, "disk " * 500, pinned=True)])
    selection = select([index], "disk", 100, NOW)
    assert (texts(selection), selection.left_out) == (["short"], 1)


def test_each_note_has_its_reason_and_filler_can_be_left_out():
    index = NoteIndex([note(0, "other"), note(1, "wanted"), note(2, "rule", pinned=True)])
    assert select([index], "wanted", 100, NOW).reasons == {0: "filler", 1: "matched", 2: "pinned"}
    selection = select([index], "wanted", 100, NOW, filler=False)
    assert (texts(selection), selection.left_out) == (["wanted", "rule"], 1)


ROWS = st.lists(st.tuples(st.text("ab <\n订", max_size=40), st.sampled_from(["", "A", "Long heading " * 4])))


@given(ROWS, ROWS, st.integers(0, 300))
def test_the_budget_covers_ids_headings_and_scope_titles(wide, narrow, budget):
    indexes = [
        NoteIndex(note(n, text, heading=heading, scope=scope) for n, (text, heading) in enumerate(rows))
        for scope, rows in ((GLOBAL, wide), (ETL, narrow))
    ]
    selection = select(indexes, "ab", budget, NOW)
    body = render(Selection(selection.notes, 0), {}).removesuffix("</agent_memory>").split("\n", 2)[-1]
    assert count_tokens(body) <= budget
    assert len(selection.notes) + selection.left_out == len(wide) + len(narrow)
