"""The HTTP client of the memory API: URL, TLS, timeout, retries and errors. It knows no route."""

from __future__ import annotations

import json
import logging
import random
import ssl
import time
import uuid
import weakref
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

import certifi
import httpx
from airflow.sdk.configuration import conf

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import (
    AgentMemoryError,
    LimitExceeded,
    NotAuthenticated,
    NotConfigured,
    Unavailable,
    error_from_code,
)

log = logging.getLogger(__name__)


Auth = httpx.Auth | Callable[[httpx.Request], httpx.Request]

_BASE_PATH = "/api/v1/settings/agent/memory"
_RETRY_STATUSES = (429, 502, 503, 504)
_LONGEST_PAUSE = 5.0


class MemoryClient:
    """
    Calls the memory API of one Airflow as one caller. It may be shared between threads.

    :param url: Airflow's base URL, with its path if it has one.
    :param auth: Signs each request.
    :param transport: Carries the requests in place of the network.
    :param url_source: Where a user corrects the URL, for error messages.
    """

    def __init__(
        self,
        url: str,
        *,
        auth: Auth | None = None,
        transport: httpx.BaseTransport | None = None,
        url_source: str = str(settings.api_url),
    ) -> None:
        self._url = base_url(url, url_source)
        self._url_source = url_source
        # Loading certificates takes longer than a call does, so only a URL that needs them pays for it.
        verify = tls_context() if self._url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        timeout = settings.request_timeout() or None
        self._http = httpx.Client(auth=auth, transport=transport, verify=verify, timeout=timeout)
        if transport is None:
            weakref.finalize(self, self._http.close)

    @classmethod
    def in_process(cls, transport: httpx.BaseTransport, *, auth: Auth | None = None) -> MemoryClient:
        """A client that sends its requests to ``transport`` and not over the network."""
        return cls("http://in-process.invalid", auth=auth, transport=transport)

    def call(self, method: str, *path: str, **arguments: Any) -> dict[str, Any]:
        """Like :meth:`request`, for the routes that answer with JSON."""
        response = self.request(method, *path, **arguments)
        if (answer := _json_object(response)) is None:
            raise self._not_the_memory_api(response)
        return answer

    def request(
        self,
        method: str,
        *path: str,
        params: Mapping[str, Any] | None = None,
        body: Mapping[str, Any] | bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """
        Send a request until it is answered or ``[agent_memory] retry_seconds`` have passed.

        :param path: The segments under the API's base path, unquoted.
        :param params: The query. Entries that are None are left out.
        :param body: Raw bytes, or JSON whose None entries are left out.
        :raises AgentMemoryError: The server's error, or why it could not be reached.
        """
        sent = dict(headers or {})
        if method != "GET":
            sent["Idempotency-Key"] = uuid.uuid4().hex
        if isinstance(body, Mapping):
            sent["Content-Type"] = "application/json"
            body = json.dumps(_without_none(body)).encode()
        url = route_url(self._url, *path)
        request = self._http.build_request(
            method, url, params=_without_none(params or {}), content=body, headers=sent
        )
        deadline, pause = time.monotonic() + settings.retry_seconds(), 0.1
        while True:
            asked_pause = 0.0
            try:
                response = self._send(request)
                if response.is_success:
                    return response
                asked_pause = _retry_after(response)
                raise self._refusal(response)
            except Unavailable as error:
                remaining = deadline - time.monotonic()
                if isinstance(error, NotConfigured) or remaining <= 0:
                    raise
                log.warning("%s Trying again for %.0f more seconds.", error, remaining)
            # The jitter keeps a crowd of mapped tasks from all returning to a restarted server at once.
            time.sleep(min(asked_pause + pause * random.uniform(0.5, 1), remaining))
            pause = min(pause * 2, _LONGEST_PAUSE)

    def is_down(self) -> bool:
        """Whether nothing listens, or only a proxy answers. It asks once, and does not call memory."""
        try:
            return self._http.get(f"{self._url}/execution/health").status_code in (502, 503, 504)
        except httpx.ConnectError:
            return True

    def _send(self, request: httpx.Request) -> httpx.Response:
        try:
            return self._http.send(request)
        except httpx.RequestError as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: httpx.RequestError) -> Unavailable:
        if "CERTIFICATE" in str(error) or "WRONG_VERSION_NUMBER" in str(error):
            return NotConfigured(
                f"No TLS connection to {self._url} could be made: {error}. Check [api] ssl_ca_file, "
                f"client_ssl_cert and client_ssl_key, and {self._url_source}."
            )
        if isinstance(error, httpx.TimeoutException):
            cause = f"no answer within {settings.request_timeout()} s, the {settings.request_timeout}"
        else:
            cause = str(error) or type(error).__name__
        return self._cannot_reach(cause)

    def _cannot_reach(self, cause: str) -> Unavailable:
        return Unavailable(
            f"Agent memory cannot be reached at {self._url} ({cause}). Check that the API server is "
            f"running, and that {self._url_source} names it."
        )

    def _refusal(self, response: httpx.Response) -> AgentMemoryError:
        answer, status = _json_object(response) or {}, response.status_code
        if isinstance(answer.get("code"), str) and isinstance(answer.get("message"), str):
            return error_from_code(answer["code"], answer["message"])
        if status in _RETRY_STATUSES:
            return self._cannot_reach(f"HTTP {status}")
        if status in (401, 403):
            return NotAuthenticated(
                f"Something in front of {self._url} refused the call with HTTP {status}. Let it pass the "
                f"Authorization header on, or point {self._url_source} at the API server itself."
            )
        if status == 413:
            return LimitExceeded(f"A proxy in front of {self._url} refused the request as too large.")
        if response.is_server_error:
            return AgentMemoryError(f"{self._url} failed with HTTP {status}. Check the API server's log.")
        return self._not_the_memory_api(response)

    def _not_the_memory_api(self, response: httpx.Response) -> NotConfigured:
        return NotConfigured(
            f"{self._url} does not serve the memory API (it answered HTTP {response.status_code}). Install "
            "airflow-agent-memory on the API server and restart it. If that server runs only the execution "
            f"API, or redirects, point {self._url_source} at one that serves the UI."
        )


def base_url(url: str, source: str) -> str:
    """The URL with no closing slash, and without any credentials, since errors quote it."""
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise NotConfigured(f"Set {source} to Airflow's URL, such as https://airflow.example.com.")
    return str(parsed.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")


def route_url(base: str, *path: str) -> str:
    """The URL of a route, from Airflow's base URL and the unquoted segments under the API's base path."""
    return "/".join((base + _BASE_PATH, *map(_quote_segment, path)))


def _quote_segment(name: str) -> str:
    # "." and ".." are legal DAG ids, but unescaped they are relative path segments.
    return name.replace(".", "%2E") if name in (".", "..") else quote(name, safe="")


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _retry_after(response: httpx.Response) -> float:
    """The seconds that a busy server or proxy asks for. A date in their place counts as none."""
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else 0.0


def _json_object(response: httpx.Response) -> dict[str, Any] | None:
    try:
        answer = response.json()
    except ValueError:
        return None
    return answer if isinstance(answer, dict) else None


def task_url() -> str:
    """The base URL of the API server, as a worker sees it."""
    return settings.api_url() or _execution_url()


def airflow_is_down() -> bool:
    """Whether the API server is plainly out, at the address of Airflow's own calls and at that of ours."""
    return all(MemoryClient(url).is_down() for url in dict.fromkeys((_execution_url(), task_url())))


def _execution_url() -> str:
    if url := conf.get("core", "execution_api_server_url", fallback=None) or "":
        return url.rstrip("/").removesuffix("/execution")
    url = conf.get("api", "base_url", fallback=None) or "/"
    return f"http://localhost:8080{url}" if url.startswith("/") else url


def tls_context() -> ssl.SSLContext:
    names = ("ssl_ca_file", "ssl_cert", "client_ssl_cert", "client_ssl_key")
    files = [conf.get("api", name, fallback=None) or None for name in names]
    try:
        return _tls_context(*files, conf.getboolean("api", "client_use_public_certs", fallback=True))
    except OSError as error:
        raise NotConfigured(
            f"A TLS file cannot be read: {error}. Check {', '.join(names)} in the [api] section."
        ) from None


@cache
def _tls_context(
    ca_file: str | None, server_cert: str | None, cert: str | None, key: str | None, trust_public: bool
) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca_file)
    if trust_public:
        context.load_verify_locations(certifi.where())
    if server_cert:
        context.load_verify_locations(server_cert)
    if bool(cert) != bool(key):
        raise NotConfigured("Set both [api] client_ssl_cert and [api] client_ssl_key, or neither.")
    if cert:
        context.load_cert_chain(cert, key)
    return context
