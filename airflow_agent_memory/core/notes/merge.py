"""Three-way merge of a memory document, note by note."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from airflow_agent_memory.core.notes.alignment import Piece, align, pair_equal, unmoved
from airflow_agent_memory.core.notes.markdown import join, split
from airflow_agent_memory.core.notes.markdown_syntax import BOM, bare, scan, source_lines
from airflow_agent_memory.core.text import newline_of, with_lf

# A block's identity across the three documents is its position in the base, or a higher number if it is new.
_TOP = -1
_FRONT_MATTER = -2


@dataclass(frozen=True)
class Clash:
    """One note that both sides changed in different ways. An empty text means that it is not there."""

    base: str
    ours: str
    theirs: str


@dataclass(frozen=True)
class Merged:
    """The merged document. For each of the clashes it holds the preferred side."""

    document: str
    clashes: tuple[Clash, ...]


def merge(base: str, ours: str, theirs: str, prefer: Literal["ours", "theirs"] = "ours") -> Merged:
    """Combine what two sides did to ``base``.

    Where both added notes at one spot, ours come first. If both changed something, the result has our
    line endings and BOM; otherwise it is exactly the side that changed.
    """
    old, our_pieces, their_pieces = _pieces(base), _pieces(ours), _pieces(theirs)
    if their_pieces in (old, our_pieces):
        return Merged(ours, ())
    if our_pieces == old:
        return Merged(theirs, ())

    original, our_side, their_side = _identify(old, our_pieces, their_pieces)
    kept: dict[int, Piece] = {}
    clashes = []
    for block in original.pieces | our_side.pieces | their_side.pieces:
        was, our, their = original.pieces.get(block), our_side.pieces.get(block), their_side.pieces.get(block)
        if len({_text(was), _text(our), _text(their)}) == 3:
            clashes.append(Clash(_text(was), _text(our), _text(their)))
            piece = our if prefer == "ours" else their
        else:
            piece = _combine(was, our, their)
        if piece:
            kept[block] = piece
    for side in (our_side, their_side):
        kept |= _headings_still_needed(side, original, kept)

    order = _order(our_side, their_side, original, kept)
    document = join(raw for block in order for raw in (kept[block].gap, kept[block].body))
    bom = BOM if ours.startswith(BOM) else ""
    return Merged(bom + document.replace("\n", newline_of(ours)), tuple(clashes))


class _Lineage:
    """A mutable map from each position of one side to the identity of the block there."""

    def __init__(
        self, old: Sequence[Piece], new: Sequence[Piece], origins: dict[int, int], first_new: int
    ) -> None:
        self.first_new = first_new
        self.blocks = {at: origins.get(at, first_new + at) for at in range(len(new))}
        self._heirs = {block: at for at, block in origins.items()}
        # A note is the same note anywhere, but a "Details" heading under another parent is not.
        self.written = {
            at: (piece.kind, piece.text, "" if piece.kind == "note" else piece.heading)
            for at, piece in enumerate(new)
            if at not in origins or old[origins[at]].text != piece.text
        }

    def left_untouched(self, block: int) -> bool:
        return block in self._heirs and self._heirs[block] not in self.written

    def assign(self, at: int, block: int) -> None:
        """Give an identity to one position. A block that had it before now counts as new."""
        heir = self._heirs.get(block)
        if heir is not None and self.blocks[heir] == block:
            self.blocks[heir] = self.first_new + heir
        self.blocks[at] = block


class _Side:
    """One document's blocks by identity, in its order."""

    def __init__(self, pieces: Sequence[Piece], blocks: dict[int, int], base_size: int) -> None:
        origins = {at: block for at, block in blocks.items() if 0 <= block < base_size}
        self.moved = set(origins.values()) - {origins[at] for at in unmoved(origins)}
        self.pieces: dict[int, Piece] = {}
        self.section: dict[int, int] = {}
        heading = _TOP
        for at, piece in enumerate(pieces):
            block = _FRONT_MATTER if piece.kind == "front matter" else blocks[at]
            if piece.kind == "heading":
                heading = block
            self.pieces[block], self.section[block] = piece, heading


def _pieces(document: str) -> list[Piece]:
    pieces: list[Piece] = []
    gap = ""
    for block in split(with_lf(document)):
        raw = block.raw.replace(BOM, "")
        end = len(raw.rstrip())
        if not end:
            continue
        rest_of_line, _, blank_lines = raw[end:].partition("\n")
        body = f"{raw[:end]}{rest_of_line}\n"
        kind, text = "note", block.text
        if not block.is_note:
            lines = bare(source_lines(body))
            kind, text = next(scan(lines))[0].removeprefix("underlined "), "\n".join(lines)
        pieces.append(Piece(kind, text, block.heading, body, gap))
        gap = "\n" * blank_lines.count("\n")
    return pieces


def _identify(old: list[Piece], ours: list[Piece], theirs: list[Piece]) -> tuple[_Side, _Side, _Side]:
    alignments = align(old, ours), align(old, theirs)
    # If both sides put another note in the place of the same one, both rewrote it.
    rewritten = set.intersection(*(set(side.doubtful.values()) for side in alignments))
    our_origins, their_origins = (
        side.origins | {at: block for at, block in side.doubtful.items() if block in rewritten}
        for side in alignments
    )
    our = _Lineage(old, ours, our_origins, len(old))
    their = _Lineage(old, theirs, their_origins, len(old) + len(ours))
    # Text that both sides wrote becomes one block, whether it was aligned as an addition or an edit.
    for their_at, our_at in pair_equal(our.written.items(), their.written.items()).items():
        block = min(our.blocks[our_at], their.blocks[their_at])
        if our.left_untouched(block) or their.left_untouched(block):
            block = our.first_new + our_at
        our.assign(our_at, block)
        their.assign(their_at, block)
    size = len(old)
    original = _Side(old, {at: at for at in range(size)}, size)
    return original, _Side(ours, our.blocks, size), _Side(theirs, their.blocks, size)


def _text(piece: Piece | None) -> str:
    return piece.text if piece else ""


def _combine(was: Piece | None, our: Piece | None, their: Piece | None) -> Piece | None:
    if was is None or our is None or their is None:
        return None if was else our or their
    if our == their:
        return our
    takes_theirs = our.body == was.body or our.text == was.text != their.text
    return (their if takes_theirs else our)._replace(gap=their.gap if our.gap == was.gap else our.gap)


def _headings_still_needed(side: _Side, original: _Side, kept: dict[int, Piece]) -> dict[int, Piece]:
    """If a whole section was deleted while this side added to it, the new notes keep their heading."""
    in_use = {original.section[block] for block in kept if block in original.pieces}
    wanted = {
        side.section[block]
        for block, piece in side.pieces.items()
        if piece.kind == "note" and block not in original.pieces
    }
    return {heading: side.pieces[heading] for heading in wanted - in_use - kept.keys() - {_TOP}}


def _order(ours: _Side, theirs: _Side, original: _Side, kept: dict[int, Piece]) -> list[int]:
    """Our order, with what they added or moved put after the block that it follows in theirs."""
    relocated = theirs.moved - ours.moved
    added_by_both = (ours.pieces.keys() & theirs.pieces.keys()) - original.pieces.keys()
    relocated |= {block for block in added_by_both if theirs.section[block] in relocated}
    followers = _their_followers(ours, theirs, original, relocated)

    def is_our_addition(block: int) -> bool:
        return not (
            block in original.pieces or block in theirs.pieces or ours.pieces[block].kind == "heading"
        )

    # What we added to a section that they moved goes along with it.
    carried = defaultdict(list)
    skeleton = []
    carrier = None
    for block in ours.pieces:
        if block in relocated:
            carrier = block if theirs.section[block] in relocated else None
        elif carrier is None or not is_our_addition(block):
            skeleton.append(block)
            carrier = None
        else:
            carried[carrier].append(block)

    order = []
    waiting = followers.pop(_TOP, [])
    for block in skeleton:
        if not is_our_addition(block):
            order += waiting
            waiting = followers.get(block, [])
        order.append(block)
    order = [each for block in order + waiting for each in (block, *carried.get(block, ())) if each in kept]
    return sorted(order, key=lambda block: block != _FRONT_MATTER)


def _their_followers(
    ours: _Side, theirs: _Side, original: _Side, relocated: set[int]
) -> dict[int, list[int]]:
    followers = defaultdict(list)
    anchor = _TOP
    for block in theirs.pieces:
        if block in relocated or block not in ours.pieces:
            followers[anchor].append(block)
        elif block in original.pieces and block not in theirs.moved:
            if block not in ours.moved or ours.section[block] in ours.moved:
                anchor = block
        elif ours.section[block] == theirs.section[block]:  # both added it, or both moved it
            anchor = block
    return followers
