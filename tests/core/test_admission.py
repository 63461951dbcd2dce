import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.admission import admits, check_pattern
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.git_paths import item_at, path_of
from airflow_agent_memory.core.scope import GLOBAL, Scope

NAMES = st.from_regex(r"\w[\w.-]{0,20}", fullmatch=True)


@pytest.mark.parametrize(
    ("pattern", "admitted"),
    [("a.b", "a.b"), ("a*", "a.b axb ab"), ("a?b", "a.b axb"), ("[!a]b", "Ab"), ("*", "a.b axb ab Ab")],
)
def test_a_pattern_matches_whole_ids_in_their_case(pattern, admitted):
    check_pattern(pattern)
    assert [one for one in ("a.b", "axb", "ab", "Ab") if admits([pattern], one)] == admitted.split()


@pytest.mark.parametrize("pattern", ["", "a b", "a/*", "[a", "[]", "a\n", "^a$", "*" * 251])
def test_anything_else_is_refused(pattern):
    with pytest.raises(InvalidInput, match="not a DAG id or a glob"):
        check_pattern(pattern)


@given(NAMES)
def test_a_shared_memory_is_never_taken_for_a_dags_or_for_global_memory(name):
    for scope in (GLOBAL, Scope(name), Scope(name, name), Scope(shared=name)):
        assert Scope.from_owner(scope.owner, scope.key) == Scope.from_names(scope.names) == scope
        assert item_at(path_of(scope)) == scope
