"""Calls on the agent ``scout``."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

B = "/api/v1/settings/agent/memory"
A = f"{B}/agents/scout"
AWS_KEY = "AKIA" + "Q7W2E9R4T6Y1U3I8"


def put(client, path, content, **options):
    return client.put(f"{A}/files/{path}", content=content, **options)


def save(client, path, content, **options):
    return put(client, path, content, **options).raise_for_status().json()


def read(client, path, **params):
    response = client.get(f"{A}/files/{path}", params=params)
    return None if response.status_code == 404 else response.raise_for_status().content


def paths(client, **params):
    return [file["path"] for file in client.get(f"{A}/files", params=params).json()["files"]]


def edit(client, path, old_text, new_text, **options):
    return client.post(
        f"{A}/edit", json={"path": path, "old_text": old_text, "new_text": new_text}, **options
    )


def sql(client, statement, *parameters, database="trends", **options):
    body = {"database": database, "sql": statement, "parameters": parameters}
    return client.post(f"{A}/sql", json=body, **options)


def rows(client, statement):
    return sql(client, statement).raise_for_status().json()["rows"]


def versions(client, **params):
    return client.get(f"{A}/history", params=params).raise_for_status().json()["versions"]


def proposals(client, **params):
    return client.get(f"{B}/proposals", params=params).raise_for_status().json()["proposals"]


def decide(client, proposal_id, decision="approve", **body):
    return client.post(f"{B}/proposals/{proposal_id}/{decision}", json=body or None)


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["message"]


def at_once(call, values):
    with ThreadPoolExecutor(len(values)) as threads:
        return list(threads.map(call, values))


def sqlite_file(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path.read_bytes()


def stored(database, query):
    with database.engine.connect() as connection:
        return connection.exec_driver_sql(query).scalar() or 0


def chunk_bytes(database):
    return stored(database, "SELECT sum(length(data)) FROM agent_memory_chunk")
