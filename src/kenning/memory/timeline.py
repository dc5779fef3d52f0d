"""What is true now, and what was true then."""

from collections.abc import Sequence

from kenning.memory import block
from kenning.memory.block import Piece
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Record, Rows

_LEAD, _HISTORY = 1.05, 0.3
"""A current fact gets more than the share of what it replaced, which keeps this much of its own."""


def current_first(rows: Rows, pieces: Sequence[Piece], as_of: int | None, scopes: list[int]) -> list[Piece]:
    """Put before each outdated piece the memory that holds now, whether or not the search found it."""
    pieces = _as_they_were(rows, pieces, as_of) if as_of is not None else list(pieces)
    if not any(piece.replaced_by for piece in pieces):
        return pieces
    found = {piece.id: piece for piece in pieces}
    ordered: dict[int, Piece] = {}
    for piece in pieces:
        for row in _successor(rows, piece, as_of, scopes):
            beside = (
                one.share for one in pieces if piece.id in (one.id, one.previous_id) or one.id == piece.previous_id
            )
            current = ordered.get(row.id) or found.get(row.id) or _then(rows, Piece.of(row), as_of)
            ordered[row.id] = current._replace(share=max(current.share, _LEAD * max(beside)))
        ordered.setdefault(piece.id, piece._replace(share=piece.share * _HISTORY) if piece.replaced_by else piece)
    return list(ordered.values())


def changed_since(rows: Rows, time: int) -> list[int]:
    """The negated ids of the memories that were there by then, and have had a new version since."""
    later = rows.column(schema.versions, "file_id", time__gt=time)
    return [-id for id in set(rows.column(schema.versions, "file_id", file_id=list(set(later)), time__le=time))]


def _successor(rows: Rows, piece: Piece, as_of: int | None, scopes: list[int]) -> list[Record]:
    found: list[Record] = []
    seen, next_id = set(), piece.replaced_by
    while next_id and next_id not in seen:
        seen.add(next_id)
        found = rows.all(schema.passages, block.COLUMNS, "id", file_id=next_id, scope=scopes)
        next_id = found[0].replaced_by if found and (as_of is None or (found[0].outdated_at or 0) <= as_of) else None
    return found


def _as_they_were(rows: Rows, pieces: Sequence[Piece], as_of: int) -> list[Piece]:
    """An earlier version stands for its whole memory, so the memory's further pieces go."""
    return [
        _then(rows, one, as_of) for one in pieces if not (one.kind == Kind.MEMORY and one.time > as_of and one.part)
    ]


def _then(rows: Rows, piece: Piece, as_of: int | None) -> Piece:
    if as_of is None:
        return piece
    if piece.outdated_at is not None and piece.outdated_at > as_of:
        piece = piece._replace(replaced_by=None, outdated_at=None)
    if piece.kind == Kind.MEMORY and piece.time > as_of:
        for old in rows.all(schema.versions, "text time", "-time -id", 1, file_id=piece.file_id, time__le=as_of):
            piece = piece._replace(text=old.text, time=old.time)
    return piece
