"""Store what is read from logs, several small logs to a transaction: a commit costs as much as many messages."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from kenning.memory import intake
from kenning.memory.intake import Prepared
from kenning.memory.projects import Place
from kenning.memory.team import parcels
from kenning.memory.team.link import Link
from kenning.records import UNDATED
from kenning.store.schema import bookmarks
from kenning.store.space import Rows, Space

_MOST_MESSAGES, _MOST_CHARACTERS = 1500, 2 << 20


class Bookmark(NamedTuple):
    source: bytes
    sieve: str
    stamp: str
    cursor: str


@dataclass
class Tally:
    read: int = 0
    new: int = 0
    rewritten: int = 0
    """Sources that had to be read again from their start."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Messages, by reason."""
    flaws: Counter[str] = field(default_factory=Counter)
    """Records that gave no message, by reason."""


Held = tuple[Prepared | None, Bookmark, Tally]


class Writer:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._held: list[Held] = []
        self._messages = self._characters = 0
        self._places: set[Place] = set()

    def add(self, prepared: Prepared | None, bookmark: Bookmark, tally: Tally) -> None:
        self._held.append((prepared, bookmark, tally))
        said = prepared.conversation.messages if prepared else []
        self._messages += len(said) or 1
        self._characters += sum(map(intake.size, said))
        is_full = self._messages >= _MOST_MESSAGES or self._characters >= _MOST_CHARACTERS
        # How the next log is placed, and keyed if it has no times, depends on what is stored of these.
        if is_full or (prepared and said and (prepared.place not in self._places or said[0].time == UNDATED)):
            self.flush()

    def flush(self) -> None:
        held, self._held, self._messages, self._characters = self._held, [], 0, 0
        if held:
            self._store(held)

    def _store(self, held: list[Held]) -> None:
        with self._space.write() as rows:
            for prepared, bookmark, tally in held:
                if prepared:
                    _count(prepared, intake.store(rows, prepared), tally)
                    self._places.update([prepared.place] if prepared.conversation.messages else [])
                _place(rows, bookmark)


class Sender(Writer):
    """For a linked home. A bookmark moves only once the team server has what comes before it."""

    def __init__(self, space: Space, link: Link, patient: bool, dry_run: bool) -> None:
        super().__init__(space)
        self._link, self._patient, self._dry_run = link, patient, dry_run
        self._refused: set[bytes] = set()
        """The logs of projects that are off there. They must be read again once those are on."""

    def _store(self, held: list[Held]) -> None:
        said = [(prepared, bookmark, tally) for prepared, bookmark, tally in held if prepared]
        outcomes = parcels.send(self._link, self._space, [one[0] for one in said], self._patient, self._dry_run)
        for (prepared, bookmark, tally), outcome in zip(said, outcomes, strict=True):
            tally.new += outcome.pop(parcels.NEW, 0)
            tally.left_out += outcome
            self._places.update([prepared.place] if prepared.conversation.messages else [])
            self._refused.update([bookmark.source] if outcome[intake.CLOSED] else [])
        with self._space.write() as rows:
            for _, bookmark, _ in held:
                if not (self._dry_run or bookmark.source in self._refused):
                    _place(rows, bookmark)


class DryRun:
    """Counts as a writer would."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def add(self, prepared: Prepared | None, bookmark: Bookmark, tally: Tally) -> None:
        if prepared:
            before = len(self._seen)
            self._seen.update(hash(message.key) for message in prepared.conversation.messages)
            _count(prepared, len(self._seen) - before, tally)

    def flush(self) -> None:
        pass


def _place(rows: Rows, bookmark: Bookmark) -> None:
    rows.delete(bookmarks, source=bookmark.source, sieve=bookmark.sieve)
    rows.put(bookmarks, [bookmark._asdict()])


def _count(prepared: Prepared, new: int, tally: Tally) -> None:
    tally.new += new
    tally.left_out[intake.KNOWN] += len(prepared.conversation.messages) - new
