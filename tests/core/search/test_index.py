import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.ranking import search
from airflow_agent_memory.core.search.selection import select
from airflow_agent_memory.core.search.vectors import Meaning, pack
from tests.core.search.searching import NOW, found, note

WORDS = st.lists(
    st.sampled_from(["disk", "full", "ana", "stg_orders", "ORA-01555", "订单", "why?"]), max_size=5
)
TEXTS = st.builds(lambda label, words: label + " ".join(words), st.sampled_from(["", "Ana: ", "Bo: "]), WORDS)
ADDED = st.lists(
    st.tuples(TEXTS, st.sampled_from(["", "Disk"]), st.integers(-5, 30), st.booleans()), max_size=8
)


def vectors_of(notes):
    return {each.version: pack([len(each.text), each.position, 3]) for each in notes if each.version % 3}


@given(st.lists(st.tuples(ADDED, st.sets(st.integers(0, 20))), max_size=8), TEXTS)
def test_an_index_that_caught_up_ranks_like_one_built_at_once(changes, query):
    index, live, count = NoteIndex(), {}, 0
    for rows, removed in changes:
        added = [
            note(count + number, text, heading=heading, position=position, pinned=pinned)
            for number, (text, heading, position, pinned) in enumerate(rows)
        ]
        count += len(added)
        index.apply(added, removed)
        index.add_vectors(vectors_of(added))
        live = {each.version: each for each in (*live.values(), *added) if each.version not in removed}

        fresh = NoteIndex(reversed(live.values()))
        fresh.add_vectors(vectors_of(live.values()))
        assert len(index) == len(live)
        for meaning in (None, Meaning(pack([1, 1, 0]), 0.8)):
            assert search([index], query, 9, NOW, meaning) == search([fresh], query, 9, NOW, meaning)
            assert select([index], query, 50, NOW, meaning) == select([fresh], query, 50, NOW, meaning)


def test_conversations_follow_each_kind_of_change():
    def rescored(index):
        scores = np.arange(1, len(index) + 1, dtype=np.float32)
        index.dialogue().rescore(scores, np.empty(0, np.int64))
        return scores.tolist()

    live = [note(n, f"{['Ana', 'Bo'][n % 2]}: is the disk full?", position=2 * n) for n in range(12)]
    index = NoteIndex(live)
    for added, removed in [
        ([note(12, "Ana: yes", position=24)], []),
        ([note(13, "At the end", position=26)], []),
        ([note(14, "In between", position=11)], []),
        ([], [0]),
    ]:
        before = rescored(index)
        index.apply(added, removed)
        live = [one for one in (*live, *added) if one.version not in removed]
        assert before != rescored(index) == rescored(NoteIndex(live))


def test_an_index_of_rows_gives_the_notes_back_whole():
    notes = [note(0, "Disk full", heading="Hosts", pinned=True, marker="1. "), note(1, "Run 1234567.")]
    index = NoteIndex.of_rows(notes[0].scope, [one.row for one in notes], "english")
    assert [search([index], query, 9, NOW) for query in ("disk", "1234567")] == [notes[:1], notes[1:]]


def test_a_large_index_finds_each_note_and_knows_its_size():
    tracemalloc.start()
    index = NoteIndex(
        note(n, f"The load of the orders table is late in region {n % 90}") for n in range(12_000)
    )
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used * 0.8 < index.nbytes < used * 1.5

    index.apply([note(12_000, "The newest")], [7])
    assert found(index, "newest") == ["The newest"]
    assert len(found(index, "7", limit=1000)) == len(range(97, 12_000, 90))


def test_removing_every_note_gives_the_memory_back():
    index = NoteIndex(note(n, f"fact {n}") for n in range(100))
    index.apply([], range(100))
    assert index.nbytes == NoteIndex().nbytes
