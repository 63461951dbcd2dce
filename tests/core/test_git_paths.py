import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.git_paths import AgentFile, item_at, path_of
from airflow_agent_memory.core.scope import GLOBAL, Scope

AWKWARD = [
    ".",
    "..",
    ".git",
    "git~1",
    "MEMORY.md",
    "keys",
    "con",
    "COM1.txt",
    "é",
    "e\u0301",
    "𝒜" * 60,
    "x" * 199,
]
dag_ids = st.lists(st.sampled_from([name for name in AWKWARD if re.fullmatch(r"[\w.]+", name)]), min_size=1)
pieces = st.sampled_from([*AWKWARD, "/", "\\", "%", "%2F", " ", "~0123abcd"]) | st.text(
    st.characters(exclude_categories=["Cc", "Cs"])
)
keys = st.lists(pieces).map(lambda parts: "".join(parts)[:250]).filter(str.strip)
scopes = st.builds(Scope, dag_ids.map(lambda parts: "".join(parts)[:250]), st.none() | keys)
files = st.builds(AgentFile, st.just("scout"), keys.map(lambda name: f"skills/{name.replace('/', '_')}"))


@pytest.mark.parametrize(
    ("item", "path"),
    [
        (GLOBAL, "MEMORY.md"),
        (Scope("Daily_ETL-v1.2"), "dags/Daily_ETL-v1.2/MEMORY.md"),
        (Scope("données"), "dags/données/MEMORY.md"),
        (Scope(".."), "dags/%2E%2E/MEMORY.md"),
        (Scope("nul"), "dags/%6Eul/MEMORY.md"),
        (Scope("etl", "acme/eu 1"), "dags/etl/keys/acme%2Feu%201/MEMORY.md"),
        (Scope("etl", "é" * 130), f"dags/etl/keys/{'é' * 100}%/{'é' * 30}/MEMORY.md"),
        (AgentFile("scout", "skills/plot/.gitignore"), "agents/scout/skills/plot/%2Egitignore"),
    ],
)
def test_the_layout_stays_as_released(item, path):
    assert path_of(item) == f"memory/{path}"


def test_the_tag_stays_as_released():
    assert path_of(Scope("ETL_A"), tagged=True) == "memory/dags/ETL_A~61576210/MEMORY.md"


@given(scopes | files, st.booleans())
def test_every_name_has_a_safe_path_that_leads_back_to_it(item, tagged):
    path = path_of(item, tagged=tagged)

    assert item_at(path) == item
    for segment in path.split("/"):
        assert 0 < len(segment.encode()) <= 255
        assert not re.search(r'^\.|[. ]$|[<>:"\\|?*]|^(con|com1|git~1)(\.|$)', segment, re.IGNORECASE)
