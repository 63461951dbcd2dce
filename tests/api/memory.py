"""Short ways to call the memory API, for the tests beside this file."""

B = "/api/v1/settings/agent/memory"
ETL = f"{B}/dags/etl"

AWS_KEY = "AKIA" + "Q7XK2M9RT4BW6ZLP"


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, status, *words):
    """Asserts the shape of an error, and that its message holds those words."""
    body = ok(response, status)
    assert set(body) == {"code", "message"}
    for word in words:
        assert word in body["message"]
    return body


def put(client, content, scope=ETL, **params):
    return ok(client.put(scope, json={"content": content}, params=params))["revision"]


def content(client, scope=ETL, **params):
    return ok(client.get(scope, params=params))["globalMemory" if scope == B else "content"]


def remember(client, text, scope=ETL, key=None, **body):
    response = client.post(f"{scope}/notes", json={"text": text, **body}, params={"key": key} if key else {})
    assert response.is_success, response.text
    return response.json()


def forget(client, note, scope=ETL, **body):
    response = client.post(f"{scope}/forget", json={"note": note, **body})
    assert response.is_success, response.text
    return response.json()


def notes(client, scope=ETL, **params):
    return ok(client.get(f"{scope}/notes", params=params))["notes"]


def texts(client, scope=ETL, **params):
    return [note["text"] for note in notes(client, scope, **params)]


def found(client, query, scope=ETL, **params):
    return [
        note["text"] for note in ok(client.get(f"{scope}/search", params={"q": query, **params}))["notes"]
    ]


def load(client, scope=ETL, key=None, **body):
    return ok(client.post(f"{scope}/load", json=body, params={"key": key} if key else {}))


def history(client, scope=ETL, **params):
    return ok(client.get(f"{scope}/history", params=params))["revisions"]


def pending(client):
    return ok(client.get(f"{B}/proposals"))["proposals"]


def stored_anywhere(database, text):
    """The tables, Airflow's included, in which some value holds the text."""
    import sqlalchemy as sa

    with database.engine.connect() as connection:
        quote = connection.dialect.identifier_preparer.quote
        return [
            table
            for table in sa.inspect(connection).get_table_names()
            if text in repr(connection.exec_driver_sql(f"SELECT * FROM {quote(table)}").all())
        ]
