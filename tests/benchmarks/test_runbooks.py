from benchmarks.runbooks import introductions, judge, leaves, without_added_paths

DOCUMENT = "# Rules\n\nNever do these:\n\n- Truncate\n- Drop\n\nThen run:\n\n```\nvacuum\n```\n"


def block(*notes):
    return "\n### Rules\n" + "".join(f"- [00000000000a] (2026-12-20) {note}\n" for note in notes)


def test_the_judge_notices_either_half_alone():
    counts = judge(block("Truncate", "Then run:"), introductions(DOCUMENT))
    assert +counts == {"parts": 1, "lead-ins": 1}


def test_the_judge_counts_parts_that_follow_their_lead_in():
    counts = judge(
        block("Never do these:", "Drop", "Then run:", "```\n  vacuum\n  ```"), introductions(DOCUMENT)
    )
    assert counts == {"parts": 2, "parts with lead-in": 2, "lead-ins": 2, "lead-ins with a part": 2}


def test_a_dropped_repeat_is_noticed():
    assert leaves(DOCUMENT * 2) - leaves(DOCUMENT + DOCUMENT.replace("- Drop\n", "")) == {"Drop": 1}


def test_a_shared_title_is_not_dropped_for_having_its_files_path_added():
    stored = "# Disk (books/a.md)\n\n# Disk (full)\n\nSee (books/a.md)\n"
    assert without_added_paths(stored, ["books/a.md"]) == "# Disk\n\n# Disk (full)\n\nSee (books/a.md)\n"
