"""Run git with a timeout, without prompts, and without local hooks or settings that could alter files."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from airflow_agent_memory.core.errors import NotConfigured, Unavailable

TIMEOUT_SECONDS = 300

# Other GIT_ variables point git at another repository, or make it print credentials.
_INHERITED = ("GIT_SSL_", "GIT_SSH", "GIT_PROXY_", "GIT_HTTP_", "GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_ALLOW_")
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
_CONFIG = (
    ("core.hooksPath", os.devnull),
    ("core.ignoreCase", "false"),
    ("gc.autoDetach", "false"),
    ("i18n.commitEncoding", "UTF-8"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "60"),
)


def run(
    folder: Path,
    arguments: Sequence[str],
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    config: Sequence[tuple[str, str]] = (),
) -> subprocess.CompletedProcess[bytes]:
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_INHERITED)
    }
    variables |= {**_ENVIRONMENT, **(environment or {})}
    inherited = variables.get("GIT_CONFIG_COUNT", "")
    for number, (key, value) in enumerate(
        (*_CONFIG, *config), int(inherited) if inherited.isdecimal() else 0
    ):
        variables[f"GIT_CONFIG_KEY_{number}"], variables[f"GIT_CONFIG_VALUE_{number}"] = key, value
        variables["GIT_CONFIG_COUNT"] = str(number + 1)
    command = ["git", f"--git-dir={folder}", *arguments]
    pipe = subprocess.PIPE
    try:
        # In a new session, ssh has no terminal to prompt on, and can be killed together with git.
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables, start_new_session=True
        )
    except FileNotFoundError:
        raise NotConfigured(
            "Git sync needs the git program on this machine. Install git 2.31 or later."
        ) from None
    with process:
        try:
            output, errors = process.communicate(stdin, TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise Unavailable(
                f"`git {arguments[0]}` did not end within {TIMEOUT_SECONDS} seconds. Nothing was lost. Check "
                "that the repository can be reached, and try again."
            ) from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)
