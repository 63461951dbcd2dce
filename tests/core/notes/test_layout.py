from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.notes import layout
from airflow_agent_memory.core.notes.entry import Change

lines = st.sampled_from(
    ["- a\n", "- b\n", "* b\n", "- c d e\n", "- c d e f\n", "# One\n", "## Two\n", "\n", "text\n"]
)
documents = st.lists(lines, max_size=12).map("".join)


def saved(current, document):
    return layout.inherit(current, layout.parse(document, most_blocks=1000))


@given(st.lists(documents, min_size=1, max_size=6))
def test_each_save_gives_its_document_in_rising_positions_with_distinct_ids(versions):
    current = []
    for document in versions:
        previous, current = current, saved(current, document)
        assert layout.document_of(current) == document
        positions = [entry.position for entry in current]
        assert positions == sorted(set(positions))
        assert len({entry.note_id for entry in current}) == len(current)
        for text in {entry.text for entry in previous if entry.is_note} & {entry.text for entry in current}:
            ids = [
                {entry.note_id for entry in entries if entry.text == text} for entries in (previous, current)
            ]
            assert ids[0] & ids[1]
        assert not Change.between(current, saved(current, document))


def test_inserting_again_and_again_in_one_place_moves_few_other_notes():
    texts = [f"note{n}" for n in range(100)]
    current, moved = saved([], "".join(f"- {text}\n" for text in texts)), 0
    for number in range(60):
        texts.insert(50, f"new{number}")
        previous, current = current, saved(current, "".join(f"- {text}\n" for text in texts))
        moved += len(Change.between(previous, current).removed)
    assert [entry.text for entry in sorted(current, key=lambda entry: entry.position)] == texts
    assert moved < 120


def test_extending_adds_the_missing_notes_under_their_headings():
    current = [replace(entry, origin_revision=1) for entry in saved([], "- known\n")]
    incoming = saved([], "# Old\n- Known\n# New\n## Deeper\n- fresh\n")
    extended = layout.extended(current, incoming, current[-1].position)
    assert [(entry.heading, entry.text) for entry in extended if entry.is_note] == [
        ("", "known"),
        ("New > Deeper", "fresh"),
    ]
    assert "Old" not in layout.document_of(extended)


@pytest.mark.parametrize(
    ("before", "after", "is_kept"),
    [
        ("- Owner: Dana\n", "- Owner: Sam\n", True),
        ("- Gone soon\n- The feed is laet\n", "- The feed is late\n", True),
        ("# Old\n- The feed is laet\n", "# New\n- The feed is late\n", True),
        ("- a\n- b\n- Moved note\n", "- MOVED NOTE\n- a\n- b\n", True),
        ("- Owner: Dana\n", "- Refunds arrive late\n", False),
    ],
)
def test_a_reworded_note_keeps_its_id_and_pin_but_an_unrelated_one_does_not(before, after, is_kept):
    *others, last = saved([], before)
    entries = saved([*others, replace(last, pinned=True)], after)
    first = next(entry for entry in entries if entry.is_note)
    assert (first.note_id == last.note_id, first.pinned) == (is_kept, is_kept)
