"""Three-way merge of a folder's files into a scope, against what each file gave at the last import."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from airflow_agent_memory.core.importing.edits import Difference, Edits, digest
from airflow_agent_memory.core.importing.titles import TitledFile
from airflow_agent_memory.core.notes import layout, sections
from airflow_agent_memory.core.notes.alignment import unmoved
from airflow_agent_memory.core.notes.entry import POSITION_STEP, Entry
from airflow_agent_memory.core.text import fingerprint

_ANOTHER_FILE = (
    "{} shares neither its title nor a note with the file that was imported under that name. If it is from "
    "another folder, rename the folder or import it through a link with another name. If it replaces that "
    "file, add --overwrite."
)


@dataclass(frozen=True)
class ImportedSource:
    """What one file gave at its last import. It holds no text, so purge has nothing to erase here."""

    #: The folder's name, then the path within it.
    path: str
    #: Of the file's body, to recognise it under another name.
    digest: str
    #: Each block's id, whether it is a note, and the digest of its text. The first is the title.
    blocks: tuple[tuple[str, bool, str], ...]


@dataclass
class FileImport:
    path: str
    status: Literal["new", "changed", "unchanged", "gone", "pruned", "empty", "refused"]
    title: str = ""
    #: Counts of notes.
    added: int = 0
    updated: int = 0
    removed: int = 0
    differences: list[Difference] = field(default_factory=list)
    #: Why the file was refused.
    cause: str = ""


class FolderMerge:
    """
    Collects the edits that bring a document up to date with a folder.

    :param present: the paths of all of the folder's files, also those that could not be read.
    :param overwrite: whether a file wins over changes that were made to its notes here.
    """

    def __init__(
        self,
        current: Sequence[Entry],
        sources: Sequence[ImportedSource],
        present: Collection[str],
        overwrite: bool,
    ) -> None:
        self.edits = Edits()
        self.results: list[FileImport] = []
        self._current, self._present, self._overwrite = current, present, overwrite
        self._live = {entry.note_id: entry for entry in current}
        #: By path. After a clear or a rollback nothing of a file is left, and it counts as new.
        self.sources = {
            one.path: one for one in sources if any(id_ in self._live for id_, _, _ in one.blocks)
        }

    def merge(self, folder: str, files: Mapping[str, TitledFile], prune: bool) -> None:
        self._follow_renames(folder, files)
        gone = [path for path in self.sources if path.startswith(f"{folder}/") and path not in self._present]
        titles = self._distinct_titles(files, [*files, *(gone if prune else ())])
        for path, file in files.items():
            document = file.under(titles[path])
            incoming = layout.parse(document, most_blocks=len(document)) or []
            result = FileImport(path, "unchanged" if path in self.sources else "new", titles[path])
            if self._is_another_file(path, incoming):
                result.status, result.cause = "refused", _ANOTHER_FILE.format(path)
            else:
                blocks = self._merge_file(result, incoming)
                self.sources[path] = ImportedSource(path, digest(file.body), blocks)
            self.results.append(result)
        for path in gone:
            result = FileImport(path, "pruned" if prune else "gone")
            if prune:
                self._remove(result, self.sources.pop(path).blocks)
            self.results.append(result)

    def sources_without(self, later: Sequence[Entry]) -> list[ImportedSource]:
        """The sources while those blocks are not stored yet, which must not look as if removed here."""
        missing = {entry.note_id for entry in later}
        partial = (
            replace(source, blocks=tuple(block for block in source.blocks if block[0] not in missing))
            for source in self.sources.values()
        )
        return [source for source in partial if source.blocks]

    def _is_another_file(self, path: str, incoming: Sequence[Entry]) -> bool:
        """Two folders may both be named "docs", and one's README must not replace the other's."""
        if self._overwrite or path not in self.sources:
            return False
        title, *blocks = self.sources[path].blocks
        notes = {was for _, is_note, was in blocks if is_note}
        return bool(notes) and {title[2], *notes}.isdisjoint(digest(entry.text) for entry in incoming)

    def _follow_renames(self, folder: str, files: Mapping[str, TitledFile]) -> None:
        """A new path continues an old one with the same title and body, or in this folder the same title."""
        absent = {
            (one.blocks[0][2], "" if one.path.startswith(f"{folder}/") else one.digest): one
            for one in self.sources.values()
            if one.path not in self._present
        }
        for path, file in files.items():
            for body in ("", digest(file.body)):
                if path not in self.sources and (old := absent.pop((digest(file.title), body), None)):
                    self.sources[path] = replace(self.sources.pop(old.path), path=path)

    def _distinct_titles(self, files: Mapping[str, TitledFile], rewritten: Collection[str]) -> dict[str, str]:
        """A title that another file or section has too is followed by the file's path."""
        own = {self.sources[path].blocks[0][0] for path in rewritten if path in self.sources}
        uses = Counter(sections.section_key(file.title) for file in files.values())
        others = {
            sections.section_key(entry.text)
            for entry in self._current
            if entry.note_id not in own and sections.level_of(entry) == 1
        }
        titles = {}
        for path, file in files.items():
            key = sections.section_key(file.title)
            held = self._live.get(self.sources[path].blocks[0][0]) if path in self.sources else None
            is_taken = (uses[key] > 1 or key in others) and not (held and held.text == file.title)
            titles[path] = f"{file.title} ({path})" if is_taken else file.title
        return titles

    def _merge_file(self, result: FileImport, incoming: list[Entry]) -> tuple[tuple[str, bool, str], ...]:
        """Add the edits for one file, and return the blocks to compare its next version with."""
        if result.status == "new":
            self.edits.appended += incoming
            result.added = sum(entry.is_note for entry in incoming)
            return tuple((entry.note_id, entry.is_note, digest(entry.text)) for entry in incoming)

        base = self.sources[result.path].blocks
        incoming = self._with_ids(base, incoming)
        places = {id_: at for at, (id_, _, _) in enumerate(base)}
        origins = {at: places[one.note_id] for at, one in enumerate(incoming) if one.note_id in places}
        in_place = set(unmoved(origins))
        anchor = next(id_ for id_, _, _ in base if id_ in self._live)
        blocks = []
        for at, theirs in enumerate(incoming):
            ours = self._live.get(theirs.note_id)
            was = base[origins[at]][2] if at in origins else None
            wanted, was = self._choose(result, was, ours, theirs)
            blocks.append((theirs.note_id, theirs.is_note, was))
            if wanted is None:
                continue
            self.edits.imported.add(wanted.note_id)
            if ours and at in in_place:
                self.edits.replaced[ours.note_id], anchor = wanted, ours.note_id
            else:
                self.edits.inserted.setdefault(anchor, []).append(wanted)
                self.edits.removed.add(wanted.note_id)
            if not (ours and at in in_place and wanted.raw == ours.raw):
                result.status = "changed"
        kept = set(origins.values())
        return (*blocks, *self._remove(result, [one for at, one in enumerate(base) if at not in kept]))

    def _with_ids(self, base: Sequence[tuple[str, bool, str]], incoming: list[Entry]) -> list[Entry]:
        """Give each block the id that it had at the last import. The old texts are found by their digests."""
        known = {digest(entry.text): entry for entry in incoming}
        old = []
        for at, (id_, is_note, was) in enumerate(base[1:], 1):
            ours = self._live.get(id_)
            like = ours if ours and digest(ours.text) == was else known.get(was, ours)
            raw, text, heading = (like.raw, like.text, (ours or like).heading) if like else (was, was, "")
            old.append(Entry(id_, is_note, raw, text, heading, fingerprint(text), at * POSITION_STEP))
        # A reworded heading is another section, which must not take over other people's notes.
        digests = {id_: was for id_, _, was in base}
        matched = (
            one if one.is_note or digests.get(one.note_id) == digest(one.text) else new
            for one, new in zip(layout.inherit(old, incoming[1:]), incoming[1:], strict=True)
        )
        return [replace(incoming[0], note_id=base[0][0]), *matched]

    def _choose(
        self, result: FileImport, was: str | None, ours: Entry | None, theirs: Entry
    ) -> tuple[Entry | None, str]:
        """The block to keep, if any, and the digest that the file's next version is compared with."""
        now = digest(theirs.text)
        is_changed_here = ours.text != theirs.text and digest(ours.text) != was if ours else was is not None
        if was is not None and is_changed_here and not self._overwrite and (theirs.is_note or now == was):
            if theirs.is_note:
                here = "edited here" if ours else "removed here"
                result.differences.append(
                    Difference("kept", theirs.note_id, here)
                    if now == was
                    else Difference("conflict", theirs.note_id, f"{here}, and changed in the file")
                )
            return ours, was
        if ours is None:
            result.added += theirs.is_note
            return theirs, now
        if ours.text == theirs.text:
            return replace(ours, raw=theirs.raw, heading=theirs.heading), now
        result.updated += theirs.is_note
        return replace(theirs, pinned=ours.pinned, expires_at=ours.expires_at), now

    def _remove(
        self, result: FileImport, blocks: Sequence[tuple[str, bool, str]]
    ) -> list[tuple[str, bool, str]]:
        """Remove the blocks that a file no longer has. Returns those that stay, as they were edited here."""
        staying: list[tuple[str, bool, str]] = []
        for id_, is_note, was in blocks:
            if (ours := self._live.get(id_)) is None:
                continue
            if is_note and digest(ours.text) != was and not self._overwrite:
                result.differences.append(
                    Difference("conflict", id_, "edited here, and no longer in the file")
                )
                staying.append((id_, is_note, was))
            else:
                self.edits.removed.add(id_)
                result.removed += is_note
                result.status = "changed" if result.status == "unchanged" else result.status
        return staying
