import pytest

from airflow_agent_memory.core.scope import GLOBAL, Scope

ETL, PARTITION = Scope("etl"), Scope("etl", "eu")


@pytest.mark.parametrize(
    ("scope", "without_key", "with_wider"),
    [(GLOBAL, GLOBAL, (GLOBAL,)), (ETL, ETL, (GLOBAL, ETL)), (PARTITION, ETL, (GLOBAL, ETL, PARTITION))],
)
def test_a_scope_knows_the_scopes_that_contain_it(scope, without_key, with_wider):
    assert (scope.without_key(), scope.with_wider()) == (without_key, with_wider)
