"""The block that a model is given: dated passages, neighbours merged, within a budget."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from kenning.memory import addresses
from kenning.records import UNDATED, Kind
from kenning.store.space import Record
from kenning.text.speech import PREAMBLE
from kenning.text.tokens import clip, count_quarters

COLUMNS = "id scope kind part time text file_id label replaced_by outdated_at"
_OPEN, _CLOSE = f"<memory>\n{PREAMBLE}", "</memory>"
_LABELS: dict[int, str] = {
    Kind.USER: "user: ",
    Kind.ASSISTANT: "assistant: ",
    Kind.TOOL: "tool: ",
    Kind.MEMORY: "note: ",
    Kind.DOCUMENT: "file {}:\n",
    Kind.SKILL: "skill {}:\n",
}
_QUARTER_HOUR = 900_000
_TAG = re.compile(r"<(?=\s{0,3}/?\s{0,3}memory(?![^\W_]))", re.IGNORECASE)
_HEADER = re.compile(r"(?<=[\n\r\v\f\x85\u2028\u2029])(?=\[(?:\d{4}-\d\d-\d\d|undated) (?:viking://|pinned ))")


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
    label: str | None = None
    replaced_by: int | None = None
    outdated_at: int | None = None
    share: float = 0.0
    gone: str = ""
    """Files that it names, which have left the repository."""

    @classmethod
    def of(cls, row: Record, previous_id: int = 0, share: float = 0.0) -> "Piece":
        """From a row that was read with `COLUMNS`, or with more columns after them."""
        id, scope, kind, part, time, text, file_id, label, by, at, *_ = row
        return cls(id, previous_id, scope, kind, part, time, text, file_id, label, by, at, share)

    @property
    def speaker(self) -> str:
        """Who said it, or which file and heading it is from."""
        if self.label and self.kind != Kind.MEMORY:
            return _LABELS[self.kind].format(self.label)
        remark = ", ".join(filter(None, [self.label, self.caveat]))  # A memory's label says who shared it.
        return f"{_LABELS[self.kind][:-2]} ({remark}): " if remark else _LABELS[self.kind]

    @property
    def caveat(self) -> str:
        if self.outdated_at is not None:
            return f"outdated since {day(self.outdated_at)}" if self.outdated_at else "outdated"
        return self.gone and f"no longer in the repository: {self.gone}"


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
        said = [first.speaker, "…" if first.part else "", first.text]
        for piece in rest:
            said += [piece.text] if piece.part else ["\n", piece.speaker, piece.text]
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
    return "undated" if time == UNDATED else _day(time // _QUARTER_HOUR)


@lru_cache(maxsize=4096)
def _day(quarter_hour: int) -> str:
    return datetime.fromtimestamp(quarter_hour * _QUARTER_HOUR / 1000).date().isoformat()


def escape(text: str) -> str:
    """Stored text can neither close the block nor pass for an entry."""
    text = _TAG.sub(r"<\\", text) if "<" in text else text
    return _HEADER.sub(" ", text) if "[" in text and (addresses.SCHEME in text or " pinned " in text) else text


def frame(lines: Iterable[str]) -> str:
    return "\n".join([_OPEN, *lines, _CLOSE])


def render(entries: Sequence[Entry]) -> str:
    return frame(f"{entry.header}\n{entry.body}" for entry in entries) if entries else ""


def pack(pieces: Sequence[Piece], budget: int, projects: Mapping[int, str]) -> list[Piece]:
    """Take pieces, in the order given, while they fit. The first is cut short rather than left out."""
    room = 4 * budget - count_quarters(frame(()))
    longest = addresses.short(max((piece.id for piece in pieces), default=0))
    run_end = len(longest.rpartition("/")[2]) + 1
    headers = {s: count_quarters(f"\n{_header(1, longest, projects.get(s, ''))}") for s in {p.scope for p in pieces}}
    chosen: dict[int, Piece] = {}
    followers: dict[int, Piece] = {}
    in_runs: set[int] = set()
    for piece in pieces:
        beside = [p.id for p in (chosen.get(piece.previous_id), followers.get(piece.id)) if p and _joins(p, piece)]
        # A piece alone needs a header. One that joins two entries saves one.
        overhead = (1 - len(beside)) * headers[piece.scope] + run_end * bool(beside and in_runs.isdisjoint(beside))
        overhead += count_quarters(escape(piece.speaker)) + 1 + bool(piece.part)
        cost = overhead + count_quarters(escape(f"\n{piece.text}")) - 1
        if cost > room and not chosen and (short := clip(escape(piece.text), (room - overhead) // 4)):
            return [piece._replace(text=short)]
        if cost <= room:
            room -= cost
            chosen[piece.id] = followers[piece.previous_id] = piece
            in_runs.update([piece.id, *beside] if beside else ())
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
    """An entry has one date and one project, and is history or is not."""
    return (one.scope, one.outdated_at) == (other.scope, other.outdated_at) and day(one.time) == day(other.time)


def _header(time: int, address: str, project: str) -> str:
    name = re.sub(r"[^\w .@-]", "_", project)[:40]
    return f"[{day(time)} {address}{f' from {name}' if name else ''}]"
