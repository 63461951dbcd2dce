from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from airflow_agent_memory.core.importing import edits
from airflow_agent_memory.core.importing.folders import FolderMerge
from airflow_agent_memory.core.importing.lineages import lineages_of, merge, newer
from airflow_agent_memory.core.importing.titles import titled
from airflow_agent_memory.core.notes import layout, markdown
from airflow_agent_memory.core.notes.entry import EntryChanges


def notes_of(document):
    return [(block.heading, block.text) for block in markdown.split(document) if block.is_note]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("f/a.md", "---\ntitle: Other\nweight: 2\n---\n\n# Disk\n\nFull.", [("Disk", "Full.")]),
        ("f/a.md", '---\ntitle: "Disk: full"\n---\nAct.', [("Disk: full", "Act.")]),
        (
            "f/disk.md",
            "Intro.\n\n# Fix\n\n## Now\n\nAct.",
            [("disk", "Intro."), ("disk > Fix > Now", "Act.")],
        ),
        ("f/a.md", "Disk\n====\n\nFull.\n\n# Fix\n\nAct.", [("Disk", "Full."), ("Disk > Fix", "Act.")]),
        ("f/pdf/SKILL.md", "```sh\n# not a title\n```", [("pdf", "```sh\n# not a title\n```")]),
        (
            "f/x/SKILL.md",
            "---\nname: pdf\n# why\ndescription: >\n  Use when: a --> b\n  is due\n---\nRead.",
            [("pdf", "Use when: a --> b is due"), ("pdf", "Read.")],
        ),
    ],
)
def test_a_file_goes_under_one_title(path, text, expected):
    file = titled(path, text)
    assert notes_of(file.under(file.title)) == expected


BLOCKS = [
    "## Fix",
    "## Why",
    "### Deep",
    "# Other",
    "- Pause.",
    "- Pause it now.",
    "1. Go.",
    "Run:",
    "```\nls\n```",
    "---",
]
FILES = st.lists(st.sampled_from(BLOCKS), max_size=8).map("\n\n".join)


def imported(current, sources, texts):
    files = {path: titled(path, f"# {path}\n\n{text}") for path, text in texts.items()}
    folder = FolderMerge(current, sources, files, overwrite=False)
    folder.merge("f", files, prune=True)
    document = edits.applied(current, folder.edits, max((one.position for one in current), default=0))
    return document, list(folder.sources.values()), files


@given(FILES, FILES, FILES, st.integers(1, 9))
def test_a_second_import_gives_the_new_files_notes_and_keeps_a_persons_note_under_its_heading(
    old, new, other, at
):
    first, sources, _ = imported([], [], {"f/a": old, "f/b": other})
    raws = [entry.raw for entry in first]
    raws.insert(at, "Mine.\n\n")
    edited = layout.inherit(first, layout.parse("".join(raws), 100))
    [mine] = [entry for entry in edited if entry.text == "Mine."]
    assume([one.note_id for one in edited if one is not mine] == [one.note_id for one in first])

    second, sources, files = imported(edited, sources, {"f/a": new, "f/b": other})
    found = notes_of(layout.document_of(second))
    assert found == [(entry.heading, entry.text) for entry in second if entry.is_note]
    found.remove((mine.heading, "Mine."))
    assert found == [note for file in files.values() for note in notes_of(file.under(file.title))]
    assert [entry.position for entry in second] == sorted({entry.position for entry in second})
    assert len({entry.note_id for entry in second}) == len(second)
    assert not EntryChanges.between(second, imported(second, sources, {"f/a": new, "f/b": other})[0])


@pytest.mark.parametrize(
    ("ours", "theirs", "side"),
    [
        ("A", "AB", "theirs"),
        ("AB", "A", "ours"),
        ("AB", "AC", "both"),
        ("AB", "ABA", "theirs"),
        ("ABA", "AB", "ours"),
        ("AC", "ABCD", "theirs"),
        ("A", "B", "both"),
        ("AB", "CB", "same"),
    ],
)
def test_the_side_whose_lineage_continues_the_others_is_newer(ours, theirs, side):
    assert newer(ours, theirs) == side


def test_a_note_written_on_both_sides_takes_its_correction_and_a_bare_heading_arrives_once():
    current = layout.parse("# Feeds\n\n- Owner is A.\n", 9)
    heading, old, fact = layout.parse("# Feeds\n\n- Owner is A.\n\n# No loads on Sundays\n", 9)
    new = old.reworded("Owner is B.")
    theirs = lineages_of([replace(old, removed_revision=0), new], ())
    merged = current
    for _ in range(2):
        ours = lineages_of(merged, ())
        merged = merge(merged, ours, [heading, new, fact], theirs, merged[-1].position, False).document
        assert [entry.text for entry in merged] == ["Feeds", "Owner is B.", "No loads on Sundays"]
        assert merged[1].note_id == current[1].note_id
