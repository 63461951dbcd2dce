"""Where the API server is and how to trust it, from the settings that Airflow's own client reads."""

from __future__ import annotations

import ssl
from functools import cache

import certifi
from airflow.sdk.configuration import conf

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import NotConfigured


def task_url() -> str:
    """The base URL of the API server, as a worker sees it."""
    if url := settings.api_url():
        return url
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
