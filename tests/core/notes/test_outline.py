from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.notes import markdown, outline

LINES = ["# Title", "- one", "- two", "  - child", "* One", "A paragraph", "", "```", "---", "| a | b |"]
documents = st.lists(st.sampled_from(LINES)).map(lambda lines: "".join(f"{line}\n" for line in lines))


def nothing(fingerprints):
    return []


@given(documents)
def test_a_document_is_rebuilt_from_its_outline_and_its_blocks(document):
    assert outline.fill(outline.of(document), [document], nothing) == document


@given(documents)
def test_a_rebuilt_document_names_the_same_notes_even_if_their_text_is_lost(document):
    shape = outline.of(document)

    assert outline.notes_in(outline.of(outline.fill(shape, [], nothing))) == outline.notes_in(shape)


def test_a_note_is_found_in_another_document_then_in_history_and_else_stands_in():
    shape = outline.of("- kept\n- edited\n- purged\n")

    filled = outline.fill(shape, ["- new\n- kept\n"], lambda fingerprints: ["* edited\r\n"])

    kept, edited, purged = (block.text for block in markdown.split(filled))
    assert (kept, edited) == ("kept", "edited")
    assert outline.is_placeholder(purged)
    assert "purged" not in shape + filled
