"""A client that acts as the user of an ``agent_memory`` connection."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import httpx

from airflow_agent_memory.core.errors import NotAuthenticated, NotConfigured, Unavailable
from airflow_agent_memory.hooks.client import MemoryClient, base_url

if TYPE_CHECKING:
    from airflow.sdk import Connection


def client_for(connection: Connection) -> MemoryClient:
    source = f"the host of connection {connection.conn_id!r}"
    host = connection.host or ""
    if "://" not in host:
        host = f"{connection.schema if connection.schema in ('http', 'https') else 'https'}://{host}"
    url = base_url(host, source)
    if connection.port:
        url = str(httpx.URL(url).copy_with(port=connection.port))
    if not connection.password:
        raise NotConfigured(
            f"Connection {connection.conn_id!r} has no password. Give it an Airflow user's login and "
            "password, or a token as its password and no login."
        )
    return MemoryClient(url, auth=_UserAuth(url, connection), url_source=source)


class _UserAuth(httpx.Auth):
    """Sends the connection's token, or logs in to get one, and logs in again when it expires."""

    requires_response_body = True

    def __init__(self, url: str, connection: Connection) -> None:
        self._token_url = f"{url}/auth/token"
        self._connection = connection
        self._token = None if connection.login else (connection.password or "").strip()

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._token is not None:
            request.headers["Authorization"] = f"Bearer {self._token}"
            response = yield request
            if response.status_code != 401 or not self._connection.login:
                return
        credentials = {"username": self._connection.login, "password": self._connection.password}
        # The extensions carry the time-out.
        login = httpx.Request("POST", self._token_url, json=credentials, extensions=request.extensions)
        self._token = self._read_token((yield login))
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request

    def _read_token(self, response: httpx.Response) -> str:
        status, name = response.status_code, self._connection.conn_id
        if status in (400, 401, 403):
            raise NotAuthenticated(f"Airflow refused the login and password of connection {name!r}.")
        if response.is_server_error or status == 429:
            raise Unavailable(f"{self._token_url} failed with HTTP {status}. Check the API server's log.")
        try:
            return str(response.json()["access_token"])
        except (ValueError, KeyError, TypeError):
            raise NotConfigured(
                f"{self._token_url} gave no token (HTTP {status}). Check the host of connection {name!r}, "
                "or give it a token as its password and no login."
            ) from None
