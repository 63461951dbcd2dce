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
from airflow_agent_memory.core.workspace.file_text import edited, skill_description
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
        ("a\nb\n".encode("utf-16"), "a\né\n".encode()),
    ],
)
def test_an_edit_keeps_a_files_line_endings(data, expected):
    assert edited(data, "f", "a\nb", "a\né") == expected


@pytest.mark.parametrize(
    ("front_matter", "expected"),
    [
        ("name: a\ndescription: Plain", "Plain"),
        ('description: "Quoted: yes"\nmetadata:\n  description: no', "Quoted: yes"),
        ("description: >\n  Over\n  lines", "Over lines"),
        ("description: Use when: asked", "Use when: asked"),
        ('description: "a\\0\\ud800b"', "ab"),
        ("description: [a, b]", None),
        ("x: " + "[" * 2000, None),
    ],
)
def test_a_skills_description_is_read_from_its_front_matter(front_matter, expected):
    assert skill_description(f"---\n{front_matter}\n---\ndescription: of the body") == expected


@given(st.text(" \n:-[]{}&*!|>\"'#ab", max_size=30))
def test_any_front_matter_gives_one_line_or_nothing(text):
    assert "\n" not in (skill_description(f"---\ndescription: {text}\n---\n") or "")


@given(st.lists(st.sampled_from(["word ", "\n", "\n\n", "x" * 700]), max_size=30).map("".join))
def test_passages_cover_the_text_and_know_their_lines(text):
    before = ""
    for passage in passages.split("f", text):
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
