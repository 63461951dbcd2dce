"""Credentials, against a real HTTP Git server on loopback that asks for a password."""

import base64
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import pytest
from airflow.models import Connection
from airflow.utils.session import create_session

from tests.sync.repositories import ETL, ORDERS, whole_database

PASSWORD = "plain" + "words/@ $x"


class GitServer(BaseHTTPRequestHandler):
    def do_GET(self):
        login = base64.b64decode(self.headers.get("Authorization", " ").split(" ")[1]).decode()
        if login not in (f"bot:{PASSWORD}", f"{PASSWORD}:"):
            return self.answer(401, [("WWW-Authenticate", 'Basic realm="git"')], b"")
        path, _, query = self.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "bot",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        output = subprocess.check_output(
            [self.server.git, "http-backend"], input=body, env=os.environ | request
        )
        head, _, body = output.partition(b"\r\n\r\n")
        return self.answer(200, [line.split(": ") for line in head.decode().split("\r\n")], body)

    def do_POST(self):
        self.do_GET()

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def address(reviewer):
    with ThreadingHTTPServer(("127.0.0.1", 0), GitServer) as server:
        server.root, server.git = str(reviewer.origin.parent), shutil.which("git")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}/origin.git"
        server.shutdown()


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """``programs(name, script)`` puts a program first on the PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return add


def add_connection(**fields):
    with create_session() as session:
        session.add(Connection(conn_id="memory_git", conn_type="git", **fields))


@pytest.mark.parametrize("source", ["connection", "url", "unescaped url", "token as user"])
def test_a_password_works_and_shows_nowhere(
    memory, reviewer, address, programs, configure, source, tmp_path, monkeypatch, caplog, capfd
):
    commands, saved = tmp_path / "commands", tmp_path / "saved"
    programs("git", f'echo "$@" >> {commands}; exec {shutil.which("git")} "$@"')
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file {saved}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_TRACE_CURL", str(saved))
    escaped = quote(PASSWORD, safe="")
    if source == "connection":
        add_connection(host=f"http://{address}", login="bot", password=PASSWORD)
        configure(git_url="", git_conn_id="memory_git")
    else:
        login = {"url": f"bot:{escaped}", "unescaped url": f"bot:{PASSWORD}", "token as user": escaped}[
            source
        ]
        configure(git_url=f"http://{login.replace('$', '%24')}@{address}")
    memory.put(ORDERS)

    hook = reviewer.hook("pre-receive", f"echo 'No pushes with {PASSWORD} today' >&2; exit 1")
    answers = [memory.sync("publish", expect=409), memory.status()]
    hook.unlink()
    answers += [memory.sync("publish"), memory.status()]

    assert reviewer.read(ETL) == ORDERS
    assert "No pushes with *** today" in answers[0]["message"]
    assert answers[-1]["url"] == f"http://{address}"
    assert "push" in commands.read_text()
    clone = [
        path for path in Path(os.environ["AIRFLOW_HOME"]).glob("agent_memory_git/**/*") if path.is_file()
    ]
    places = [answers, whole_database(), caplog.text, capfd.readouterr(), commands.read_text()]
    assert "plainwords" not in repr([*places, *(path.read_bytes() for path in clone)])
    assert not saved.exists()


@pytest.mark.parametrize("login", ["", "bot:wrong" + "words@"])
def test_a_missing_or_wrong_password_fails_without_a_prompt(memory, address, configure, login):
    configure(git_url=f"http://{login}{address}")

    message = memory.sync("pull", expect=503)["message"]

    assert "credentials" in message
    assert "wrongwords" not in message


def test_ssh_gets_the_connections_key_passphrase_and_known_hosts(
    memory, reviewer, programs, configure, tmp_path
):
    key, hosts, commands = tmp_path / "key", tmp_path / "known_hosts", tmp_path / "commands"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", PASSWORD, "-f", key], check=True)
    # In place of a server: unlock the key as ssh does, then run the command here.
    unlock = '[ "$1" = -i ] && ssh-keygen -y -f "$2" >&2 </dev/null || exit 1'
    programs("ssh", f'echo "$@" >> {commands}; {unlock}; for last; do :; done; exec sh -c "$last"')
    extra = {
        "private_key": key.read_text(),
        "private_key_passphrase": PASSWORD,
        "strict_host_key_checking": "yes",
        "known_hosts_file": str(hosts),
    }
    add_connection(host=f"git@localhost:{reviewer.origin}", extra=json.dumps(extra))
    configure(git_url="", git_conn_id="memory_git")
    memory.put(ORDERS)

    memory.sync("publish")

    assert reviewer.read(ETL) == ORDERS
    assert f"StrictHostKeyChecking=yes -o UserKnownHostsFile={hosts}" in commands.read_text()
    assert PASSWORD not in commands.read_text()
    assert not Path(commands.read_text().split()[1]).exists()
