import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.notes.markdown import split
from airflow_agent_memory.core.notes.merge import Clash, Merged, merge


def doc(outline):
    """``"#A x y"`` is a heading and two notes; ``_`` stands for a space."""
    lines = (f"# {word[1:]}" if word[0] == "#" else f"- {word}" for word in outline.split())
    return "".join(line.replace("_", " ") + "\n" for line in lines)


def notes(document):
    return [block.text for block in split(document) if block.is_note]


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        pytest.param("a b", "a b x", "a B2", "a B2 x", id="append beside an edit"),
        pytest.param("a b", "a B2", "a b x", "a B2 x", id="edit beside an append"),
        pytest.param("a b", "a b x", "a", "a x", id="append beside a deletion"),
        pytest.param("a", "a x", "a y", "a x y", id="both append"),
        pytest.param("a b", "A2 b", "a B2", "A2 B2", id="adjacent edits"),
        pytest.param("a b c", "A2 c x", "A2 c x y", "A2 c x y", id="the same changes"),
        pytest.param("a b", "a x", "a y x", "a y x", id="the same edit beside an addition"),
        pytest.param("a b c", "b c a", "b c a x", "b c a x", id="the same move"),
        pytest.param("a b c d", "b c d a", "b c a d", "b c d a", id="different moves"),
        pytest.param("a b c", "A2 b c", "b c a", "b c A2", id="move and edit"),
        pytest.param("a b c", "b c a", "b c", "b c", id="move and deletion"),
        pytest.param("x a x", "a x", "x a", "a", id="each deletes one copy"),
        pytest.param("#A a", "#A a #B y", "#A a x", "#A a x #B y", id="append beside a new section"),
        pytest.param("#A a", "#Z a", "#A a x", "#Z a x", id="append under a renamed heading"),
        pytest.param("#A a #B b", "#A a", "#A a #B b x", "#A a #B x", id="append to a deleted section"),
        pytest.param(
            "#A a #B b c", "#B b c #A a", "#A a x #B b c", "#B b c #A a x", id="append to a moved section"
        ),
        pytest.param(
            "#A a #B b c", "#A a x #B b c", "#B b c #A a", "#B b c #A a x", id="move an appended section"
        ),
        pytest.param(
            "#A a #B b c", "#A a s #B b c", "#B b c #A a s y", "#B b c #A a s y", id="both add to a moved one"
        ),
        pytest.param("a", "a x", "x", "x", id="a note added by both does not revive the one it replaced"),
        pytest.param("", "#A a s #B b", "#A s x #B y", "#A a s x #B b y", id="no base"),
        pytest.param(
            "limit_is_10 owner_is_A",
            "owner_is_B",
            "owner_is_A",
            "owner_is_B",
            id="an edit is told from the deletion beside it",
        ),
        pytest.param(
            "a the_feed_is_late",
            "a retry_loads_twice",
            "a",
            "a retry_loads_twice",
            id="forgetting the last note and adding another is no edit",
        ),
    ],
)
def test_independent_changes_merge_without_a_clash(base, ours, theirs, expected):
    assert merge(doc(base), doc(ours), doc(theirs)) == Merged(doc(expected), ())


@pytest.mark.parametrize(("ours", "theirs"), [("x", "y"), ("x", ""), ("", "y")])
def test_a_clash_shows_both_sides_and_keeps_the_preferred_one(ours, theirs):
    sides = doc("a b c"), doc(f"a {ours} c new"), doc(f"a {theirs} c")
    clashes = (Clash("b", ours, theirs),)
    assert merge(*sides) == Merged(doc(f"a {ours} c new"), clashes)
    assert merge(*sides, prefer="theirs") == Merged(doc(f"a {theirs} c new"), clashes)


def test_two_rewrites_of_the_last_note_clash_even_with_no_word_in_common():
    merged = merge(doc("a deploy_on_Fridays"), doc("a never_before_weekends"), doc("a ship_every_Tuesday"))
    assert merged.clashes == (Clash("deploy on Fridays", "never before weekends", "ship every Tuesday"),)


def test_choosing_their_edit_keeps_the_unrelated_note_that_took_its_place():
    merged = merge(doc("the_limit_is_10"), doc("retry_loads_twice"), doc("the_limit_is_20"), prefer="theirs")
    assert merged.clashes == (Clash("the limit is 10", "", "the limit is 20"),)
    assert sorted(notes(merged.document)) == ["retry loads twice", "the limit is 20"]


@pytest.mark.parametrize(
    "resaved", ["\ufeff# A\r\n\r\n- a\r\n", "# A\r\r- a\r", "# A\n\n- a", "# A\n\n- a\n\n\n"]
)
def test_saving_a_file_differently_is_no_change(resaved):
    base, edited = "# A\n\n- a\n", "# A\n\n- b\n"
    assert merge(base, base, resaved) == Merged(base, ())
    assert merge(base, edited, resaved) == Merged(edited, ())
    assert merge(base, resaved, edited) == Merged(edited, ())


def test_the_result_has_our_line_endings_and_both_sides_layout():
    merged = merge("- a\n- b\n", "\ufeff- a\r\n- b\r\n- x\r\n", "* a\n- b\n\n# New\n\nText\n")
    assert merged.document == "\ufeff* a\r\n- b\r\n- x\r\n\r\n# New\r\n\r\nText\r\n"


def test_front_matter_stays_first_and_single():
    ours, theirs = "---\nowner: a\n---\n", "---\nowner: b\n---\n"
    assert merge("- a\n", "- x\n- a\n", theirs + "- a\n").document == theirs + "- x\n- a\n"
    assert merge("", ours, theirs) == Merged(ours, (Clash("", ours.strip(), theirs.strip()),))


def test_two_rewrites_of_a_long_document_pair_note_by_note():
    def version(ending, numbers):
        return "".join(f"- table t{number} is {ending}\n" for number in numbers)

    merged = merge(version("old", range(500)), version("ours", range(1, 500)), version("new", range(500)))
    assert merged.clashes[0] == Clash("table t0 is old", "", "table t0 is new")
    assert merged.clashes[-1] == Clash("table t499 is old", "table t499 is ours", "table t499 is new")


@given(st.lists(st.tuples(*[st.sampled_from(["keep", "keep", "edit", "delete", "insert"])] * 2), max_size=10))
def test_the_merge_agrees_with_a_model_that_knows_what_each_side_did(script):
    base, sides, expected, clashes = [], {"ours": [], "theirs": []}, [], []
    for number, actions in enumerate(script):
        was = f"n{number} fact{number} about{number}"
        now = {}
        for (name, side), action in zip(sides.items(), actions, strict=True):
            now[name] = {"edit": f"{was} {name}", "delete": ""}.get(action, was)
            side.append(now[name])
        expected.append(now["theirs"] if now["ours"] == was else now["ours"])
        if len({was, *now.values()}) == 3:
            clashes.append(Clash(was, now["ours"], now["theirs"]))
        # A line that nobody touches, or a deletion next to an insertion would be an edit.
        for texts in (base, *sides.values(), expected):
            texts += [was] * (texts is base) + [f"before{number}"]
        for (name, side), action in zip(sides.items(), actions, strict=True):
            if action == "insert":
                side.append(f"{name}{number}")
                expected.append(f"{name}{number}")
        for texts in (base, *sides.values(), expected):
            texts.append(f"after{number}")

    merged = merge(*("".join(f"- {text}\n" for text in texts if text) for texts in (base, *sides.values())))
    assert notes(merged.document) == list(filter(None, expected))
    assert list(merged.clashes) == clashes


BLOCKS = [
    *["- a\n", "- b\n", "* c\n  - child\n", "  - d\n", "- limit is 10\n", "- limit is 20\n", "Text\n\n"],
    *["- the feed is late\n", "```\ncode\n```\n", "# A\n", "# B\n\n", "## C\n", "***\n", "<!-- hidden -->\n"],
]
documents = st.lists(st.sampled_from(BLOCKS), max_size=8).map("".join)


@given(documents, documents)
def test_a_change_on_one_side_or_the_same_on_both_is_taken_as_it_is(base, changed):
    for ours, theirs in [(changed, base), (base, changed), (changed, changed)]:
        merged = merge(base, ours, theirs)
        assert (merged.document.strip(), merged.clashes) == (changed.strip(), ())


@given(documents, documents, documents, st.sampled_from(["ours", "theirs"]))
def test_no_note_is_invented_doubled_or_silently_lost(base, ours, theirs, prefer):
    merged = merge(base, ours, theirs, prefer)
    was, our, their, result = notes(base), notes(ours), notes(theirs), notes(merged.document)
    shown = {text for clash in merged.clashes for text in (clash.ours, clash.theirs)}
    assert set(result) <= {*our, *their}
    for text in {*our, *their}:
        counts = was.count(text), our.count(text), their.count(text)
        if max(counts) > 1 or text in shown:
            continue
        assert result.count(text) == (counts in [(0, 0, 1), (0, 1, 0), (0, 1, 1), (1, 1, 1)])
