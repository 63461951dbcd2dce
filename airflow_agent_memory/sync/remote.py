"""The configured repository, and its credentials, which reach git only through its environment."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from airflow.models.connection import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import NotConfigured
from airflow_agent_memory.core.secrets.check import mask_secrets
from airflow_agent_memory.settings import Setting

if TYPE_CHECKING:
    from airflow.providers.git.hooks.git import GitHook

# Up to the last "@", because people paste passwords that hold "@" or "/" without escaping them.
_LOGIN = re.compile(r"(?P<scheme>[a-z+]+://)(?P<user>[^:/]*?)(?::(?P<password>.*))?@(?P<rest>[^@]*)", re.I)
_BAD_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[/.]$")
_HELPER = (
    '!f() { test "$1" != get || '
    'printf "username=%s\\npassword=%s\\n" "$AGENT_MEMORY_GIT_USER" "$AGENT_MEMORY_GIT_PASSWORD"; }; f'
)


class Remote:
    """Reads the settings, and raises ``NotConfigured`` if they do not name a usable repository."""

    def __init__(self) -> None:
        url, conn_id = settings.git_url(), settings.git_conn_id()
        if not url and not conn_id:
            raise NotConfigured(
                f"Git sync is not configured. Set {settings.git_url} to a repository, or "
                f"{settings.git_conn_id} to a Git connection that has its URL and credentials."
            )
        self.branch = _branch(settings.git_branch)
        review = _branch(settings.git_review_branch)
        self.review_branch = review if review not in ("", self.branch) else None
        self.folder = _folder()
        self._hook = _hook(conn_id, url) if conn_id else None
        self._user = self._password = ""
        #: Safe to show: it has no login.
        self.url = self._take_login((self._hook.repo_url or "") if self._hook else url)
        if not self.url:
            raise NotConfigured(f"Connection {conn_id!r} has no repository URL. Put it in its host field.")
        self._take_token()

    @property
    def target(self) -> str:
        """A hash of the URL, branch and folder, to detect that one of them changed."""
        return hashlib.sha256("\0".join((self.url, self.branch, self.folder)).encode()).hexdigest()

    @contextmanager
    def access(self) -> Iterator[tuple[dict[str, str], list[tuple[str, str]]]]:
        """The environment and the configuration under which git reaches it as ``origin``."""
        config = [("remote.origin.url", self.url)]
        if origin := re.match(r"https?://[^/]*", self.url, re.I):
            if self._hook and self._hook.github_app_id:
                with self._hook_environment():  # Entering it fetches a token.
                    self._take_token()
            if self._user or self._password:
                # An empty value disables the machine's credential helpers, which might save the password.
                config += [(f"credential.{origin[0]}.helper", helper) for helper in ("", _HELPER)]
            # GitHook is not used here, because it puts the token in the environment of the whole API server.
            yield {"AGENT_MEMORY_GIT_USER": self._user, "AGENT_MEMORY_GIT_PASSWORD": self._password}, config
        elif self._hook:
            with self._hook_environment() as environment:
                yield environment, config
        else:
            yield {}, config

    def mask(self, text: str) -> str:
        """Mask credentials in the output of git, ssh or the server."""
        passphrase = self._hook.private_key_passphrase if self._hook else None
        # With no password, the user name is the token.
        for secret in filter(None, (self._password or self._user, passphrase)):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return mask_secrets(text)

    def _take_login(self, url: str) -> str:
        if login := _LOGIN.fullmatch(url):
            is_http = login["scheme"].lower().startswith("http")
            self._user = unquote(login["user"]) if is_http else ""
            self._password = unquote(login["password"] or "")
            return login["scheme"] + ("" if is_http else f"{login['user']}@") + login["rest"]
        return str(Path(url).expanduser()) if url.startswith("~/") else url

    def _take_token(self) -> None:
        if self._hook and self._hook.auth_token:
            self._user, self._password = self._hook.user_name, self._hook.auth_token

    @contextmanager
    def _hook_environment(self) -> Iterator[dict[str, str]]:
        assert self._hook is not None
        configured = self._hook.configure_hook_env()
        try:
            configured.__enter__()
        except Exception as error:
            raise _unusable(self.mask(str(error))) from None
        try:
            yield self._hook.env
        finally:
            configured.__exit__(None, None, None)


def _hook(conn_id: str, url: str) -> GitHook:
    try:
        from airflow.providers.git.hooks.git import GitHook
    except ImportError:
        raise NotConfigured(
            f"{settings.git_conn_id} needs the Git provider. Install `airflow-agent-memory[git]`."
        ) from None

    class ServerHook(GitHook):
        @classmethod
        def get_connection(cls, conn_id: str) -> Any:
            # Hooks look up connections through the Task SDK, which the CLI cannot use.
            return Connection.get_connection_from_secrets(conn_id)

    try:
        return ServerHook(conn_id, url or None)
    except AirflowNotFoundException:
        raise NotConfigured(
            f"Connection {conn_id!r} does not exist. Add it, or correct {settings.git_conn_id}."
        ) from None
    except (ValueError, OSError) as error:
        raise _unusable(str(error)) from None


def _unusable(cause: str) -> NotConfigured:
    return NotConfigured(f"Correct the Git connection {settings.git_conn_id()!r}: {mask_secrets(cause)}")


def _branch(setting: Setting[str]) -> str:
    if _BAD_BRANCH.search(name := setting()):
        raise NotConfigured(f"Correct the setting {setting}: {name!r} is not a name for a branch.")
    return name


def _folder() -> str:
    parts = [part for part in re.split(r"[/\\]", settings.git_path()) if part not in ("", ".")]
    if any(part.lower() in ("..", ".git") for part in parts):
        raise NotConfigured(
            f"Correct the setting {settings.git_path}: it must be a folder of the repository."
        )
    return "".join(f"{part}/" for part in parts)
