"""Keep the notes of a prompt block or search in its own row, instead of one row for each note."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NOTE_ID = sa.String(12).with_variant(mysql.VARCHAR(12, collation="utf8mb4_0900_bin"), "mysql")
BYTES = sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")
MOMENT = sa.TIMESTAMP(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql")
BATCH = 500

read = sa.table("agent_memory_read", sa.column("id"), sa.column("notes", sa.LargeBinary))
read_note = sa.table("agent_memory_read_note", *map(sa.column, ("read_id", "place", "note_id", "version")))
entry = sa.table("agent_memory_entry", sa.column("version"), sa.column("note_id"))


def upgrade() -> None:
    if op.get_context().as_sql:
        _create_last_read()
        _stop_if_any_row("agent_memory_last_read (note_id) SELECT note_id FROM agent_memory_read_note")
        op.add_column(read.name, sa.Column("notes", BYTES))
    else:
        # MySQL and SQLite commit each change of the schema at once, so a killed upgrade leaves some done.
        schema = sa.inspect(op.get_bind())
        if not schema.has_table(read_note.name):
            return
        if not schema.has_table("agent_memory_last_read"):
            _create_last_read()
        if "notes" not in {column["name"] for column in schema.get_columns(read.name)}:
            op.add_column(read.name, sa.Column("notes", BYTES))
        _pack()
    op.drop_table(read_note.name)


def downgrade() -> None:
    op.create_table(
        read_note.name,
        sa.Column("read_id", ID, sa.ForeignKey("agent_memory_read.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("note_id", NOTE_ID, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Index("idx_agent_memory_read_note_note", "note_id", "read_id"),
    )
    if op.get_context().as_sql:
        _stop_if_any_row("agent_memory_read_note (read_id) SELECT id FROM agent_memory_read")
    else:
        _unpack()
    op.drop_column(read.name, "notes")
    op.drop_table("agent_memory_last_read")


def _create_last_read() -> None:
    op.create_table(
        "agent_memory_last_read",
        sa.Column("note_id", NOTE_ID, nullable=False),
        sa.Column("read_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("note_id", name="agent_memory_last_read_pkey"),
    )


def _stop_if_any_row(incomplete_rows: str) -> None:
    """A printed SQL script cannot convert the records, so it must fail before it would drop them."""
    op.execute(
        f"/* Fails if there are run records: only Airflow can convert them. */ INSERT INTO {incomplete_rows}"
    )


def _batches_of_reads() -> Iterator[Sequence[Any]]:
    query, last = sa.select(read).order_by(read.c.id).limit(BATCH), 0
    while rows := op.get_bind().execute(query.where(read.c.id > last)).all():
        yield rows
        last = rows[-1].id


def _pack() -> None:
    connection = op.get_bind()
    given = sa.select(read_note.c.read_id, read_note.c.version).order_by(*read_note.c["read_id", "place"])
    for reads in _batches_of_reads():
        rows = connection.execute(given.where(read_note.c.read_id.between(reads[0].id, reads[-1].id)))
        packed = []
        for read_id, notes in groupby(rows.all(), key=lambda row: row.read_id):
            steps = [after - before for before, after in pairwise([0, *(note.version for note in notes)])]
            text = json.dumps([steps, [], []], separators=(",", ":"))
            packed.append({"read_id": read_id, "notes": zlib.compress(text.encode())})
        if packed:
            connection.execute(read.update().where(read.c.id == sa.bindparam("read_id")), packed)
    op.execute("DELETE FROM agent_memory_last_read")
    op.execute(
        "INSERT INTO agent_memory_last_read (note_id, read_at) SELECT n.note_id, max(r.created_at) "
        "FROM agent_memory_read_note n JOIN agent_memory_read r ON r.id = n.read_id GROUP BY n.note_id"
    )


def _unpack() -> None:
    connection = op.get_bind()
    for reads in _batches_of_reads():
        rows = [
            {"read_id": row.id, "place": place, "version": version}
            for row in reads
            if row.notes
            for place, version in enumerate(accumulate(json.loads(zlib.decompress(row.notes))[0]))
        ]
        versions = list({row["version"] for row in rows})
        ids: dict[int, str] = {}
        for start in range(0, len(versions), BATCH):
            found = connection.execute(
                sa.select(entry).where(entry.c.version.in_(versions[start : start + BATCH]))
            )
            ids.update({row.version: row.note_id for row in found})
        if rows:  # A purged note has no id any more.
            connection.execute(
                read_note.insert(), [row | {"note_id": ids.get(row["version"], "")} for row in rows]
            )
