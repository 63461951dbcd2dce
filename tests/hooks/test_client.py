"""The client against small servers on loopback that misbehave as real ones do."""

import json
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import trustme

from airflow_agent_memory import AgentMemoryError, AgentMemoryHook
from airflow_agent_memory.core import errors
from airflow_agent_memory.hooks.client import MemoryClient, task_url
from dev.processes import LOOPBACK, free_port

B = "/api/v1/settings/agent/memory"
OK = (200, {"content": "- A note\n"})
HANG_UP, STALL = "hang up", "stall"


@pytest.fixture
def serve():
    """``serve(*answers)`` gives them in turn, then repeats the last. The result has ``url`` and ``seen``."""
    ended = threading.Event()

    def start(*answers, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                server.seen.append(self)
                answer = answers[min(len(server.seen), len(answers)) - 1]
                if answer == STALL:
                    ended.wait()
                elif answer != HANG_UP:
                    self.send_response(answer[0])
                    self.end_headers()
                    self.wfile.write(
                        (answer[1] if isinstance(answer[1], str) else json.dumps(answer[1])).encode()
                    )

            do_POST = do_GET

        server = stack.enter_context(ThreadingHTTPServer((LOOPBACK, 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.url = [], f"http{'s' if tls else ''}://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start
        ended.set()


@pytest.fixture
def connect(monkeypatch):
    def hook(**fields):
        monkeypatch.setenv("AIRFLOW_CONN_MEMORY", json.dumps({"conn_type": "agent_memory", **fields}))
        return AgentMemoryHook("memory", "etl")

    return hook


def hook_at(url, dag_id="etl", key=None):
    return AgentMemoryHook(dag_id=dag_id, key=key, client=MemoryClient(url))


@pytest.mark.parametrize(
    ("dag_id", "key", "path"),
    [
        ("..", None, "/dags/%2E%2E"),
        (".", None, "/dags/%2E"),
        ("café.v2", "a/b&key=c #d%", "/dags/caf%C3%A9.v2?key=a%2Fb%26key%3Dc+%23d%25"),
    ],
)
def test_names_stay_names_under_a_base_path(serve, dag_id, key, path):
    server = serve(OK)
    hook_at(f"{server.url}/airflow/", dag_id, key).get_memory()
    assert server.seen[0].path == f"/airflow{B}{path}"


def test_a_write_is_retried_under_one_idempotency_key_and_the_next_has_another(serve):
    forgotten = (200, {"outcome": "forgotten", "id": "1", "text": "x"})
    server = serve(
        HANG_UP, (502, "Bad Gateway"), (503, {"code": "unavailable", "message": "Busy."}), forgotten
    )
    hook = hook_at(server.url)
    assert hook.forget("x").outcome == "forgotten"
    hook.forget("x")
    *tries, second_call = (request.headers["Idempotency-Key"] for request in server.seen)
    assert tries == [tries[0]] * 4
    assert second_call != tries[0]


def test_an_unreachable_server_is_named_with_the_setting_but_not_its_credentials(configure):
    configure(retry_seconds=0)
    port = free_port()
    with pytest.raises(errors.Unavailable, match=rf"at http://{LOOPBACK}:{port} .*\[agent_memory\] api_url"):
        hook_at(f"http://me:pw@{LOOPBACK}:{port}").get_memory()


def test_a_server_that_never_answers_times_out(serve, configure):
    configure(retry_seconds=0, request_timeout=1)
    with pytest.raises(errors.Unavailable, match=r"no answer within 1 s.*request_timeout"):
        hook_at(serve(STALL).url).get_memory()


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ((404, {"error": "/api/v1 has been removed"}), errors.NotConfigured, "Install airflow-agent-memory"),
        ((200, "<!doctype html>"), errors.NotConfigured, "does not serve the memory API"),
        ((302, ""), errors.NotConfigured, "redirects"),
        (
            (503, {"code": "not_configured", "message": "Run airflow db migrate."}),
            errors.NotConfigured,
            "migrate",
        ),
        ((400, {"code": "secret", "message": "A key on line 2."}), errors.SecretRefused, "line 2"),
        ((413, "Too large"), errors.LimitExceeded, "proxy"),
        ((401, "Who?"), errors.NotAuthenticated, "Authorization header"),
        ((500, "Oops"), AgentMemoryError, "API server's log"),
    ],
)
def test_what_a_retry_cannot_mend_fails_at_once_with_the_way_out(serve, answer, error, message):
    server = serve(answer)
    with pytest.raises(error, match=message):
        hook_at(server.url).get_memory()
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("api_url", "execution_url", "base_url", "expected"),
    [
        ("", "", "", "http://localhost:8080/"),
        ("", "", "/airflow", "http://localhost:8080/airflow"),
        ("", "", "https://ui.test/airflow", "https://ui.test/airflow"),
        ("", "http://api.test/airflow/execution/", "https://ui.test", "http://api.test/airflow"),
        ("http://memory.test", "http://api.test/execution/", "https://ui.test", "http://memory.test"),
    ],
)
def test_a_task_finds_the_server_as_airflow_does(configure, api_url, execution_url, base_url, expected):
    configure(api_url=api_url)
    configure("core", execution_api_server_url=execution_url)
    configure("api", base_url=base_url)
    assert task_url() == expected


def test_airflows_private_ca_and_client_certificate_are_used(serve, configure, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    worker = authority.issue_cert("worker.test")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    worker.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    worker.private_key_pem.write_to_path(tmp_path / "key.pem")
    server = serve(OK, tls=tls)

    with pytest.raises(errors.NotConfigured, match=r"CERTIFICATE_VERIFY_FAILED.*\[api\] ssl_ca_file"):
        hook_at(server.url).get_memory()
    configure("api", ssl_ca_file=tmp_path / "ca.pem", client_ssl_cert=tmp_path / "cert.pem")
    with pytest.raises(errors.NotConfigured, match="Set both"):
        hook_at(server.url)
    configure("api", client_ssl_key=tmp_path / "missing.pem")
    with pytest.raises(errors.NotConfigured, match="TLS file cannot be read"):
        hook_at(server.url)
    configure("api", client_ssl_key=tmp_path / "key.pem")
    assert hook_at(server.url).get_memory() == "- A note\n"


def test_a_login_gets_a_token_once_and_again_when_it_expires(serve, connect):
    expired = (401, {"code": "unauthorized", "message": "Expired."})
    server = serve((201, {"access_token": "one"}), OK, OK, expired, (201, {"access_token": "two"}), OK)
    hook = connect(host=f"{server.url}/airflow", login="ann", password="pw")
    for _ in range(3):
        assert hook.get_memory() == "- A note\n"
    assert server.seen[0].path == "/airflow/auth/token"
    assert json.loads(server.seen[0].body) == {"username": "ann", "password": "pw"}
    tokens = [request.headers["Authorization"] for request in server.seen]
    assert tokens == [None, *["Bearer one"] * 3, None, "Bearer two"]


def test_a_token_alone_is_sent_as_it_is_to_a_host_given_in_parts(serve, connect):
    server = serve(OK)
    connect(host=LOOPBACK, port=server.server_port, schema="http", password="a-token").get_memory()
    assert [request.headers["Authorization"] for request in server.seen] == ["Bearer a-token"]


def test_a_wrong_login_or_an_incomplete_connection_is_named(serve, connect):
    url = serve((401, {"detail": "Invalid credentials"})).url
    refused = "Airflow refused the login and password of connection 'memory'."
    assert connect(host=url, login="ann", password="no").test_connection() == (False, refused)
    with pytest.raises(errors.NotConfigured, match="'memory' has no password"):
        connect(host=url, login="ann").get_memory()
    with pytest.raises(errors.NotConfigured, match="Set the host of connection 'memory'"):
        connect(password="a-token").get_memory()


@pytest.mark.parametrize("spelling", ["plum/tree+4711", "plum%2Ftree%2B4711"])
def test_a_value_that_the_masker_knows_never_leaves_the_process(serve, spelling):
    from airflow.sdk.log import mask_secret

    mask_secret("plum/tree+4711")
    server = serve((200, {"notes": []}))
    hook = hook_at(server.url)
    for call in (hook.remember, hook.forget, lambda text: hook.remember("New", replaces=text)):
        with pytest.raises(errors.SecretRefused, match="on line 2") as refusal:
            call(f"To get in,\ntry {spelling}")
        assert "plum" not in str(refusal.value)
    hook.recall(f"Login with {spelling} failed")
    assert [json.loads(request.body)["q"] for request in server.seen] == ["Login with *** failed"]


@pytest.mark.parametrize(("asked", "least", "most"), [("7", 7, 8), ("900", 50, 60), ("Monday", 0, 1)])
def test_a_retry_waits_as_long_as_the_server_asks_but_not_past_its_deadline(monkeypatch, asked, least, most):
    busy = httpx.Response(503, headers={"Retry-After": asked}, json={"code": "unavailable", "message": "No."})
    answers, pauses = iter([busy, httpx.Response(200, json={})]), []
    monkeypatch.setattr("time.sleep", pauses.append)
    assert MemoryClient.in_process(httpx.MockTransport(lambda _: next(answers))).call("GET") == {}
    [pause] = pauses
    assert least <= pause <= most
