"""The block that a model is given: dated passages, neighbours merged, within a budget."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from kenning.memory import addresses
from kenning.records import Kind
from kenning.store.space import Record
from kenning.text.speech import PREAMBLE
from kenning.text.tokens import clip, count_tokens

COLUMNS = "id scope kind part time text file_id"
_OPEN, _CLOSE = f"<memory>\n{PREAMBLE}", "</memory>"
_LABELS = {
    Kind.USER: "user",
    Kind.ASSISTANT: "assistant",
    Kind.TOOL: "tool",
    Kind.MEMORY: "note",
    Kind.DOCUMENT: "file",
}
_TAG = re.compile(r"<(?=\s{0,3}/?\s{0,3}memory(?![^\W_]))", re.IGNORECASE)
_HEADER = re.compile(r"(?<=[\n\r\v\f\x85\u2028\u2029])(?=\[\d{4}-\d\d-\d\d viking://)")


class Piece(NamedTuple):
    id: int
    previous_id: int
    """The passage just before it in its conversation or file, or 0."""
    scope: int
    kind: int
    part: int
    time: int
    text: str
    file_id: int | None = None
    share: float = 0.0

    @classmethod
    def of(cls, row: Record, previous_id: int = 0, share: float = 0.0) -> "Piece":
        return cls(row.id, previous_id, row.scope, row.kind, row.part, row.time, row.text, row.file_id, share)


@dataclass
class Entry:
    pieces: list[Piece]
    project: str = ""
    """Named when it is not the reader's own."""
    header: str = field(init=False)
    body: str = field(init=False)

    def __post_init__(self) -> None:
        self.header = _header(self.pieces[0].time, self.address, self.project)
        first, *rest = self.pieces
        said = [_label(first), "…" if first.part else "", first.text]
        for piece in rest:
            said += [piece.text] if piece.part else ["\n", _label(piece), piece.text]
        self.body = escape("".join(said).rstrip())

    @property
    def address(self) -> str:
        return addresses.short(self.pieces[0].id, self.pieces[-1].id)

    @property
    def date(self) -> str:
        return day(self.pieces[0].time)

    @property
    def share(self) -> float:
        return max(piece.share for piece in self.pieces)


def day(time: int) -> str:
    """The date on this machine's clock."""
    return datetime.fromtimestamp(time / 1000).date().isoformat()


def escape(text: str) -> str:
    """Stored text can neither close the block nor pass for an entry."""
    return _HEADER.sub(" ", _TAG.sub(r"<\\", text))


def frame(lines: Iterable[str]) -> str:
    return "\n".join([_OPEN, *lines, _CLOSE])


def render(entries: Sequence[Entry]) -> str:
    return frame(f"{entry.header}\n{entry.body}" for entry in entries) if entries else ""


def pack(pieces: Sequence[Piece], budget: int, projects: Mapping[int, str]) -> list[Piece]:
    """Take pieces, in the order given, while they fit. The first is cut short rather than left out."""
    room = budget - count_tokens(frame(()))
    chosen: dict[int, Piece] = {}
    followers: dict[int, Piece] = {}
    for piece in pieces:
        beside = (chosen.get(piece.previous_id), followers.get(piece.id))
        joined = sum(other is not None and _joins(other, piece) for other in beside)
        # A run's address is at most twice as long as a single one, and its second half is paid for on joining.
        header = count_tokens(f"{_header(piece.time, addresses.short(piece.id), projects.get(piece.scope, ''))}\n")
        widest = len(str(max(piece.id, *(other.id if other else 0 for other in beside))))
        overhead = (count_tokens("-" * (widest + 1)) if joined else header) + count_tokens(f"\n{_label(piece)}…")
        cost = overhead + count_tokens(escape(f"\n{piece.text}")[1:])
        if cost > room and not chosen and (short := clip(escape(piece.text), room - overhead - 1)):
            return [piece._replace(text=short)]
        if cost <= room:
            room -= cost
            chosen[piece.id] = followers[piece.previous_id] = piece
    return list(chosen.values())


def merge(pieces: Sequence[Piece], projects: Mapping[int, str]) -> list[Entry]:
    """Join neighbours into entries, the likeliest first."""
    by_id = {piece.id: piece for piece in pieces}
    followers = {p.previous_id: p for p in pieces if p.previous_id in by_id and _joins(by_id[p.previous_id], p)}
    entries = []
    for piece in pieces:
        if followers.get(piece.previous_id) is not piece:
            run = [piece]
            while run[-1].id in followers:
                run.append(followers[run[-1].id])
            entries.append(Entry(run, projects.get(piece.scope, "")))
    return sorted(entries, key=lambda entry: -entry.share)


def _joins(one: Piece, other: Piece) -> bool:
    """An entry has one date and one project."""
    return one.scope == other.scope and day(one.time) == day(other.time)


def _label(piece: Piece) -> str:
    return f"{_LABELS[Kind(piece.kind)]}: "


def _header(time: int, address: str, project: str) -> str:
    name = re.sub(r"[^\w .@-]", "_", project)[:40]
    return f"[{day(time)} {address}{f' from {name}' if name else ''}]"
