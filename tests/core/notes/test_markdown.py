import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes.markdown import clean_note_text, join, render_note, split

FRAGMENTS = [
    *["\n", "\n", "\n", "\n\n", "\r\n", "\r", " ", "  ", "    ", "\t", "\ufeff", "\xa0", "\u2028", "\x0c"],
    *["- ", "- ", "-", "* ", "+ ", "1. ", "10) ", "404. ", "•", "– ", "[ ] ", "# ", "## ", "> ", "| "],
    *["```", "````", "~~~", "---", "---\n", "===", "- - -", "<!--", "-->", "a", "b c", "key: v\n", "**"],
]
markdown = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
any_text = markdown | st.text(st.characters(exclude_categories=[]))

DOCUMENT = """\
---
title: Memory
tags:
  - etl
---
# Pipeline

- Orders land at 02:00
  - Later on Mondays

  Ask the platform team.
* [x] A wrapped
line
1. Numbered

A paragraph
on two lines.

Runbook
-------
```sql
-- a comment

# not a heading
- not an item
```

<!--
- commented out
-->
| a | b |
|---|---|
| 1 | 2 |

> A quote
> goes on

***
-
"""


def notes(document):
    return [block.text for block in split(document) if block.is_note]


def test_each_kind_of_block_is_one_note_under_its_headings():
    assert [(block.heading, block.text) for block in split(DOCUMENT) if block.is_note] == [
        ("Pipeline", "Orders land at 02:00\n- Later on Mondays\n\nAsk the platform team."),
        ("Pipeline", "[x] A wrapped\nline"),
        ("Pipeline", "Numbered"),
        ("Pipeline", "A paragraph\non two lines."),
        ("Pipeline > Runbook", "```sql\n-- a comment\n\n# not a heading\n- not an item\n```"),
        ("Pipeline > Runbook", "| a | b |\n|---|---|\n| 1 | 2 |"),
        ("Pipeline > Runbook", "> A quote\n> goes on"),
    ]


@pytest.mark.parametrize("indent", ["", " ", "  ", "    ", "\t"])
@pytest.mark.parametrize("bullet", ["- ", "* ", "+ ", "1. ", "12) ", "(1) ", "• ", "•", "– ", "-\t", "-\xa0"])
def test_any_bullet_at_any_indent_gives_the_same_notes(indent, bullet):
    assert notes(f"Facts:\n{indent}{bullet}one\n{indent}{bullet}two\n") == ["Facts:", "one", "two"]


@pytest.mark.parametrize("text", ["-5 is the floor", "**bold** start", "1.5 hours", "#channel", "--force it"])
def test_text_that_only_resembles_a_marker_is_kept_whole(text):
    assert notes(text) == [text]
    assert clean_note_text(text) == text


@pytest.mark.parametrize("separator", ["\x0b", "\x0c", "\x1c", "\x85", "\u2028", "\u2029"])
def test_only_cr_and_lf_end_a_line(separator):
    assert notes(f"- a{separator}- b\n") == [f"a{separator}- b"]


def test_a_heading_replaces_those_of_its_level_and_below():
    blocks = split("# A\n## B ##\n### C#\n## D\nE\n===\n")
    assert [block.heading for block in blocks] == ["A", "A > B", "A > B > C#", "A > D", "E"]


def test_a_heading_path_is_bounded():
    assert len(split(f"# {'a' * 400}\n## {'b' * 400}\n- note\n")[-1].heading) == 500


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("two lines\nbefore a rule\n---\n", ["two lines\nbefore a rule"]),
        ("---\n- between rules\n---\n", ["between rules"]),
        ("<!-- id --> after a comment\n", ["<!-- id --> after a comment"]),
        ("<!-- a --> between <!-- b -->\n", ["<!-- a --> between <!-- b -->"]),
        ("<!-- to do\nA fact.\n\n- another\n", ["A fact.", "another"]),
        ("```sql\nselect 1\n- a\n\nA fact.\n", ["```sql\nselect 1\n```", "a", "A fact."]),
        ("~~~~\nx\n~~~\n\nA fact.\n", ["~~~~\nx\n~~~\n~~~~", "A fact."]),
        ("Run:\n\n    # as root\n    make\n", ["Run:", "# as root\nmake"]),
    ],
)
def test_text_next_to_structure_is_not_lost(document, expected):
    assert notes(document) == expected


@given(any_text)
def test_any_string_round_trips_exactly(document):
    raws = [block.raw for block in split(document)]
    assert "".join(raws) == document
    assert join(raws) == document


@given(markdown | st.just(DOCUMENT), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]))
def test_line_endings_and_a_bom_do_not_change_the_notes(document, newline, bom):
    clean = document.replace("\r", "")
    assert notes(bom + clean.replace("\n", newline)) == notes(clean)


@given(st.lists(markdown, min_size=1, max_size=3), st.data())
def test_blocks_joined_in_any_order_keep_their_notes(documents, data):
    # The leading line keeps out front matter, which is only that at the top.
    blocks = [block for document in documents for block in split("\n" + document)]
    chosen = data.draw(st.lists(st.sampled_from(blocks), max_size=8))
    assert notes(join(block.raw for block in chosen)) == [block.text for block in chosen if block.is_note]


@given(markdown | st.just(DOCUMENT), st.integers(0, 20))
def test_deleting_a_block_and_appending_a_note_keeps_the_rest(document, position):
    blocks = split(document)
    del blocks[position : position + 1]
    joined = join([*(block.raw for block in blocks), render_note("new")])
    assert notes(joined) == [*(block.text for block in blocks if block.is_note), "new"]


@pytest.mark.parametrize(
    ("raws", "expected"),
    [
        (["- a", "- b\n"], "- a\n- b\n"),
        (["- a\r\n", "text\r\n"], "- a\r\n\r\ntext\r\n"),
        (["text\n", "---\n"], "text\n\n---\n"),
        (["```\ncode", "- b\n"], "```\ncode\n```\n- b\n"),
        (["<!-- open\n", "- a\n"], "<!-- open\n- a\n"),
        (["<!-- open\n", "- a\n", "- b --> c\n"], "<!-- open\n-->\n- a\n- b --> c\n"),
        (["- a\n", "  - b\n"], "- a\n\n<!-- -->\n\n  - b\n"),
        (["---\n", "key: v\n", "- a\n", "---\n"], "\n---\nkey: v\n- a\n---\n"),
    ],
)
def test_join_adds_only_the_glue_needed(raws, expected):
    assert join(raws) == expected


@given(any_text, markdown)
def test_a_rendered_note_is_exactly_one_note_with_the_cleaned_text(text, document):
    assume(clean_note_text(text))
    for like in [None, *(block.raw for block in split(document))]:
        blocks = split(render_note(text, like))
        assert [(block.text, block.is_note) for block in blocks] == [(clean_note_text(text), True)]


@pytest.mark.parametrize(
    ("text", "like", "expected"),
    [
        ("one\n\n# two", None, "- one\n\n  # two\n"),
        ("one\ntwo", "  10. old\r\n\r\n", "  10. one\r\n      two\r\n\r\n"),
        ("new", "An old paragraph.\n\n", "new\n\n"),
        ("one\n\ntwo", "An old paragraph.\n", "- one\n\n  two\n"),
    ],
)
def test_an_edited_note_keeps_its_style_where_it_can(text, like, expected):
    assert render_note(text, like) == expected


@pytest.mark.parametrize("text", ["", " \r\n", "- "])
def test_an_empty_note_is_refused(text):
    with pytest.raises(InvalidInput, match="empty"):
        render_note(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  - - a fact \r\n", "a fact"),
        ("* parent\r\n  - child", "parent\n- child"),
        ("31. Dezember: kein Lauf", "31. Dezember: kein Lauf"),
        ("- 1. Mai: kein Lauf", "1. Mai: kein Lauf"),
        ("1. first\n2. second", "1. first\n2. second"),
        ("404) means a missing partition", "404) means a missing partition"),
    ],
)
def test_cleaning_drops_a_bullet_only_where_it_says_nothing(text, expected):
    assert clean_note_text(text) == expected


@given(any_text | st.integers(1, 20).map(lambda count: "- " * count + "a"))
def test_cleaning_twice_changes_nothing_more(text):
    assert clean_note_text(clean_note_text(text)) == clean_note_text(text)
