"""Exports that give the benchmark its large memories much sooner than the API could."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Record = dict[str, Any]

_NOBODY = dict.fromkeys(("user", "dag_id", "run_id", "task_id", "map_index", "try_number", "logical_date"))


def write(path: Path, records: Iterable[Record]) -> Path:
    with path.open("w") as file:
        for record in ({"format": "airflow-agent-memory", "version": 1}, *records, {"type": "end"}):
            print(json.dumps(record), file=file)
    return path


def scope(dag_id: str, contents: Sequence[Sequence[str]], days_ago: int = 0) -> Record:
    """A scope with one revision for each of ``contents``, which rewords every note of the one before."""
    start = datetime.now(UTC) - timedelta(days=days_ago, hours=1)
    revisions: list[Record] = []
    blocks: list[Record] = []
    for revision, texts in enumerate(contents, 1):
        revisions.append(
            {
                "id": revision,
                "created_at": (start + timedelta(milliseconds=revision)).isoformat(),
                "action": "put",
                "reason": None,
                "author": _NOBODY | {"user": "admin"},
                "note_count": len(texts),
                "size": sum(len(text.encode()) + 3 for text in texts),
            }
        )
        blocks += [
            {
                "version": len(blocks) + place,
                "note_id": uuid.uuid5(uuid.NAMESPACE_OID, f"{dag_id} {place}").hex[:12],
                "is_note": True,
                "raw": f"- {text}\n",
                "text": text,
                "heading": "",
                "position": place * 2**20,
                "pinned": False,
                "expires_at": None,
                "origin_revision": revision,
                "added_revision": revision,
                "removed_revision": revision + 1 if revision < len(contents) else None,
            }
            for place, text in enumerate(texts, 1)
        ]
    names = {"type": "scope", "dag_id": dag_id, "key": None, "team": None, "kept_from": 0}
    return names | {"revisions": revisions, "blocks": blocks, "proposals": []}


def tries(of: Record, count: int) -> Iterator[Record]:
    """Tries in the DAG of that scope, each of which loaded its notes."""
    now = datetime.now(UTC).isoformat()
    notes = [(block["note_id"], block["version"]) for block in of["blocks"]]
    read = {"kind": "load", "notes": notes, "left_out": 0, "as_of": None, "created_at": now}
    task = _NOBODY | {"dag_id": of["dag_id"], "task_id": "agent", "map_index": -1, "try_number": 1}
    for number in range(count):
        names = {"type": "try", "ti_id": str(uuid.uuid4()), "author": task | {"run_id": f"old_{number}"}}
        yield names | {"created_at": now, "reads": [read]}
