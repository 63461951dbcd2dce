import pytest

from airflow_agent_memory.core.health.details import dropped_details, invented_details


@pytest.mark.parametrize(
    ("source", "result", "dropped"),
    [
        ("The feed arrives at 02:00.", "The feed lands at 2 am.", []),
        ("Wait 1 hour.", "Wait 60 minutes.", []),
        ("The limit is 10.", "The limit is 1000.", ["10"]),
        ("It arrives at 02:00 UTC.", "It arrives at 02:00.", ["UTC"]),
        ("Retry on ORA-00054.", "Retry on ORA-00060.", ["ORA-00054"]),
        ("Use `--force` on stg_orders.", "Use force on the table.", ["--force", "stg_orders"]),
        ("Ask Priya Nair.", "Ask Priya.", ["Nair"]),
        ("Dana owns billing.", "Billing has an owner.", ["Dana"]),
        ("Will owns billing.", "Billing has an owner.", ["Will"]),
        ("Ask the Data team.", "Ask the team.", ["Data"]),
        ("Write to ops@example.com.", "Write to ops.", ["ops@example.com"]),
        ("Never rerun it.", "Rerun it.", ["Never"]),
        ("Never rerun it.", "Do not rerun it.", []),
        ("Always keep logs for 30 days.", "Logs are retained for 30 days.", []),
    ],
)
def test_a_lost_number_code_name_or_negation_is_listed_as_it_was_spelt(source, result, dropped):
    assert dropped_details([source], result) == dropped


def test_a_detail_that_no_source_has_is_invented():
    sources = ["Acme's feed arrives at 02:00.", "The feed is late on Mondays."]
    assert invented_details(sources, "Expect Acme's feed at 2 am, and later on Mondays.") == []
    assert invented_details(sources, "The Globex feed arrives at 03:00.") == ["Globex", "03:00"]
