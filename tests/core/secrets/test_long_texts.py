import pytest

from airflow_agent_memory.core.errors import SecretRefused
from airflow_agent_memory.core.secrets import check


@pytest.mark.parametrize("before_edge", [0, 1, 10, 16, 20, 40])
def test_a_secret_is_found_once_wherever_a_long_text_is_cut(before_edge):
    lines = check._WINDOW - before_edge
    with pytest.raises(SecretRefused, match=rf"on line {lines + 1}\. Leave"):
        check.refuse_secrets("\n" * lines + "the password is Tr0ub4dor&3\n" + "More.\n" * 3000)
