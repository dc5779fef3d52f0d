"""Readers of databases that hold a message in each row, and change it while it is being written."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kenning.errors import Invalid
from kenning.hosts.reading import sqlite
from kenning.hosts.reading.reader import BATCH_BYTES, BATCH_MESSAGES, Batch, Cursor, Handover, Reader, Sample, Skipped
from kenning.hosts.reading.sqlite import Database
from kenning.hosts.reading.values import Record, digest
from kenning.records import Conversation, Message

LONGEST_CALL = 24 * 60 * 60 * 1000
"""A tool that is still running after this many milliseconds died with its host."""
_MOST_OPEN = 200
_ANCHORS = (0, 1, 2, 4, 16, 64, 1024)  # How many rows back. Cursor replaces its newest ones all the time.


@dataclass(frozen=True)
class Said:
    """What one row holds."""

    session: Conversation
    messages: list[Message]
    size: int
    ready: int | None = None
    """While the host may still change the row: how many of the messages are final."""
    order: int = 0


@dataclass(frozen=True)
class Table:
    name: str
    id: str
    """The column that names a row."""
    said: Callable[[Record], Said | None]
    where: str = "1"


class Pile:
    """Gathers rows by session, since those of parallel sessions are interleaved."""

    def __init__(self) -> None:
        self._rows: dict[str, list[Said]] = {}
        self._count = self._size = 0

    def add(self, said: Said, start: int = 0, stop: int | None = None) -> None:
        if start or stop is not None:
            said = replace(said, messages=said.messages[start:stop])
        if said.messages:
            self._rows.setdefault(said.session.name, []).append(said)
        self._count, self._size = self._count + len(said.messages), self._size + said.size

    @property
    def full(self) -> bool:
        return self._count >= BATCH_MESSAGES or self._size >= BATCH_BYTES

    def take(self) -> list[Conversation]:
        groups = [sorted(rows, key=lambda row: row.order) for rows in self._rows.values()]
        self._rows, self._count, self._size = {}, 0, 0
        return [replace(rows[0].session, messages=[one for row in rows for one in row.messages]) for rows in groups]


class TableReader(Reader):
    @abstractmethod
    def tables(self, database: Database, skipped: Skipped) -> list[Table]:
        """The tables of messages that the database has: none, if its schema is unknown."""

    def companions(self, path: Path) -> list[Path | str]:
        return [f"{path.resolve() if path.is_symlink() else path}-wal"]

    def batches(self, path: Path, cursor: Cursor) -> Iterator[Batch]:
        with sqlite.opened(path) as database:
            database.hold()
            skipped = Skipped()
            scans = [_Scan(database, table, cursor.get(table.name, {})) for table in self.tables(database, skipped)]
            if not scans:
                found = ", ".join(sorted(database.tables)[:12]) or "none"
                raise Invalid(f"{path} has a schema that Kenning does not know from {self.label}. Its tables: {found}.")
            handover = Handover({scan.name: scan.cursor() for scan in scans}, any(s.restarted for s in scans), skipped)
            pile = Pile()

            def hand_over(progress: float) -> Iterator[Batch]:
                reached = {scan.name: scan.cursor() for scan in scans}
                database.release()  # The host must not wait while the caller stores the batch.
                modified = self.source(path).modified
                gathered = (replace(one, time=one.time or modified) for one in pile.take())
                yield from handover.batches(gathered, reached, progress)
                database.hold()

            for number, scan in enumerate(scans):
                for progress in scan.fill(pile):
                    yield from hand_over((number + progress) / len(scans))
            yield from hand_over(1)


class _Scan:
    """Goes through a table by rowid, and comes back to the rows that were unfinished.

    SQLite reuses the rowids of the newest rows once those are deleted, as by an undo. So the cursor has anchors: the
    rowids and ids of the last row read and of a few earlier ones. Whatever was added follows any anchor that holds.
    """

    def __init__(self, database: Database, table: Table, cursor: Cursor) -> None:
        self._database, self._table, self.name = database, table, table.name
        self._select = f"SELECT rowid, {table.id} FROM {table.name} WHERE ({table.where}) AND rowid"
        anchors = cursor.get("anchors", [])
        self._last: int = next((anchor[0] for anchor in anchors if self._anchor(anchor[0], 0) == anchor), 0)
        self.restarted = bool(anchors) and not self._last
        self._open: dict[int, int] = {rowid: given for rowid, given in cursor.get("open", []) if rowid <= self._last}
        """How many messages each unfinished row has given."""

    def _anchor(self, rowid: int, back: int) -> list[object] | None:
        rows = self._database.all(f"{self._select} <= ? ORDER BY rowid DESC LIMIT 1 OFFSET ?", rowid, back)
        return [rows[0][0], digest(rows[0][1])] if rows else None

    def cursor(self) -> Cursor:
        anchors = [anchor for back in _ANCHORS if (anchor := self._anchor(self._last, back))]
        return {"anchors": anchors, "open": [list(pair) for pair in self._open.items()]}

    def fill(self, pile: Pile) -> Iterator[float]:
        """Pauses, with the share of the table that is done, whenever the pile is full."""
        (end,) = self._database.all(f"SELECT max(rowid) FROM {self.name}")[0]
        for rowid in self._rowids():
            self._visit(rowid, pile)
            self._last = max(self._last, rowid)
            if len(self._open) > _MOST_OPEN:
                self._visit(min(self._open), pile, last_time=True)
            if pile.full:
                yield self._last / max(end or 0, 1)

    def _rowids(self) -> Iterator[int]:
        yield from sorted(self._open)
        while rows := self._database.all(f"{self._select} > ? ORDER BY rowid LIMIT ?", self._last, BATCH_MESSAGES):
            if rows[0][0] <= self._last:  # The same rows would come for ever.
                raise Invalid(f"{self._database.path} is damaged: the rows of {self.name} are out of order.")
            yield from (row[0] for row in rows)

    def _visit(self, rowid: int, pile: Pile, last_time: bool = False) -> None:
        given = self._open.pop(rowid, 0)
        row = self._database.first(f"SELECT * FROM {self.name} WHERE rowid = ?", rowid)
        if row and (said := self._table.said(row)):
            ready = None if last_time else said.ready
            pile.add(said, given, ready)
            if ready is not None:
                self._open[rowid] = max(given, ready)


class FilesAndDatabase(Reader):
    """A host that keeps some sessions in files and others in a database."""

    def __init__(self, files: Reader, database: TableReader) -> None:
        self._files, self._database = files, database
        self.name, self.label, self.prefix = database.name, database.label, database.prefix

    def places(self) -> Iterable[Path]:
        return [*self._database.places(), *self._files.places()]

    def recognises(self, sample: Sample) -> bool:
        return self._database.recognises(sample) or self._files.recognises(sample)

    def companions(self, path: Path) -> list[Path | str]:
        return [*self._database.companions(path), *self._files.companions(path)]

    def batches(self, path: Path, cursor: Cursor) -> Iterator[Batch]:
        in_database = sqlite.is_database(path) or path.suffix in (".db", ".vscdb")
        return (self._database if in_database else self._files).batches(path, cursor)
