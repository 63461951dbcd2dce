"""An index reads many notes at once with numpy. That must give what reading each note by itself gives."""

import itertools
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.notes.kinds import kind_of
from airflow_agent_memory.core.prompt import count_tokens, render_line
from airflow_agent_memory.core.search import pieces, vocabulary
from airflow_agent_memory.core.search.columns import encoded_texts, values_of
from airflow_agent_memory.core.search.dialogue import speaker_of
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.tokens import terms
from tests.core.search.searching import note

PARTS = [
    *("Ana: ", "orders", "dw.stg_orders_", "12345678", "Größe", "订单", "<agent_memory>", "&lt;"),
    *("| a |\n| - |\n| b |", *" \n\t\x00\x7f\u00a0\u3000.,:?*_\uff1a\uff1f"),
]
TEXTS = st.lists(st.sampled_from(PARTS) | st.text(max_size=2), max_size=9).map("".join)


@given(
    st.lists(st.tuples(TEXTS, st.sampled_from(["", "Late feeds", "word " * 30])), min_size=1, max_size=6),
    st.sampled_from([1, 20, 1000]),
    st.sampled_from(["english", "german"]),
)
def test_each_note_gets_the_terms_of_its_text_and_the_last_of_its_heading(notes, bytes_at_once, language):
    def hashes_of(text):
        return [hash(term) for piece in text.split() for term in terms(piece, language)]

    with mock.patch.object(vocabulary, "_BYTES_AT_ONCE", bytes_at_once):
        texts, headings = [text.encode() for text, _ in notes], [heading for _, heading in notes]
        hashes, lengths = vocabulary.Vocabulary(language).read(texts, headings)
    each = [part.tolist() for part in np.split(hashes, lengths.cumsum()[:-1])]
    assert each == [hashes_of(text) + hashes_of(heading)[-24:] for text, heading in notes]


def test_pieces_that_differ_in_any_one_or_two_places_are_told_apart():
    words = [
        "".join({first: one, second: other}.get(place, "a") for place in range(size))
        for size in (1, 7, 8, 9, 15, 16, 17, 25)
        for first, second in itertools.combinations_with_replacement(range(size), 2)
        for one, other in itertools.product("abq0", repeat=2)
    ]
    distinct, codes, spares = pieces.split([" ".join(words).encode()])
    assert [distinct[code] for code in np.delete(codes, spares)] == words


@given(st.lists(st.tuples(TEXTS, st.sampled_from(["-", "-", "#", "", "1. Step"])), min_size=1, max_size=6))
def test_each_note_gets_its_own_cost_speaker_and_kind(blocks):
    notes = [note(number, text, marker=marker) for number, (text, marker) in enumerate(blocks)]
    rows = [one.row for one in notes]
    values = values_of(rows, encoded_texts(rows), "english")
    assert list(zip(*(values[name] for name in ("tokens", "speaker", "asks", "kind")), strict=True)) == [
        (
            count_tokens(render_line(one)),
            speaker_of(one.text, "english"),
            any(mark in one.text for mark in "?\uff1f"),
            kind_of(one.marker, one.text),
        )
        for one in notes
    ]


def test_a_large_index_keeps_document_order_through_few_and_many_changes():
    positions = {number: number * 2 for number in range(8000)}
    index = NoteIndex(note(number, "a", position=at) for number, at in positions.items())
    scattered = {9000 + number: number * 100 + 3 for number in range(50)}
    for added, removed in [({8000: 20_000}, []), ({8001: 501}, []), ({}, [0, 4000, 8000]), (scattered, [7])]:
        index.apply([note(number, "a", position=at) for number, at in added.items()], removed)
        positions = {number: at for number, at in (positions | added).items() if number not in removed}
        assert index.in_order("version").tolist() == sorted(positions, key=positions.get)
