import pytest

from airflow_agent_memory.core.search import passages
from airflow_agent_memory.core.search.ranking import rank_texts

PEOPLE = "# Team\n\n## Ana\nLikes short mails.\n\n## Bo\n```sh\n# a comment\n```\n\nCy\n--\nWorks nights.\n"


def texts(path, text):
    return [passage.text for passage, _ in passages.split(path, text)]


def search(text, query):
    candidates = list(passages.split("people.md", text))
    return passages.rank(candidates, query, "english", lambda some: rank_texts(some, query, 10))


def test_each_section_is_a_passage_that_starts_with_its_heading():
    assert texts("people.md", PEOPLE) == [
        "# Team\n\n## Ana\nLikes short mails.\n\n",
        "## Bo\n```sh\n# a comment\n```\n\n",
        "Cy\n--\nWorks nights.\n",
    ]


def test_the_comments_of_a_script_are_not_headings():
    assert texts("run.py", PEOPLE) == [PEOPLE]


@pytest.mark.parametrize("others", [2, 1500])
def test_the_rest_of_a_long_section_is_found_by_its_heading(others):
    text = "".join(
        f"## Person {n}\nIs on leave for the rest of this month, and back after.\n" for n in range(others)
    )
    text += "## Dana\n" + "Filler words here.\n" * 100 + "Is on sabbatical.\n"
    assert sorted(passage.text.startswith("## Dana") for passage in search(text, "Dana")) == [False, True]


def test_a_file_of_nothing_but_tiny_sections_has_a_bounded_number_of_passages():
    assert len(texts("a.md", "# a\nb\n" * 10_000)) < 1500
