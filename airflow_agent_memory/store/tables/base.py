"""Column types that behave the same on SQLite, Postgres and MySQL, and what all tables share."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

import sqlalchemy as sa
from airflow.models.base import metadata as airflow_metadata
from airflow.utils.sqlalchemy import UtcDateTime
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.note import Evidence

metadata = sa.MetaData(
    schema=airflow_metadata.schema,
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_name)s_uq",
    },
)

# MySQL's default collations ignore case, accents or trailing spaces. This one compares bytes.
_EXACT = "utf8mb4_0900_bin"

#: SQLite generates ids only for a column declared as INTEGER, which there has 64 bits.
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(collation=_EXACT), "mysql")
BYTES = sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")


def string(length: int) -> TypeEngine[str]:
    return sa.String(length).with_variant(mysql.VARCHAR(length, collation=_EXACT), "mysql")


class Moment(UtcDateTime):
    """A time in UTC. On MySQL, Airflow's own type ends in 2038, which a note's expiry may not."""

    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return mysql.DATETIME(fsp=6) if dialect.name == "mysql" else sa.TIMESTAMP(timezone=True)


def author_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("author_user", string(500)),
        sa.Column("author_dag_id", string(250)),
        sa.Column("author_run_id", string(250)),
        sa.Column("author_task_id", string(250)),
        sa.Column("author_map_index", sa.Integer),
        sa.Column("author_try_number", sa.Integer),
        sa.Column("author_logical_date", Moment),
    ]


_AUTHOR_COLUMNS = {f"author_{field.name}": field.name for field in fields(Author)}


def author_values(author: Author) -> dict[str, Any]:
    return {column: getattr(author, name) for column, name in _AUTHOR_COLUMNS.items()}


def read_author(row: Any) -> Author:
    return Author(*(getattr(row, column) for column in _AUTHOR_COLUMNS))


def evidence_columns() -> list[sa.Column[Any]]:
    return [sa.Column("evidence_source", string(20)), sa.Column("evidence_quote", TEXT)]


def evidence_values(evidence: Evidence | None) -> dict[str, Any]:
    return {"evidence_source": evidence and evidence.source, "evidence_quote": evidence and evidence.quote}


def read_evidence(row: Any) -> Evidence | None:
    return None if row.evidence_quote is None else Evidence(row.evidence_source, row.evidence_quote)
