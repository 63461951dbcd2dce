from collections import Counter

from airflow_agent_memory.core.notes import markdown
from benchmarks.recall import sets, systems


def test_the_operations_set_names_only_notes_that_it_has():
    memory = sets.operations()
    notes = {block.text for block in markdown.split(memory.document) if block.is_note}
    assert {text for question in memory.questions for text in question.evidence} <= notes


def test_search_beats_plain_bm25_on_each_kind_of_operations_query(database):
    memory = sets.operations()

    def totals(search):
        total = Counter()
        for question in memory.questions:
            score = question.reciprocal_rank if question.evidence else question.recall
            total[question.kind] += score(search(question.text))
        return total

    ours, baseline = totals(systems.saved_whole(memory)), totals(systems.plain_bm25(memory))
    assert [kind for kind in baseline if ours[kind] <= baseline[kind]] == []
