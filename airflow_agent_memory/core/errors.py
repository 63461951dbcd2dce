"""The package's exceptions, each with the error code and HTTP status that the API returns for it."""

from __future__ import annotations

from typing import ClassVar


class AgentMemoryError(Exception):
    """A memory call was refused or could not be made. The message names the cause and the way out."""

    code: ClassVar[str] = "internal_error"
    status: ClassVar[int] = 500


class InvalidInput(AgentMemoryError, ValueError):
    code = "bad_request"
    status = 400


class SecretRefused(InvalidInput):
    code = "secret"


class NotAuthenticated(AgentMemoryError):
    code = "unauthorized"
    status = 401


class Forbidden(AgentMemoryError):
    code = "forbidden"
    status = 403


class NotFound(AgentMemoryError):
    code = "not_found"
    status = 404


class Conflict(AgentMemoryError):
    code = "conflict"
    status = 409


class PreconditionFailed(AgentMemoryError):
    code = "precondition_failed"
    status = 412


class LimitExceeded(AgentMemoryError):
    code = "limit_exceeded"
    status = 413


class Unavailable(AgentMemoryError):
    """Memory cannot be reached now; the same call may work later."""

    code = "unavailable"
    status = 503


class NotConfigured(Unavailable):
    """Memory cannot be reached until someone changes the set-up, so a retry cannot help."""

    code = "not_configured"


_KINDS: list[type[AgentMemoryError]] = [*AgentMemoryError.__subclasses__(), SecretRefused, NotConfigured]
_BY_CODE = {kind.code: kind for kind in _KINDS}


def error_from_code(code: str, message: str) -> AgentMemoryError:
    """Rebuild on the client the error that the server answered with."""
    return _BY_CODE.get(code, AgentMemoryError)(message)
