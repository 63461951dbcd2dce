"""Export and import of agents, with their files, history, proposals and the reads of runs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import check_dag_id
from airflow_agent_memory.core.workspace.paths import check_agent_name, check_path
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.upkeep.archive.context import Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import (
    AgentRecord,
    ExportedAuthor,
    ExportedFileProposal,
    ExportedFileRead,
    ExportedFileVersion,
    PatchedVersion,
    ProposalWithPayload,
    Record,
)
from airflow_agent_memory.service.workspace import contents
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import agents, file_proposals, file_records, files, tries
from airflow_agent_memory.store.agents import Agent
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import FileProposal
from airflow_agent_memory.store.file_records import FileRead
from airflow_agent_memory.store.files import FileVersion

_PATCH_BYTES = 16 * 1024
_NOT_KEPT = -1


def restore_agent(record: AgentRecord, into: Importing) -> None:
    check_agent_name(record.name)
    screening.screen(record.name, "An agent's name")
    for dag_id in record.admitted_dags or ():
        check_dag_id(dag_id)
    is_new = agents.get(into.connection, record.name) is None
    agent, _ = agents.add_if_absent(into.connection, record.name, record.author.to(Author), record.created_at)
    if is_new:
        agents.admit(into.connection, agent, record.admitted_dags)
        _restore_history(record, into, agent)
        into.counts["agents"] += 1
    else:
        _add_missing_files(record, into, agent)
        into.counts["agents_merged_without_history"] += 1
    into.counts["files"] += _reloaded(into.connection, agent).file_count - agent.file_count
    for proposed in record.proposals:
        _restore_proposal(into, agent, proposed)


def _contents(record: AgentRecord) -> Iterator[tuple[FileVersion, FileContent]]:
    latest: dict[str, bytes] = {}
    for exported in record.versions:
        version = exported.version.to(FileVersion)
        data = bytearray(latest.get(version.path, b""))
        for offset, patch in sorted(exported.patches.items()):
            data[offset : offset + len(patch)] = patch
        latest[version.path] = bytes(data[: version.size])
        content = contents.check(version.path, latest[version.path] if version.digest else None)
        if (content.digest, len(content.data)) != (version.digest, version.size):
            raise InvalidInput(f"The content of {version.path} is damaged. Export it again.")
        screening.screen(version.reason or "", f"A version of {version.path}")
        yield replace(version, is_text=content.is_text, summary=content.summary), content


def _restore_history(record: AgentRecord, into: Importing, agent: Agent) -> None:
    connection, ids = into.connection, {}
    for version, content in _contents(record):
        if content.digest:
            old = files.current(connection, agent, content.path)
            contents.require_room(connection, _reloaded(connection, agent), content, old)
        imported = replace(version, previous=_NOT_KEPT if version.previous else 0)
        ids[version.id] = contents.add_version(connection, agent, imported, content.data).id
    for ti_id, read in record.reads:
        check_path(read.path)
        if tries.get_with_proof(connection, ti_id):
            file_records.add_reads(
                connection, agent, ti_id, [replace(read.to(FileRead), version=ids.get(read.version, 0))]
            )


def _add_missing_files(record: AgentRecord, into: Importing, agent: Agent) -> None:
    """Histories cannot be merged, so existing files stay as they are."""
    for path, content in {content.path: content for _, content in _contents(record)}.items():
        if not files.current(into.connection, agent, path):
            contents.commit(into.connection, into.caller, agent, content, "import")


def export(out: Exporting) -> Iterator[Record]:
    connection = out.connection
    for agent in agents.all_agents(connection):
        proposals = [
            ProposalWithPayload(
                proposal=ExportedFileProposal.of(proposal),
                payload=file_proposals.payload(connection, agent, proposal),
            )
            for proposal in file_proposals.of_agent(connection, agent)
        ]
        out.counts.update(agents=1, files=agent.file_count, proposals=len(proposals))
        reads = file_records.reads_of_agent(connection, agent)
        yield AgentRecord(
            name=agent.name,
            admitted_dags=agent.admitted_dags,
            created_at=agent.created_at,
            author=ExportedAuthor.of(agent.author),
            versions=list(_versions(connection, agent)),
            proposals=proposals,
            reads=[(ti_id, ExportedFileRead.of(read)) for ti_id, read in reads],
        )


def _versions(connection: Connection, agent: Agent) -> Iterator[PatchedVersion]:
    latest: dict[str, bytes] = {}
    for version in reversed(files.history(connection, agent)):
        old, new = latest.get(version.path, b""), contents.of_version(connection, agent, version).data
        spans = (slice(offset, offset + _PATCH_BYTES) for offset in range(0, len(new), _PATCH_BYTES))
        patches = {span.start: new[span] for span in spans if new[span] != old[span]}
        yield PatchedVersion(version=ExportedFileVersion.of(version), patches=patches)
        latest[version.path] = new


def _restore_proposal(into: Importing, agent: Agent, proposed: ProposalWithPayload) -> None:
    proposal = proposed.proposal.to(FileProposal)
    if not re.fullmatch(NOTE_ID_PATTERN, proposal.id):
        raise InvalidInput("A proposal's id is damaged. Export it again.")
    contents.check(proposal.path, proposed.payload if proposal.action == "write" else None)
    screening.screen(f"{proposal.text}\n\n{proposal.old_text or ''}", f"Proposal {proposal.id}")
    if proposal.action in ("edit", "sql") and proposed.payload:
        for text in _arguments(proposed.payload):
            screening.screen(text, f"Proposal {proposal.id}")
    if not file_proposals.get(into.connection, proposal.id):
        file_proposals.add(into.connection, agent, proposal, proposed.payload)
        into.counts["proposals"] += 1


def _arguments(payload: bytes) -> list[str]:
    try:
        values = json.loads(payload).values()
    except (ValueError, AttributeError):
        raise InvalidInput("A proposal's arguments are damaged. Export it again.") from None
    return [str(one) for value in values for one in (value if isinstance(value, list) else [value])]


def _reloaded(connection: Connection, agent: Agent) -> Agent:
    return agents.lock(connection, agent.id) or agent
