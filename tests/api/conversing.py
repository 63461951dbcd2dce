"""Calls on the conversations of the agent ``scout``."""

from tests.api.memory import B, ok

SCOUT = f"{B}/agents/scout"


def create_agent(name="scout"):
    from airflow_agent_memory.service import agents
    from airflow_agent_memory.service.callers import Trusted

    agents.create(Trusted("tests"), name)


def said(role, content, **more):
    return {"role": role, "content": content, "created_at": "2026-03-01T02:00:00Z", **more}


def begin(client, request, session="daily", key="1", **more):
    body = {"session": session, "key": key, "messages": [said("user", request)], **more}
    return ok(client.post(f"{SCOUT}/turns", json=body))


def finish(client, begun, *messages, status="done"):
    body = {"session": begun["session"], "status": status, "messages": messages}
    return client.put(f"{SCOUT}/turns/{begun['turn']}", json=body)


def talk(client, request, answer="Noted.", session="daily", *middle, **more):
    """Record a whole turn."""
    begun = begin(client, request, session, request, **more)
    ok(finish(client, begun, said("user", request), *middle, said("assistant", answer)))
    return begun


def messages(client, session="daily", **params):
    return ok(client.get(f"{SCOUT}/sessions/{session}", params=params))["messages"]


def contents(client, session="daily", **params):
    return [message["content"] for message in messages(client, session, **params)]


def listed(client, **params):
    sessions = ok(client.get(f"{SCOUT}/sessions", params=params))["sessions"]
    return [(session["name"], session["dag_id"]) for session in sessions]


def excerpts(client, query, **more):
    matches = ok(client.post(f"{SCOUT}/sessions/search", json={"q": query, **more}))["matches"]
    return [match["excerpt"] for match in matches]
