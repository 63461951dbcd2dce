"""A Jinja environment of our own, so that other plugins' template names cannot clash with ours."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from flask import g, request
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service.erasure.access import may_erase
from airflow_agent_memory.service.notes.history import Point
from airflow_agent_memory.service.review import proposals
from airflow_agent_memory.service.runs import undone
from airflow_agent_memory.ui import addresses, gate, markup, suggestions

_EXPIRY = re.compile(r" \(expires ([\d-]{10}T[\d:]{8}[+-][\d:]{5})\)$")


def render(template: str, **context: object) -> str:
    return _templates.get_template(f"{template}.html").render(context)


def pending_counts() -> dict[Scope, int]:
    """Counted once for a request, though several tabs of a page show it."""
    if "agent_memory_pending" not in g:
        g.agent_memory_pending = proposals.pending_counts(gate.caller())
    counts: dict[Scope, int] = g.agent_memory_pending
    return counts


def waiting_in(scope: Scope) -> int:
    """How many proposals the scope's review page lists."""
    if scope.kind == "key":
        return proposals.listed(gate.caller(), 0, within=scope).total_entries
    return pending_counts().get(scope, 0)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _size(size: int) -> str:
    for unit, factor in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if size >= factor:
            return f"{size / factor:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} B"


def _time(moment: datetime) -> Markup:
    """The page's script rewrites it in the zone that the user chose in Airflow."""
    moment = moment.astimezone(UTC)
    return Markup('<time datetime="{}">{:%Y-%m-%d %H:%M:%S} UTC</time>').format(moment.isoformat(), moment)


def _split_expiry(line: str) -> tuple[str, datetime | None]:
    """A line of a revision's diff without the expiry that ends it, which a page shows in the user's zone."""
    if found := _EXPIRY.search(line[-50:]):
        with suppress(ValueError, OverflowError):
            return line.removesuffix(found[0]), datetime.fromisoformat(found[1]).astimezone(UTC)
    return line, None


def _steps(points: Sequence[Point]) -> str:
    """An SVG path through the points, in a box of 100 by 100."""
    start, most = points[0].at, max(point.note_count for point in points) or 1
    span = (points[-1].at - start).total_seconds() or 1
    # The last count needs some width to be seen.
    corners = ((96 * (one.at - start).total_seconds() / span, 100 * one.note_count / most) for one in points)
    return "M0,100" + "".join(f"H{x:.2f}V{100 - y:.2f}" for x, y in corners) + "H100"


def here(**changes: object) -> str:
    """This page's address, with some of its query changed."""
    path = request.path.removeprefix(f"{addresses.ROUTE_BASE}/")
    return addresses.page(path, **{**request.args.to_dict(), **changes})


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    markdown=markup.markdown,
    marked_words=markup.marked_words,
    line_diff=markup.line_diff,
    counted=count,
    number="{:,}".format,
    size=_size,
    time=_time,
    steps=_steps,
    split_expiry=_split_expiry,
    readable=partial(json.dumps, indent=2, ensure_ascii=False),
)
_templates.globals.update(
    addresses=addresses,
    url=addresses.page,
    here=here,
    user=gate.caller,
    GLOBAL=GLOBAL,
    may_erase=may_erase,
    doubts_about=suggestions.unconfirmed,
    undone_revisions=undone.of_revisions,
    undone_files=undone.of_files,
    waiting_in_all=lambda: sum(pending_counts().values()) + proposals.pending_file_count(gate.caller()),
)
