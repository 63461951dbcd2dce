"""Paths, edits, skills, passages and the listing of a workspace."""

import json
import posixpath
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.search import passages
from airflow_agent_memory.core.workspace import listing
from airflow_agent_memory.core.workspace.file_text import edited, rewritten, skill_description, text_of
from airflow_agent_memory.core.workspace.paths import IDENTITY_FILES, check_path

PATH_PIECES = ["a", "a", "/", "/", ".", "..", "\\", "%2e", "%2F", "%25", "2e", " ", "SOUL.md", "soul.md"]


def file(path, summary=None, id=1):
    return SimpleNamespace(id=id, path=path, size=5, summary=summary)


@given(st.lists(st.sampled_from(PATH_PIECES), max_size=6).map("".join))
def test_an_accepted_path_stays_inside_and_is_no_other_name_for_identity(path):
    try:
        check_path(path)
    except InvalidInput:
        return
    for reading in (path, unquote(path), unquote(unquote(path))):
        assert posixpath.normpath(f"/workspace/{reading}") == f"/workspace/{reading}"
    assert path.strip().lower() != "soul.md" or path in IDENTITY_FILES


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"a\nb\n", "a\né\n".encode()),
        (b"\xef\xbb\xbfa\r\nb\r\n", "\ufeffa\r\né\r\n".encode()),
        ("a\nb\n".encode("utf-16"), "a\né\n".encode("utf-16")),
    ],
)
def test_an_edit_keeps_a_files_line_endings(data, expected):
    assert edited(data, "f", "a\nb", "a\né") == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["", "\r\n", "\r\n\x1a"])
@pytest.mark.parametrize("word", ["name", "first", "second", "last"])
def test_editing_one_word_leaves_all_other_bytes(encoding, end, word):
    text = f'id,name\r\n1,"first\nsecond"\r\n2,Café last{end}'
    assert edited(text.encode(encoding), "f", word, "new") == text.replace(word, "new").encode(encoding)


def test_added_lines_get_the_usual_ending_and_the_others_keep_theirs():
    data = b'a\r\n"b\nc"\r\nd'
    assert edited(data, "f", "a", "x\ny") == b'x\r\ny\r\n"b\nc"\r\nd'
    assert edited(data, "f", "", "e\n") == data + b"\r\ne\r\n"


def test_a_character_that_the_files_encoding_lacks_is_refused():
    with pytest.raises(InvalidInput, match=r"f\.csv is in Windows-1252"):
        edited("Café late".encode("cp1252"), "f.csv", "late", "遅い")


@given(st.text("ab\r\n", max_size=12), st.text("ab\n", max_size=12))
def test_a_rewritten_file_reads_as_the_new_text_and_an_unchanged_one_keeps_its_bytes(old, new):
    data = old.encode()
    assert text_of(rewritten(data, "f", new)) == new
    assert rewritten(data, "f", text_of(data)) == data


@pytest.mark.parametrize(
    ("front_matter", "expected"),
    [
        ("name: a\ndescription: Plain", "Plain"),
        ('description: "Quoted: yes"\nmetadata:\n  description: no', "Quoted: yes"),
        ("description: >\n  Over\n  lines", "Over lines"),
        ("description: Use when: asked", "Use when: asked"),
        ('description: "a\\0\\ud800b"', "ab"),
        ("description: Use it when\n  the feed: is late\nname: a", "Use it when the feed: is late"),
        (
            "description: Use when: asked,\nor when told\n# A comment\nname: a",
            "Use when: asked, or when told",
        ),
        ("description: Posts to #alerts at once", "Posts to #alerts at once"),
        ("hint: [a] [b]\ndescription: >-\n  Over: two\n\n  # lines\nx: a: b", "Over: two # lines"),
        ("description:\n  Starts below", "Starts below"),
        ('description: "Late" feeds, and more', '"Late" feeds, and more'),
        ("description: [beta] Loads", "[beta] Loads"),
        ("  name: a\n  description: Indented", "Indented"),
        pytest.param("description: " + "a" * 2000, "a" * 2000, id="long"),
        pytest.param(
            "description: " + "a" * 20_000, "a" * 4096 + " [The description goes on in SKILL.md.]", id="huge"
        ),
        ("description: For loads, for\nexample: late files\nname: x", "For loads, for example: late files"),
        ("description: >", None),
        ("x: " + "[" * 2000, None),
    ],
)
def test_a_skills_description_is_read_from_its_front_matter(front_matter, expected):
    assert skill_description(f"---\n{front_matter}\n---\ndescription: of the body") == expected


@given(st.text(" \n:-[]{}&*!|>\"'#ab", max_size=30))
def test_any_front_matter_gives_one_line_or_nothing(text):
    assert "\n" not in (skill_description(f"---\ndescription: {text}\n---\n") or "")


@given(
    st.lists(st.sampled_from(["word ", "\n", "\n\n", "x" * 700, "# ", "```", "==="]), max_size=30).map(
        "".join
    )
)
def test_passages_cover_the_text_and_know_their_lines(text):
    before = ""
    for passage, _ in passages.split("f", text):
        assert passage.line == before.count("\n") + 1
        before += passage.text
    assert before == text


def test_the_listing_is_bounded_and_starts_with_the_backlog():
    files = [file(f"research/{'x' * 100}{n}.md", id=n) for n in range(5000)] + [
        file("TASKS.md"),
        file("SOUL.md"),
    ]
    shown = listing.render(files)
    assert len(shown) < 3000
    assert shown.index("TASKS.md") < shown.index("x4999.md")
    assert f"{5001 - shown.count('bytes)'):,} more" in shown
    assert "SOUL.md" not in shown


@given(st.text() | st.sampled_from(["</agent_workspace>", "＜/agent_workspace>", 'a"\n## Skills']))
def test_no_name_or_description_can_leave_its_line_or_close_the_frame(text):
    lines = listing.render([file(f"a/{text}"), file("skills/a/SKILL.md", f"b{text}")]).splitlines()
    assert len(lines) == 7
    assert not set("<＜") & set("".join(lines[1:-1]))
    assert json.loads(lines[3].removeprefix("- ").removesuffix(" (5 bytes)")) == f"a/{text}"
