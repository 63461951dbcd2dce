"""Live memory as files: each scope's document, and the identity files and skills of agents."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from airflow_agent_memory import settings
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.core.git_paths import AgentFile, Item
from airflow_agent_memory.core.notes.entry import Entry
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.workspace import paths
from airflow_agent_memory.service import agents, screening, shared
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits, documents
from airflow_agent_memory.service.workspace import contents
from airflow_agent_memory.settings import Setting
from airflow_agent_memory.store import agents as stored_agents
from airflow_agent_memory.store import entries, files, revisions, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.files import FileVersion
from airflow_agent_memory.store.scopes import ScopeState

_SKILLS = "skills/"


class EditSummary(NamedTuple):
    what: str
    text: str
    author: Author | None


def is_synced(item: Item) -> bool:
    """Whether sync covers this item. Raises ``InvalidInput`` if it would, but the name is invalid."""
    if isinstance(item, Scope):
        screening.screen(item.key or "", "The key")
        screening.screen(item.shared or "", "The shared memory's name")
        return True
    if not _is_shared(item.path):
        return False
    paths.check_agent_name(item.agent)
    paths.check_path(item.path)
    screening.screen(f"{item.agent}\n{item.path}", "The path")
    return True


def size_limit(item: Item) -> Setting[int]:
    if isinstance(item, Scope):
        return settings.max_scope_bytes
    return settings.max_identity_bytes if item.path in paths.IDENTITY_FILES else settings.max_agent_bytes


def screen(item: Item, data: bytes | None, what: str) -> None:
    """Run the checks of a write early, because a diff may show the content before it is written."""
    if isinstance(item, AgentFile):
        contents.check(item.path, data)
    elif data is not None:
        screening.screen_document(data.decode(), what)


class Live:
    """Reads and writes live memory. A stamp is a version tag that changes whenever the content does."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._locked: dict[Item, str | None] = {}

    def stamps(self) -> dict[Item, str]:
        """The stamp of every item that has content."""
        states = scopes.all_states(self._connection)
        found: dict[Item, str] = {state.scope: _stamp(state) for state in states if state.size}
        for agent in stored_agents.all_agents(self._connection, with_keys=False):
            for file in files.all_current(self._connection, agent):
                if file.digest and _is_shared(file.path):
                    found[AgentFile(agent.name, file.path)] = file.digest
        return found

    def stamp(self, item: Item) -> str | None:
        if isinstance(item, Scope):
            return _stamp(scopes.get(self._connection, item))
        file = self._file(item)
        return file.digest if file else None

    def read(self, item: Item) -> bytes | None:
        if isinstance(item, Scope):
            state = scopes.get(self._connection, item)
            return documents.content_at(self._connection, state, state.revision).encode()
        agent = stored_agents.get(self._connection, item.agent)
        file = agent and files.current(self._connection, agent, item.path)
        return contents.of_version(self._connection, agent, file).data if agent and file else None

    def has_agent(self, name: str) -> bool:
        return stored_agents.get(self._connection, name) is not None

    def lock(self, item: Item) -> bytes | None:
        """Read an item, and lock it against writes until the transaction ends."""
        if isinstance(item, Scope):
            scopes.lock(self._connection, item)
        elif agent := stored_agents.get(self._connection, item.agent):
            agents.lock(self._connection, agent)
        self._locked[item] = self.stamp(item)
        return self.read(item)

    def write(
        self,
        caller: Caller,
        item: Item,
        data: bytes | None,
        what: str,
        action: str,
        reason: str | None,
        admitted_dags: Collection[str] | None = None,
    ) -> None:
        """
        Replace a locked item, with the checks and the history of any other write.

        :param admitted_dags: For an agent that this creates. None admits every DAG.
        """
        if isinstance(item, Scope):
            parsed = documents.parse((data or b"").decode(), what)
            state = scopes.lock(self._connection, item)
            change = documents.change_to(self._connection, state, parsed)
            if change:
                shared.ensure(self._connection, caller, item)
            commits.commit(self._connection, caller, state, action, change, reason=reason)
            return
        content = contents.check(item.path, data)
        agent = agents.ensure(self._connection, caller, item.agent, admitted_dags)
        if self.stamp(item) != self._locked[item]:  # An agent that did not exist could not be locked.
            raise Unavailable(f"{what} was created during this sync. Nothing was lost; try again.")
        contents.commit(self._connection, caller, agent, content, action, reason=reason)

    def past_notes(self, item: Item, fingerprints: Collection[str]) -> list[str]:
        """The Markdown source of the notes with those fingerprints that are still in history."""
        return [entry.raw for entry in self._versions(item, fingerprints)]

    def edits(self, item: Item, added: Collection[str], removed: Collection[str]) -> list[EditSummary]:
        """Who added and removed the notes with those fingerprints. A removed note's text is left out."""
        if isinstance(item, AgentFile):
            agent = stored_agents.get(self._connection, item.agent)
            latest = files.history(self._connection, agent, item.path, 1) if agent else []
            return [
                EditSummary("wrote it" if file.digest else "deleted it", "", file.author) for file in latest
            ]
        last = {entry.fingerprint: entry for entry in self._versions(item, [*added, *removed])}
        new = sorted(
            (last[note_hash] for note_hash in added if note_hash in last), key=lambda entry: entry.position
        )
        gone = [last[note_hash] for note_hash in removed if note_hash in last]
        causes = [*(entry.origin_revision for entry in new), *(entry.removed_revision for entry in gone)]
        authors = {
            id_: revision.author for id_, revision in revisions.get_many(self._connection, causes).items()
        }
        edited = {entry.note_id for entry in new} & {entry.note_id for entry in gone}
        return [
            *(
                EditSummary(
                    "edited" if e.note_id in edited else "added", e.text, authors.get(e.origin_revision)
                )
                for e in new
            ),
            *(
                EditSummary(f"removed note {e.note_id}", "", authors.get(e.removed_revision))
                for e in gone
                if e.note_id not in edited
            ),
            *[EditSummary("removed a note", "", None)] * (len(removed) - len(gone)),
        ]

    def _file(self, item: AgentFile) -> FileVersion | None:
        agent = stored_agents.get(self._connection, item.agent)
        return files.current(self._connection, agent, item.path) if agent else None

    def _versions(self, item: Item, fingerprints: Collection[str]) -> list[Entry]:
        """The note versions with those fingerprints, oldest first."""
        if isinstance(item, AgentFile):
            return []
        found = entries.versions_saying(self._connection, scopes.get(self._connection, item), fingerprints)
        return sorted(found, key=lambda entry: entry.version)


def _is_shared(path: str) -> bool:
    return path in paths.IDENTITY_FILES or path.startswith(_SKILLS)


def _stamp(state: ScopeState) -> str:
    return f"{state.generation}-{state.revision}"
