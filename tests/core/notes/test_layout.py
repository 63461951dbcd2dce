from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.notes import layout
from airflow_agent_memory.core.notes.entry import EntryChanges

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
        assert not EntryChanges.between(current, saved(current, document))


def test_inserting_again_and_again_in_one_place_moves_few_other_notes():
    texts = [f"note{n}" for n in range(100)]
    current, moved = saved([], "".join(f"- {text}\n" for text in texts)), 0
    for number in range(60):
        texts.insert(50, f"new{number}")
        previous, current = current, saved(current, "".join(f"- {text}\n" for text in texts))
        moved += len(EntryChanges.between(previous, current).removed)
    assert [entry.text for entry in sorted(current, key=lambda entry: entry.position)] == texts
    assert moved < 120


def extended(current, document):
    return layout.extended(current, saved([], document), current[-1].position if current else 0)


def placed_notes(entries):
    return [(entry.heading, entry.text) for entry in entries if entry.is_note]


@pytest.mark.parametrize(
    ("current", "incoming", "added"),
    [
        ("# Orders\n1. Pause.\n", "# Refunds\n1. Pause.\n2. Cut.\n", "# Refunds\n1. Pause.\n2. Cut.\n"),
        ("# Old\n- known\n", "# OLD\n- Known\n# New\n## Deep\n- fresh\n", "# New\n## Deep\n- fresh\n"),
        ("# A\n## B\n- x\n# C\n", "# A\n## B\n- x\n- y\n", "# A\n## B\n- y\n"),
        ("# A\n- x\n", "# A\n- x\n- y\n- x\n", "- y\n- x\n"),
        ("## Old, do not use\n- x\n", "- x\n", "# Notes\n\n- x\n"),
        ("# A\n- x\n", "## B\n- x\n### C\n- y\n", "# B\n\n- x\n### C\n- y\n"),
        ("- x\n", "# The feed closes at noon\n", "# The feed closes at noon\n"),
        ("- Use %y\n", "- use %y\n- Use %Y\n", "- Use %Y\n"),
    ],
)
def test_extending_adds_what_is_missing_under_its_own_headings(current, incoming, added):
    assert layout.document_of(extended(saved([], current), incoming)) == current + added


outlines = st.lists(
    st.sampled_from(["- a\n", "- b\n", "# A\n", "## A\n", "## B\n", "### C\n", "D\n--\n"]), max_size=8
)


@given(outlines.map("".join), outlines.map("".join))
def test_extending_loses_no_note_or_heading_and_doing_it_again_adds_nothing(first, second):
    once = extended(saved([], first), second)
    wanted, got = (
        Counter((heading or "Notes", text) for heading, text in placed_notes(entries))
        for entries in (saved([], second), once)
    )
    assert wanted <= got
    assert placed_notes(extended(once, second)) == placed_notes(once)


def test_equal_notes_keep_their_own_ids_when_one_section_goes_and_the_other_is_renamed():
    before = saved([], "# Acme\n- Call us\n- Euros\n# Globex\n- Call us\n- Yen\n")
    after = saved(before, "# Initech\n- Call us\n- Yen\n")
    assert [entry.note_id for entry in after[1:]] == [entry.note_id for entry in before[4:]]


@pytest.mark.parametrize(
    ("before", "after", "is_kept"),
    [
        ("- Owner: Dana\n", "- Owner: Sam\n", True),
        ("- Gone soon\n- The feed is laet\n", "- The feed is late\n", True),
        ("# Old\n- The feed is laet\n", "# New\n- The feed is late\n", True),
        ("- a\n- b\n- Moved note\n", "- MOVED NOTE\n- a\n- b\n", True),
        ("# Old\n- Owner: Dana\n", "# New\n- Owner: Dana\n", True),
        ("# Team\n- Backup: Lee\n- Owner: Dana\n", "## People\n- Owner: Sam\n", True),
        ("- Snowflkae\n", "- Snowflake\n", True),
        ("- Owner: Dana\n", "- Refunds arrive late\n", False),
    ],
)
def test_a_reworded_note_keeps_its_id_pin_and_expiry_but_an_unrelated_one_does_not(before, after, is_kept):
    *others, last = saved([], before)
    entries = saved([*others, replace(last, pinned=True, expires_at=datetime(2020, 1, 1, tzinfo=UTC))], after)
    first = next(entry for entry in entries if entry.is_note)
    assert (first.note_id == last.note_id, first.pinned, bool(first.expires_at)) == (is_kept,) * 3
