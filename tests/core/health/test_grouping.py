from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.health import grouping, vocabulary
from airflow_agent_memory.core.health.details import dropped_details
from airflow_agent_memory.core.health.grouping import find_groups
from airflow_agent_memory.core.scope import Scope
from benchmarks.health import pairs, scale
from benchmarks.health.pairs import Pair, as_notes, judge


def groups(texts, **options):
    return [(one.relation.kind, one.members) for one in find_groups(as_notes(texts), len(texts), **options)]


@pytest.mark.parametrize(
    ("label", "first", "second"),
    [
        ("neither", "Acme's feed is at 02:00", "Globex's feed is at 02:00"),
        ("neither", "Acme's feed is at 02:00", "Globex's feed is at 03:00"),
        ("neither", "Store 12 opens at 09:00.", "Store 13 opens at 10:00."),
        ("neither", "The API supports CSV.", "The API supports JSON."),
        ("neither", "Monday's run took 41 minutes.", "Tuesday's run took 55 minutes."),
        ("duplicate", "Acme's feed is at 02:00", "The Acme feed arrives at 2 am."),
        ("duplicate", "The job runs at 02:00 UTC.", "The job runs at 03:00 CET."),
        ("conflict", "Acme's feed is at 02:00", "Acme's feed is at 03:00"),
        ("conflict", "Alice owns the billing DAG.", "Bob owns the billing DAG."),
        ("conflict", "It is safe to rerun the load.", "It isn't safe to rerun the load."),
    ],
)
def test_a_pair_is_judged_alike_in_either_order(label, first, second):
    assert judge(Pair(label, first, second)) == judge(Pair(label, second, first)) == label


def test_the_rules_still_hold_on_the_pairs_that_they_were_tuned_on():
    score = pairs.score(pairs.read(pairs.TUNING))
    assert score.precision > 0.98
    assert score.recall > 0.9


def test_a_vague_note_does_not_tie_two_subjects_together():
    found = groups(["Acme's feed is at 02:00.", "Globex's feed is at 04:00.", "The feed is at 03:00."])
    assert not any({0, 1} <= set(members) for _, members in found)


def test_a_partitions_notes_need_not_repeat_its_key():
    own, wider = as_notes(["The feed arrives at 03:00.", "Acme's feed arrives at 02:00."])
    for key, count in (("acme", 1), ("globex", 0)):
        assert len(find_groups([replace(own, scope=Scope("etl", key)), wider], 1)) == count


def test_in_another_language_only_the_same_words_are_a_duplicate():
    texts = [
        "Der Export läuft um 02:00.",
        "Der Export läuft um 03:00.",
        "Zahlen prüfen.",
        "Zahlen selten prüfen.",
    ]
    assert groups(texts, language="german") == [("conflict", (0, 1))]


@pytest.mark.parametrize("corpus", scale.CORPORA.values())
def test_each_note_is_compared_with_only_a_few_others(corpus, monkeypatch):
    compare, calls = grouping.compare, []
    monkeypatch.setattr(grouping, "compare", lambda *arguments: calls.append(1) or compare(*arguments))
    groups(corpus(1000))
    assert 0 < len(calls) <= 4000


_PIECES = sorted(
    {*vocabulary.PREPOSITIONS, *vocabulary.CONDITIONS, *vocabulary.CHANGE_VERBS, *vocabulary.AUXILIARIES}
    | {
        *".,:;()-=",
        "not",
        "instead",
        "Acme's",
        "feed",
        "use",
        "2",
        "am",
        "usd",
        "May",
        "1e999",
        "²",
        "夜",
        "`",
    }
)
_TEXTS = st.lists(st.sampled_from(_PIECES), max_size=8).map(" ".join) | st.text(max_size=30)


@given(_TEXTS, _TEXTS)
def test_any_text_can_be_read_and_none_contradicts_itself(one, other):
    assert all(len(members) > 1 for _, members in groups([one, other, f"{one} {other}"]))
    assert judge(Pair("", one, one)) != "conflict"
    assert dropped_details([one], one) == []
