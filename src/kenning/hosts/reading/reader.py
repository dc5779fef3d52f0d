"""The interface that every host's reader has."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kenning.errors import Invalid
from kenning.hosts.reading import sqlite
from kenning.hosts.reading.lines import Place, lines
from kenning.hosts.reading.places import settled, stamp
from kenning.hosts.reading.values import Record, decode
from kenning.records import Conversation

Cursor = dict[str, Any]
"""Where reading stopped. It survives JSON, and holds nothing that was said."""

BATCH_MESSAGES = 500
BATCH_BYTES = 4 << 20
BAD_RECORD = "bad record"
_SAMPLE_LINES = 50
_SAMPLE_BYTES = 1 << 16
_MOST_REASONS = 50


@dataclass(frozen=True)
class Source:
    host: str
    path: Path
    stamp: str
    """While this stays the same, there is nothing new to read. Keep the one from before the reading."""
    size: int
    modified: int


@dataclass(frozen=True)
class Batch:
    conversation: Conversation | None
    """None when there is no message, title, mark or retraction."""
    cursor: Cursor
    """Where to go on from, once this batch and those before it are stored."""
    skipped: Counter[str]
    """What was left out since the batch before, by reason. What is known not to be speech is not counted."""
    restarted: bool
    """The cursor that was given no longer fitted, so this reading began again."""
    progress: float
    last: bool = False
    """Nothing follows. `registry.read` sets it."""


class Skipped(Counter[str]):
    def unknown(self, kind: object) -> None:
        reason = f"unknown type {kind[:60]}" if isinstance(kind, str) and kind else "record with no type"
        self[reason if reason in self or len(self) < _MOST_REASONS else "other unknown types"] += 1


class Sample:
    """Enough of a file to tell whose it is, read once for all readers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_database = sqlite.is_database(path)

    @cached_property
    def records(self) -> list[Record]:
        if self.is_database:
            return []
        with self.path.open("rb") as file:
            return [record for line, _ in islice(lines(file, Place()), _SAMPLE_LINES) if (record := decode(line))]

    @cached_property
    def document(self) -> Record:
        """The file as one small JSON object."""
        with self.path.open("rb") as file:
            return decode(file.read(_SAMPLE_BYTES)) or {}

    @cached_property
    def tables(self) -> dict[str, set[str]]:
        if not self.is_database:
            return {}
        with sqlite.opened(self.path) as database:
            return database.tables


class Reader(ABC):
    name: str
    """As the user types it."""
    label: str
    """As its makers write it."""
    prefix: str
    """Begins the names of its sessions."""
    bystanders: tuple[str, ...] = ()
    """Files of the host's that look like logs and add nothing. In a folder they are passed over in silence."""

    @abstractmethod
    def places(self) -> Iterable[Path]:
        """The host's sources in its default places."""

    @abstractmethod
    def recognises(self, sample: Sample) -> bool:
        """Whether the host wrote this file, whatever it is called."""

    @abstractmethod
    def batches(self, path: Path, cursor: Cursor) -> Iterator[Batch]:
        """What follows the cursor, which is empty at first. There is always a last batch."""

    def current(self, paths: list[Path]) -> list[Path]:
        """Without the sources that others among them replace."""
        return paths

    def companions(self, path: Path) -> list[Path | str]:
        """What else changes when the source gains a message."""
        return []

    def source(self, path: Path) -> Source:
        mark, size, modified = stamp(path, *self.companions(path))
        # A message that was held back as unfinished becomes readable by time alone.
        return Source(self.name, path, mark if settled(modified) else f"{mark} live", size, modified)

    def session_name(self, id: str) -> str:
        """The same name that OpenViking's plugin gives the session, where there is one."""
        return f"{self.prefix}-{quote(id, safe='', errors='replace')}"[:255]

    def message_key(self, id: str) -> str:
        return f"{self.name}:{id}"

    def read(self, path: Path) -> Iterator[Record]:
        """A log's records as the host wrote them, for `parse`."""
        raise Invalid(f"{self.label} cannot be captured live.")

    def parse(self, header: Record, events: Iterable[Record]) -> Conversation:
        """Records that the host sent as they happened."""
        raise Invalid(f"{self.label} cannot be captured live.")


class Handover:
    """Makes batches of what was read between two cursors."""

    def __init__(self, cursor: Cursor, restarted: bool, skipped: Skipped) -> None:
        self._cursor, self._restarted, self._skipped = cursor, restarted, skipped

    def batches(self, conversations: Iterable[Conversation], cursor: Cursor, progress: float) -> Iterator[Batch]:
        """Only the last has the new cursor, so that stopping after any of them loses nothing."""
        pieces = [
            replace(one, messages=one.messages[at : at + BATCH_MESSAGES], marks=one.marks if at == starts[-1] else [])
            for one in conversations
            if (starts := range(0, len(one.messages) or bool(one.title or one.retracted or one.marks), BATCH_MESSAGES))
            for at in starts
        ]
        for piece in pieces[:-1]:
            yield Batch(piece, self._cursor, Counter(), self._restarted, min(progress, 1))
        yield Batch(pieces[-1] if pieces else None, cursor, Counter(self._skipped), self._restarted, min(progress, 1))
        self._cursor = cursor
        self._skipped.clear()
