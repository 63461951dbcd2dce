"""Airflow's real Keycloak auth manager, against a mock of Keycloak's token endpoint."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
from airflow.api_fastapi.app import create_auth_manager, purge_cached_app
from airflow.providers.keycloak.auth_manager.user import KeycloakAuthManagerUser
from starlette.testclient import TestClient

from dev.processes import LOOPBACK
from tests.api.memory import ETL, B, ok, put, refused
from tests.api.workspace.agent_files import save
from tests.harness.api import create_dag

# What `airflow keycloak-auth-manager create-all --teams sales` grants a team's viewer.
VIEWER = {"Dag:sales#GET", "Dag:sales#LIST", "Dag#LIST", "Variable#LIST", "Connection#LIST", "Pool#LIST"}
GRANTS = {"viewer": VIEWER, "reader": VIEWER | {"Variable#GET"}}


class Keycloak(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        role = self.headers["Authorization"].removeprefix("Bearer ")
        self.send_response(200 if form["permission"][0] in GRANTS[role] else 403)
        self.end_headers()


@pytest.fixture
def signed_in(api, configure):
    configure("core", multi_team=True)
    create_dag("etl", team="sales")
    put(api("admin"), "- For everyone's agents.\n", B)
    ok(api("admin").put(f"{B}/agents/scout", json={"admitted_dags": []}))
    save(api("admin"), "plan.md", "The plan")

    def client(role):
        user = KeycloakAuthManagerUser(user_id=role, name=role, access_token=role, refresh_token=None)
        token = api.app.state.auth_manager.generate_api_jwt(user)
        return TestClient(api.app, headers={"Authorization": f"Bearer {token}"})

    with HTTPServer((LOOPBACK, 0), Keycloak) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://{LOOPBACK}:{server.server_port}"
        configure("keycloak_auth_manager", server_url=url, realm="airflow", client_id="airflow")
        manager = "airflow.providers.keycloak.auth_manager.keycloak_auth_manager.KeycloakAuthManager"
        configure("core", auth_manager=manager)
        api.app.state.auth_manager = create_auth_manager()
        yield client
        server.shutdown()
    purge_cached_app()


SHARED = (B, f"{B}/agents", f"{B}/agents/scout/files/plan.md")


def test_a_teams_viewer_reads_its_dags_memory_but_no_global_notes_or_agents_files(signed_in):
    ok(signed_in("viewer").get(ETL))
    for path in SHARED:
        refused(signed_in("viewer").get(path), 403)


def test_whoever_may_read_a_variable_of_no_team_reads_them_but_cannot_write(signed_in):
    assert [signed_in("reader").get(path).status_code for path in SHARED] == [200] * 3
    refused(signed_in("reader").put(B, json={"content": "- Mine.\n"}), 403)
