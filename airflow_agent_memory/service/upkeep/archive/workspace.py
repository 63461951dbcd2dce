"""Export and import of agents, with their files, history, proposals and the reads of runs."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from airflow_agent_memory import settings
from airflow_agent_memory.core import admission
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import Conflict, InvalidInput, LimitExceeded
from airflow_agent_memory.core.importing.lineages import newer
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import check_key
from airflow_agent_memory.core.workspace.paths import check_agent_name, check_path
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.upkeep.archive import file_versions
from airflow_agent_memory.service.upkeep.archive.context import Checking, Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import (
    AgentKeyRecord,
    AgentRecord,
    ExportedAuthor,
    ExportedFileProposal,
    ExportedFileRead,
    ProposalWithPayload,
    Record,
)
from airflow_agent_memory.service.workspace import contents
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import agents, archive, database, file_proposals, file_records, files
from airflow_agent_memory.store.agents import Agent
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import FileProposal
from airflow_agent_memory.store.file_records import FileRead
from airflow_agent_memory.store.files import FileVersion

_NOT_KEPT = -1
_VERSIONS_AT_ONCE = 25
_BYTES_AT_ONCE = 2 * 1024 * 1024
_READS_AT_ONCE = 100


def export(out: Exporting) -> Iterator[Record]:
    connection = out.connection
    for agent in agents.all_agents(connection) if out.options.has_agents else ():
        proposals = [
            ProposalWithPayload(
                proposal=ExportedFileProposal.of(proposal),
                payload=file_proposals.payload(connection, agent, proposal),
            )
            for proposal in file_proposals.of_agent(connection, agent)
        ]
        out.counts[_counted_as(agent.key)] += 1
        out.counts.update(files=agent.file_count, proposals=len(proposals))
        reads = file_records.reads_of_agent(connection, agent)
        kind = AgentRecord if agent.key is None else AgentKeyRecord
        yield kind(
            name=agent.name,
            key=agent.key,
            admitted_dags=agent.admitted_dags,
            created_at=agent.created_at,
            author=ExportedAuthor.of(agent.author),
            versions=file_versions.export(connection, agent),
            proposals=proposals,
            reads=[(ti_id, ExportedFileRead.of(read)) for ti_id, read in reads],
        )


def check(record: AgentRecord, checking: Checking) -> None:
    check_agent_name(record.name)
    checking.history("An agent's name", record.name)
    for pattern in record.admitted_dags or ():
        admission.check_pattern(pattern)
    if record.key is not None:
        check_key(record.key)
        checking.history("An agent's key", record.key)
    for path in {*(one.version.path for one in record.versions), *(read.path for _, read in record.reads)}:
        check_path(path)
        contents.require_own(path, record.key)
    for version in (one.version for one in record.versions):
        checking.history(f"A version of {version.path}", version.reason, version.summary)
    size = 0
    for version, data, is_current in file_versions.verified(record.versions):
        if is_current:
            size += len(data)
            with checking.in_use():
                contents.check(version.path, data)
        elif not checking.is_trusted:
            contents.check(version.path, data)
    with checking.in_use():
        if size > settings.max_agent_bytes():
            raise LimitExceeded(
                f"The files of {agents.describe(record.name, record.key)} have {size:,} bytes, "
                f"past the limit of {settings.max_agent_bytes():,}. Raise {settings.max_agent_bytes}."
            )
    for proposed in record.proposals:
        proposal = proposed.proposal
        if not re.fullmatch(NOTE_ID_PATTERN, proposal.id):
            raise InvalidInput("A proposal's id is damaged. Export it again.")
        contents.check(
            proposal.path,
            proposed.payload if proposal.action == "write" and not checking.is_trusted else None,
        )
        has_arguments = proposal.action in ("edit", "sql") and proposed.payload
        arguments = _arguments(proposed.payload) if has_arguments else []
        checking.history(
            f"Proposal {proposal.id}", proposal.text, proposal.old_text, *arguments, proposal.reason
        )


def restore(records: Iterator[AgentRecord], into: Importing) -> None:
    for record in records:
        if record.key is not None and record.name not in into.agents:
            raise InvalidInput("A key names an agent that the export lacks. Export it again.")
        into.agents.add(agents.row_name(record.name, record.key))
        with database.reading() as connection:
            is_new = agents.get(connection, record.name, record.key) is None
        if is_new and (into.options.dry_run or _restore_history(record, into)):
            last = {one.version.path: one.version.digest for one in record.versions}
            into.counts[_counted_as(record.key)] += 1
            into.counts.update(files=sum(map(bool, last.values())))
        else:
            _merge(record, into)
            into.counts[f"{_counted_as(record.key)}_merged_without_history"] += 1
        for proposed in record.proposals:
            _add_proposal(record, proposed, into)
        if not into.options.dry_run:
            _add_reads(record, into)


def drop_staged(into: Importing) -> None:
    with database.reading() as connection:
        names = archive.staging_agents(connection)
    for name in names:
        _drop(name, into)


def locked(connection: Connection, name: str, key: str | None) -> Agent:
    return _still_there(connection, agents.get(connection, name, key), name)


def _counted_as(key: str | None) -> str:
    return "agents" if key is None else "agent_keys"


def _still_there(connection: Connection, agent: Agent | None, name: str) -> Agent:
    if found := agent and agents.lock(connection, agent.id):
        return found
    raise Conflict(f"Another import, a deletion or `clean` interrupted the import of agent {name!r}.")


def _drop(name: str, into: Importing) -> None:
    with into.transactions.writing() as connection:
        if agent := agents.get(connection, name):
            agents.delete(connection, agent)


def _restore_history(record: AgentRecord, into: Importing) -> bool:
    """The agent appears whole or not at all. Returns False if someone created it first."""
    name = archive.staging_agent(agents.row_name(record.name, record.key))
    _drop(name, into)
    with into.transactions.writing() as connection:
        staged, _ = agents.add_if_absent(connection, name, record.author.to(Author), record.created_at)
    replayed = file_versions.replay(record.versions)
    upcoming = next(replayed, None)
    while upcoming:
        with into.transactions.writing() as connection:
            _still_there(connection, staged, record.name)
            count = size = 0
            while upcoming and count < _VERSIONS_AT_ONCE and size < _BYTES_AT_ONCE:
                exported, data, unchanged = upcoming
                version = replace(exported.to(FileVersion), previous=_NOT_KEPT if exported.previous else 0)
                files.add(connection, staged, version, data, unchanged)
                count, size = count + 1, size + len(data) - unchanged
                upcoming = next(replayed, None)
            excess = (
                _still_there(connection, staged, record.name).history_size
                - settings.max_agent_history_bytes()
            )
            if excess > 0:
                files.shrink_history(connection, staged, excess)
    with into.transactions.writing() as connection:
        _still_there(connection, staged, record.name)
        if record.key is not None:
            locked(connection, record.name, None)  # A key must not outlive its agent.
        # Taking the name first makes a task that wants it at this moment wait.
        placeholder, is_free = agents.add_if_absent(
            connection, record.name, into.caller.author, clock.now(), record.key
        )
        if is_free:
            agents.delete(connection, placeholder)
            agents.rename(connection, staged, record.name, record.key)
            agents.admit(connection, staged, record.admitted_dags if record.key is None else [])
            return True
    _drop(name, into)
    return False


def _merge(record: AgentRecord, into: Importing) -> None:
    """Histories cannot be joined, so each file that only the export changed gets one new version."""
    ours: defaultdict[str, list[str | None]] = defaultdict(list)
    theirs: defaultdict[str, list[str | None]] = defaultdict(list)
    with database.reading() as connection:
        if agent := agents.get(connection, record.name, record.key):
            for stored in reversed(files.history(connection, agent)):
                ours[stored.path].append(stored.digest)
    for patched in record.versions:
        theirs[patched.version.path].append(patched.version.digest)
    last = {one.version.path: one for one in file_versions.replay(record.versions)}
    for path, (version, data, _) in last.items():
        here, what = (
            ours[path][-1] if ours[path] else None,
            f"{path} of {agents.describe(record.name, record.key)}",
        )
        if here == version.digest:
            continue
        side = newer(ours[path], theirs[path]) if here else "theirs"
        if side == "ours" and not into.options.overwrite:
            into.differs("kept", what, "edited here")
        elif side == "both" and not into.options.overwrite:
            into.differs("conflict", what, "edited here, and different in the export")
        else:
            content = FileContent(path, bytes(data), version.digest, version.is_text, version.summary)
            try:
                if not into.options.dry_run:
                    _replace(record, here, content, into)
                into.counts[
                    "files" if not here else "files_updated" if version.digest else "files_removed"
                ] += 1
            except (Conflict, LimitExceeded) as error:
                into.differs("conflict", what, str(error).removesuffix("."))


def _replace(record: AgentRecord, expected: str | None, content: FileContent, into: Importing) -> None:
    with into.transactions.writing() as connection:
        agent = locked(connection, record.name, record.key)
        old = files.current(connection, agent, content.path)
        if (old and old.digest) != expected:
            raise Conflict("edited here during the import")
        contents.commit(connection, into.caller, agent, content, "import")


def _add_proposal(record: AgentRecord, proposed: ProposalWithPayload, into: Importing) -> None:
    proposal, dry_run = proposed.proposal.to(FileProposal), into.options.dry_run
    with database.reading() if dry_run else into.transactions.writing() as connection:
        agent = None if dry_run else locked(connection, record.name, record.key)
        if not file_proposals.get(connection, proposal.id):
            into.counts["proposals"] += 1
            if agent:
                file_proposals.add(connection, agent, proposal, proposed.payload)


def _add_reads(record: AgentRecord, into: Importing) -> None:
    with database.reading() as connection:
        if not (record.reads and (agent := agents.get(connection, record.name, record.key))):
            return
        here = {(one.path, one.digest, one.created_at): one.id for one in files.history(connection, agent)}
        known = {
            (ti_id, one.path, one.kind, one.at)
            for ti_id, one in file_records.reads_of_agent(connection, agent)
        }
    versions = (patched.version for patched in record.versions)
    ids = {one.id: here.get((one.path, one.digest, one.created_at), 0) for one in versions}
    missing = (
        (ti_id, replace(read.to(FileRead), version=ids.get(read.version, 0)))
        for ti_id, read in record.reads
        if (ti_id, read.path, read.kind, read.at) not in known
    )
    for batch in database.batches(missing, _READS_AT_ONCE):
        with into.transactions.writing() as connection:
            _still_there(connection, agent, record.name)
            with_record = archive.known_tries(connection, [ti_id for ti_id, _ in batch])
            for ti_id, read in batch:
                if ti_id in with_record:
                    file_records.add_reads(connection, agent, ti_id, [read])


def _arguments(payload: bytes) -> list[str]:
    try:
        values = json.loads(payload).values()
    except (ValueError, AttributeError):
        raise InvalidInput("A proposal's arguments are damaged. Export it again.") from None
    return [str(one) for value in values for one in (value if isinstance(value, list) else [value])]
