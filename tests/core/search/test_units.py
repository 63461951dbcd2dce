from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.notes import markdown
from airflow_agent_memory.core.notes.markdown_syntax import marker_of
from airflow_agent_memory.core.notes.note import HEADING, NoteVersion
from airflow_agent_memory.core.notes.readable import readable, without_comments
from airflow_agent_memory.core.prompt import count_tokens, render
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.selection import select
from tests.core.search.searching import NOW, note

OTHERS = "\n# Other\n" + "".join(f"- Routine fact number {n}\n" for n in range(150))
NEVER = "Never do these in production:\n\n- Truncate the orders table\n- Drop the schema\n"


def notes_of(document):
    blocks = [
        note(
            n,
            block.text,
            heading=block.heading,
            origin_revision=1,
            marker=marker_of(block.raw) if block.is_note else HEADING,
        )
        for n, block in enumerate(markdown.split(document))
    ]
    scope = note(0, "").scope
    return [NoteVersion.from_row(scope, row) for row in readable(scope, [block.row for block in blocks])]


def body(notes, query, budget, filler):
    selection = replace(select([NoteIndex(notes)], query, budget, NOW, filler=filler), left_out=0)
    return render(selection, {1: date(2026, 12, 20)}).removesuffix("</agent_memory>").split("\n", 2)[-1]


def shown(document, query, budget=200, filler=False):
    notes = notes_of(document) if isinstance(document, str) else document
    lines = body(notes, query, budget, filler).splitlines()
    return [line.split("(2026-12-20) ")[-1].strip() for line in lines if line and not line.startswith("#")]


@pytest.mark.parametrize("query", ["truncate", "production", "schema"])
def test_a_lead_in_and_its_items_come_together(query):
    assert shown(NEVER + OTHERS, query) == [
        "Never do these in production:",
        "Truncate the orders table",
        "Drop the schema",
    ]


@pytest.mark.parametrize("query", ["disk is full", "vacuum"])
@pytest.mark.parametrize("lead_in", ["If the disk is full, run:", "This helps when the disk is full."])
def test_a_sentence_and_its_code_come_together(lead_in, query):
    document = f"Unrelated.\n\n{lead_in}\n\n```\nvacuum\n```\n\nAlso unrelated.\n"
    assert shown(document + OTHERS, query) == [lead_in, "```", "vacuum", "```"]


def test_a_bullet_that_ends_with_a_colon_leads_the_bullets_up_to_the_next_such():
    document = (
        "- Be calm\n- Never do these:\n- Truncate orders\n- Always do these:\n- Take a backup\n" + OTHERS
    )
    assert shown(document, "truncate")[:2] == ["Never do these:", "Truncate orders"]
    assert shown(document, "backup") == ["Always do these:", "Take a backup"]
    assert shown(document, "calm") == ["Be calm"]


@pytest.mark.parametrize(
    ("between", "first"), [("or", "Never run:"), ("Or:", "Never run:"), ("To undo:", "To undo:")]
)
def test_a_second_command_keeps_the_lead_in_of_the_first_if_only_a_word_joins_them(between, first):
    document = f"Never run:\n\n```\ndrop\n```\n\n{between}\n\n```\ntruncate\n```\n"
    assert shown(document + OTHERS, "truncate")[0] == first


def test_an_item_of_a_long_list_comes_with_the_lead_in_and_a_remark():
    document = "Never do these:\n" + "".join(f"- Drop table t{n}\n" for n in range(2000))
    assert shown(document, "t1500") == [
        "Never do these:",
        "Drop table t1500",
        "(Part of this list or example is not shown.)",
    ]


def test_a_paragraph_after_a_list_does_not_read_as_its_item():
    assert shown(NEVER + "\nTake a backup.\n", None, filler=True)[-2:] == ["(End of list.)", "Take a backup."]


@pytest.mark.parametrize(
    "document",
    [
        "1. Pause\n2. Reload\n3. Resume\n",
        "1. Pause\n1. Reload\n1. Resume\n",
        "1) Pause\n2) Reload\n3) Resume\n",
    ],
)
def test_a_procedure_is_numbered_in_order_and_whole(document):
    assert shown(document + OTHERS, "resume") == ["1. Pause", "2. Reload", "3. Resume"]


def test_a_procedure_goes_on_past_code_and_paragraphs_and_ends_at_the_next():
    document = "To fix it:\n1. Pause\n```\nstop\n```\nWait a bit.\n\n2. Reload\n\nTo undo:\n1. Restore\n"
    assert shown(document, "reload") == [
        "To fix it:",
        "1. Pause",
        "```",
        "stop",
        "```",
        "Wait a bit.",
        "2. Reload",
    ]


def test_a_procedure_that_does_not_fit_says_that_steps_are_missing():
    document = "To rebuild:\n" + "".join(f"{n}. Run job{n}\n" for n in range(1, 41))
    assert shown(document, "job7", 100)[-1].startswith("(Steps are missing: ")
    assert {"To rebuild:", "7. Run job7"} <= set(shown(document, "job7", 100))


def test_items_expire_with_the_lead_in_that_announces_them():
    lead_in, *items = notes_of(NEVER + "\nTruncate logs weekly.\n")
    assert shown([replace(lead_in, expires_at=NOW), *items], "truncate") == ["Truncate logs weekly."]


def test_a_pinned_list_does_not_push_out_another_pinned_note():
    document = "- Rule\n\nTables:\n" + "".join(f"- t{n}\n" for n in range(9))
    notes = [replace(one, pinned=one.text in ("Rule", "Tables:")) for one in notes_of(document)]
    assert {"Rule", "Tables:"} <= set(shown(notes, None, 105))


TABLE = "Owners:\n\n| Table | Owner |\n|---|---|\n" + "".join(f"| t{n} | team{n} |\n" for n in range(500))


def test_a_table_longer_than_the_budget_gives_its_header_and_matching_rows():
    assert shown(TABLE, "who has t7 and t300?") == [
        "Owners:",
        "| Table | Owner |",
        "|---|---|",
        "| t7 | team7 |",
        "| t300 | team300 |",
        "(Only 2 of the table's 500 rows are shown.)",
    ]
    assert "| t0 | team0 |" in shown(TABLE, None, filler=True)


def test_a_heading_with_no_body_is_a_note_unless_it_is_one_word():
    document = (
        "# Bank\n## Closed on Fridays\n<!-- todo -->\n## Mitigation\n## Has a body\n- a\n## 周五不营业\n"
    )
    assert [(one.heading, one.text) for one in notes_of(document)] == [
        ("Bank", "Closed on Fridays"),
        ("Bank > Has a body", "a"),
        ("Bank", "周五不营业"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Retry twice. <!-- old: ten -->", "Retry twice."),
        ("a <!-- b\nc --> d <!--e-->f", "a d f"),
        ("a <!-- never closed\nb", "a\nb"),
        ("Write `<!-- x -->` <!-- y -->", "Write `<!-- x -->`"),
        ("```html\n<!-- x -->\n```", "```html\n<!-- x -->\n```"),
        ("a ` b <!-- c -->", "a ` b"),
    ],
)
def test_comments_are_hidden_except_in_code(text, expected):
    assert without_comments(text) == expected


BLOCKS = [
    "# A\n",
    "## Fact about ab\n",
    "Do ab:\n\n",
    "Some words.\n\n",
    "- ab item\n",
    "- other:\n",
    "1. first ab\n",
    "2. second\n",
    "> quote\n\n",
    "```\nab\n```\n",
    "\n| a | b |\n|-|-|\n" + "| ab | x |\n| c | y |\n" * 9 + "\n",
]
DOCUMENTS = st.lists(st.sampled_from(BLOCKS), max_size=14).map("".join)


@given(DOCUMENTS, st.integers(0, 300), st.sets(st.integers(0, 13)), st.sets(st.integers(0, 13), max_size=2))
def test_the_budget_covers_dates_numbers_and_remarks(document, budget, pinned, expired):
    notes = [
        replace(one, pinned=one.version in pinned, expires_at=NOW if one.version in expired else None)
        for one in notes_of(document)
    ]
    assert count_tokens(body(notes, "ab", budget, True)) <= budget


@given(DOCUMENTS, st.sampled_from(["ab", None]))
def test_a_large_budget_takes_every_note_and_misses_nothing(document, query):
    selection = select([NoteIndex(notes_of(document))], query, 10_000, NOW)
    assert list(selection.notes) == notes_of(document)
    assert {placement.remark for placement in selection.placements.values()} <= {"", "(End of list.)"}
