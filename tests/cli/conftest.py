import json

import pytest


@pytest.fixture
def cli(database, capsys):
    """Runs ``airflow agent-memory ...`` through Airflow's parser. With the JSON output, returns its rows."""
    from airflow.cli import cli_parser

    def run(*arguments, output="json"):
        capsys.readouterr()
        args = cli_parser.get_parser().parse_args(["agent-memory", *map(str, arguments), "-o", output])
        args.func(args)
        printed = capsys.readouterr().out
        return json.loads(printed) if output == "json" else printed

    return run
