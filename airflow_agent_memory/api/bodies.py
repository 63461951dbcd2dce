"""Reading a request's body: only after the permission check, and within bounds of size, time and shape."""

from __future__ import annotations

import asyncio
import json
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from io import BytesIO
from itertools import accumulate
from typing import Any

from fastapi import Request
from starlette.types import Message

from airflow_agent_memory.core.errors import InvalidInput, LimitExceeded
from airflow_agent_memory.service import bulkhead

#: A body up to this size needs no part of the memory budget, and is parsed on the event loop.
SMALL_BYTES = 64 * 1024
MAX_DEPTH = 64
_MAX_VALUES = 100_000
# A large body holds its part of the budget while it arrives, so a stalled client must not keep that.
MAX_ARRIVAL_SECONDS = 120.0
_KEEPING_SECONDS = 5.0
_BRACKET = re.compile(rb"[][{}]")


class GuardedRequest(Request):
    """
    A request whose body cannot be read without the checks.

    :param held: Keeps a large body's part of the memory budget until the request has been answered.
    :param admit: Checks the permission. Returns the most bytes that the body may have, and the advice for
        one that has more.
    """

    def __init__(
        self, request: Request, held: AsyncExitStack, admit: Callable[[], Awaitable[tuple[int, str]]]
    ) -> None:
        super().__init__(request.scope, request.receive)
        self._held = held
        self._admit = admit
        self._content: bytes | None = None

    @property
    def is_large(self) -> bool:
        return len(self._content or b"") > SMALL_BYTES

    async def stream(self) -> AsyncGenerator[bytes, None]:
        yield await self.body()

    async def body(self) -> bytes:
        if self._content is None:
            self._content = await self._read()
        return self._content

    async def json(self) -> Any:
        body = await self.body()
        if self.is_large:
            return await bulkhead.run(bulkhead.reading("large bodies"), partial(parse_json, body))
        return parse_json(body)

    async def _read(self) -> bytes:
        most, advice = await self._admit()
        declared = declared_size(self)
        if declared > most:
            raise _too_large(most, advice)
        content, parts = BytesIO(), super().stream()

        async def read_up_to(size: int) -> bool:
            """Whether the body ended by then."""
            try:
                async with asyncio.timeout(MAX_ARRIVAL_SECONDS):
                    async for part in parts:
                        content.write(part)
                        if content.tell() > size:
                            return False
            except TimeoutError:
                raise InvalidInput(
                    f"The body did not arrive within {MAX_ARRIVAL_SECONDS:.0f} s. Try again, or send less."
                ) from None
            return True

        if declared > SMALL_BYTES or not await read_up_to(SMALL_BYTES):
            await self._held.enter_async_context(bulkhead.admitted(bulkhead.large_body(declared or most)))
            await read_up_to(most)
        if content.tell() > most:
            raise _too_large(most, advice)
        return content.getvalue()


def _too_large(most: int, advice: str) -> LimitExceeded:
    return LimitExceeded(f"The request is too large: its body may have {most:,} bytes. {advice}")


async def with_small_body_kept(request: Request) -> Request:
    """
    The same request, whose body can still be read after its client has left.

    The server buffers a body of this size anyway, but drops it with the connection. Nothing is parsed here.
    """
    if not 0 < declared_size(request) <= SMALL_BYTES:
        return request
    kept: deque[Message] = deque()
    with suppress(TimeoutError):
        async with asyncio.timeout(_KEEPING_SECONDS):
            while not kept or kept[-1].get("more_body"):
                kept.append(await request.receive())

    async def receive() -> Message:
        return kept.popleft() if kept else await request.receive()

    return Request(request.scope, receive)


def declared_size(request: Request) -> int:
    """0 for a body that is sent in chunks."""
    header = request.headers.get("Content-Length", "")
    return int(header[:18]) if header.isdecimal() else 0


def parse_json(body: bytes) -> Any:
    """Parse JSON, unless its shape would make it far larger in memory than it is as text."""
    _check_shape(body)
    return json.loads(body.decode("utf-8-sig", "surrogatepass"))


def _check_shape(body: bytes) -> None:
    if len(body) <= _MAX_VALUES and body.count(b"[") + body.count(b"{") <= MAX_DEPTH:
        return
    too_many = LimitExceeded(f"The body has more than {_MAX_VALUES:,} JSON values. Send less.")
    # Without these two escapes, every quote opens or closes a string.
    plain = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if plain.count(b'"') > 4 * _MAX_VALUES:  # Each value may be a string with a name.
        raise too_many
    outside_strings = b"".join(plain.split(b'"')[::2])
    if any(outside_strings.count(mark) > _MAX_VALUES for mark in b",[]{}"):
        raise too_many
    steps = (1 if bracket in b"[{" else -1 for bracket in _BRACKET.findall(outside_strings))
    if any(depth > MAX_DEPTH for depth in accumulate(steps)):
        raise InvalidInput(f"The body's JSON is nested more than {MAX_DEPTH} deep. Send a flatter one.")
