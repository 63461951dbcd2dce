"""Child processes that log to a file and never outlive their owner's ``stop``."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def wait_for(check: Callable[[], T | None], what: str, timeout: float = 180, interval: float = 0.2) -> T:
    """Poll ``check`` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}.")
        time.sleep(interval)
    return result


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


class Process:
    """
    A program in a process group of its own, so that Ctrl-C reaches only its owner, which then stops it.

    :param command: The program and its arguments.
    :param log: File that its output is appended to.
    :param env: Its whole environment. By default it is inherited.
    :param options: Further arguments of ``subprocess.Popen``.
    """

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command,
                env=env,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )
        self.pid = self._child.pid
        self._killed = False

    def check_running(self) -> None:
        if self._child.poll() is not None:
            raise self._exited()

    def finish(self) -> None:
        """Wait for a program that ends by itself, and raise if it failed."""
        try:
            if self._child.wait():
                raise self._exited()
        finally:
            self.kill()

    def stop(self, first: signal.Signals = signal.SIGTERM, patience: float = 10) -> None:
        """Ask the program to end, then kill what is left of it."""
        family = self._descendants()
        try:
            self._child.send_signal(first)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(patience)
        finally:
            self._kill(family)

    def kill(self) -> None:
        """SIGKILL the program and everything that it started."""
        self._kill(self._descendants())

    def _kill(self, family: list[psutil.Process]) -> None:
        if self._killed:  # By now its id may be another process's.
            return
        self._killed = True
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(self.pid, signal.SIGKILL)
        # Airflow's tasks and Postgres's backends leave the group.
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self._child.wait()
        # Until then they may still write to a folder that the owner is about to remove.
        wait_for(lambda: not any(map(is_alive, family)), f"{self.log.stem} to end", interval=0.02)

    def _descendants(self) -> list[psutil.Process]:
        if self._child.poll() is not None:
            return []
        try:
            return list(psutil.Process(self.pid).children(recursive=True))
        except psutil.NoSuchProcess:
            return []

    def _exited(self) -> RuntimeError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-40:])
        return RuntimeError(f"{self.log.stem} exited with status {self._child.returncode}:\n{tail}")


def kill_own_children() -> None:
    """For an owner that was interrupted, perhaps between starting a process and noting it down."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
