"""Dumping and loading a release's data, and comparing API answers with those that it gave."""

import base64
import json
import os
import secrets
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from airflow.providers_manager import ProvidersManager
from airflow.utils.db import upgradedb
from airflow.utils.session import create_session
from alembic import command
from pydantic import ImportString, TypeAdapter

RELEASE = Path(__file__).parent / "0.1.0"
B = "/api/v1/settings/agent/memory"
GIT_URL = "/released/memory.git"
DAGS = ("etl", "billing")

#: Wording and scores, which a release may improve, and ETags, some of which are hashes of the answer.
NOT_PROMISED = frozenset({"block", "tokens", "listing", "score", "excerpt", "message", "etag"})

imported = TypeAdapter(ImportString).validate_python


def git(folder, *arguments, stdin=None):
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    result = subprocess.run(
        ["git", *arguments], cwd=folder, env=environment, input=stdin, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def read_lines(name):
    return [json.loads(line) for line in (RELEASE / name).read_bytes().splitlines()]


def our_tables(connection):
    tables = sa.MetaData()
    tables.reflect(connection, only=lambda name, _: name.startswith("agent_memory_"))
    return tables


def dump_rows(database):
    """Our rows, parents first. Nulls are left out, times are in UTC, and bytes are in base64."""
    with database.engine.connect() as connection:
        for table in our_tables(connection).sorted_tables:
            for row in connection.execute(table.select().order_by(*table.primary_key)).mappings():
                values = {name: _encode(value) for name, value in row.items() if value is not None}
                yield {"table": table.name, "row": values}


def upgrade_from(database, revision, rows):
    """Build our schema at a revision, fill it, and upgrade as ``airflow db migrate`` does."""
    [path] = [path for path in ProvidersManager().db_managers if path.startswith("airflow_agent_memory.")]
    with create_session() as session:
        config = imported(path)(session).get_alembic_config()
    with database.engine.begin() as connection:
        our_tables(connection).drop_all(connection)
    command.stamp(config, "base")
    command.upgrade(config, revision)
    with database.engine.begin() as connection:
        tables = our_tables(connection).tables
        assert {line["table"] for line in rows} == set(tables), "Every table must have rows."
        for line in rows:
            table = tables[line["table"]]
            values = {name: _decode(table.c[name], value) for name, value in line["row"].items()}
            if table.name == "agent_memory_scope":
                # The process caches search indexes by this random value, so each load needs its own.
                values["generation"] = secrets.token_hex(16)
            connection.execute(table.insert().values(values))
        if database.dialect == "postgresql":  # Only here do inserts with an id leave its sequence behind.
            for table in tables.values():
                if (column := table.autoincrement_column) is not None:
                    sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
                    connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
    upgradedb()


def _encode(value):
    if isinstance(value, datetime):
        return value.replace(tzinfo=UTC).isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _decode(column, value):
    if column.type.python_type is datetime:
        return datetime.fromisoformat(value)
    return base64.b64decode(value) if column.type.python_type is bytes else value


def ask(api, request):
    """Make a recorded request. A download's bytes are given in hex."""
    client = api("admin", username=request.get("user"))
    method = "POST" if "body" in request else "GET"
    response = client.request(
        method, B + request["path"], params=request.get("params"), json=request.get("body")
    )
    answer = {"status": response.status_code}
    if "ETag" in response.headers:
        answer["etag"] = response.headers["ETag"]
    if response.headers["Content-Type"] == "application/json":
        return answer | {"json": response.json()}
    return answer | {"hex": response.content.hex()}


def lost(old, new, ignored=NOT_PROMISED, ranked=False, where=""):
    """
    What an old answer holds and a new one does not. New fields are fine, and any order if ``ranked``.

    ``ignored`` holds the names, or pairs of name and type, of fields whose values may differ.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name not in new:
                yield f"{where}.{name} is gone"
            elif name not in ignored and (name, type(value)) not in ignored:
                yield from lost(value, new[name], ignored, ranked, f"{where}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, item in enumerate(old):
            if not ranked:
                yield from lost(item, new[index], ignored, ranked, f"{where}[{index}]")
            elif all(any(lost(item, other, ignored, ranked)) for other in new):
                yield f"{where} no longer holds {item!r}"
    elif old != new or type(old) is not type(new):
        yield f"{where} was {old!r} and is {new!r}"


def lost_answers(api, records, ignored=NOT_PROMISED):
    assert records
    return [
        f"{record['request']}: {loss}"
        for record in records
        for ranked in [record["request"]["path"].endswith(("/search", "/load"))]
        for loss in lost(record["answer"], ask(api, record["request"]), ignored, ranked)
    ]
