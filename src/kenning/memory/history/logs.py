"""Read a host's log from where the last reading stopped. Hooks, imports and following all come through here.

A bookmark says that all before it was dealt with. Once a reading passes over something that another might want, its
bookmarks hold only for readings with the same filters, and the general one stays where it was. Two readings of
one log need no lock: a message is stored once by its key, and a bookmark that is set back only costs a second look.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kenning.errors import Invalid, KenningError, Unavailable
from kenning.folders import Folder
from kenning.hosts import registry
from kenning.hosts.reading.reader import Batch, Cursor, Source
from kenning.memory import intake, projects
from kenning.memory.history import silences
from kenning.memory.history.whereabouts import Locator, Where
from kenning.memory.history.writer import Bookmark, DryRun, Sender, Tally, Writer
from kenning.memory.intake import CLOSED
from kenning.memory.projects import Mode, Project
from kenning.memory.user import Memory
from kenning.records import UNDATED, Conversation, now
from kenning.store import schema
from kenning.store.schema import bookmarks
from kenning.store.space import Rows

FILTERED, SILENCED = "outside the filters", "said while capture was off"
_GENERAL = ""
_RECENT_MS = 7 * 86_400_000


class Unreadable(Invalid):
    """The trouble is the source's, and not the store's."""

    def __init__(self, cause: KenningError) -> None:
        super().__init__(registry.printable(cause))
        self.may_pass = isinstance(cause, Unavailable)
        """As a lock does, with no change to the file."""


@dataclass(frozen=True)
class Filters:
    project: str | None = None
    """A folder's whole path, or a project's name."""
    since: int | None = None
    until: int | None = None
    """The first millisecond that is left out."""

    def spans(self, time: int) -> bool:
        return (self.since is None or self.since <= time) and (self.until is None or time < self.until)


def keep_log(memory: Memory, host: str, path: Path, folder: Folder | None) -> int:
    """Store what is new in one log, and return how many messages that was. A log that is not there yet has none."""
    quiet, tally = silences.note(memory), Tally()
    source = registry.host(host).source(path.absolute())
    if memory.settings().capture and source.size:
        reading = Reading(memory, quiet=quiet, folder=folder)
        try:
            reading.read(source, tally)
        finally:
            reading.finish()
    return tally.new


class Reading:
    """One pass over some sources, for the messages that any of the filters lets through."""

    def __init__(
        self,
        memory: Memory,
        filters: tuple[Filters, ...] = (Filters(),),
        quiet: tuple[silences.Span, ...] = (),
        folder: Folder | None = None,
        dry_run: bool = False,
        importing: bool = False,
    ) -> None:
        self._memory, self._filters, self._quiet, self._folder = memory, filters, quiet, folder
        self._writer = DryRun() if dry_run else Writer(memory.space)
        if memory.link:
            self._writer = Sender(memory.space, memory.link, importing, dry_run)
        self._locator, self._importing = Locator(), importing

    def unread(self, sources: list[Source]) -> list[Source]:
        """Those that may hold something new."""
        names = list(map(self._name, sources))
        with self._memory.space.read() as rows:
            marks = rows.all(bookmarks, "source stamp", source=names, sieve=[_GENERAL, self._sieve(rows)])
        done = set(map(tuple, marks))
        return [source for source, name in zip(sources, names, strict=True) if (name, source.stamp) not in done]

    def read(self, source: Source, tally: Tally, advance: Callable[[float], None] = lambda _: None) -> None:
        """`advance` is told the share that is done after each batch. It may raise, which loses nothing."""
        name, restarted = self._name(source), False
        with self._memory.space.read() as rows:
            own = self._sieve(rows)
            mark = rows.first(bookmarks, "sieve cursor", "-sieve", source=name, sieve=[_GENERAL, own])
        sieve, cursor = (mark.sieve, json.loads(mark.cursor)) if mark else (_GENERAL, {})
        for batch in _batches(source, cursor):
            prepared = None
            if batch.conversation:
                prepared = self._prepare(batch.conversation)
                tally.read += len(batch.conversation.messages)
                tally.left_out += prepared.left_out
                if any(prepared.left_out[reason] for reason in (FILTERED, CLOSED, SILENCED)):
                    sieve = own
            stamp = source.stamp if batch.last else ""
            self._writer.add(prepared, Bookmark(name, sieve, stamp, json.dumps(batch.cursor)), tally)
            tally.flaws += batch.skipped
            restarted = restarted or batch.restarted
            advance(batch.progress)
        tally.rewritten += restarted

    def finish(self) -> None:
        """Store what is still held. Until then the tallies are short."""
        self._writer.flush()

    def _name(self, source: Source) -> bytes:
        return self._memory.space.identify(f"source {source.host} {str(source.path)!a}")

    def _sieve(self, rows: Rows) -> str:
        """Names all that makes this reading pass over a message."""
        closed = rows.column(schema.projects, "id", "id", mode__ne=Mode.ON.value)
        return rows.space.identify(ascii((self._filters, self._quiet, closed))).hex()

    def _prepare(self, conversation: Conversation) -> intake.Prepared:
        memory = self._memory
        with memory.space.read() as rows:
            where = Where(self._folder, self._folder) if self._folder else self._locator.of(rows, conversation)
            project = projects.find(rows, where.place)
            filters = [one for one in self._filters if self._names(rows, one.project, project)]

            def objection(time: int) -> str | None:
                if not any(one.spans(time) for one in filters):
                    return FILTERED
                if any(since <= time and (until is None or time < until) for since, until in self._quiet):
                    return SILENCED
                return None if project.mode == Mode.ON else CLOSED

            secrets = memory.capture.secrets.of(conversation.name)
            pace = partial(memory.indexer.priority.yielding, every=5)
            return intake.prepare(rows, _dated(conversation, self._importing), *where, secrets, objection, pace)

    def _names(self, rows: Rows, wanted: str | None, project: Project) -> bool:
        if wanted and Path(wanted).is_absolute():
            return projects.find(rows, self._locator.at(rows, wanted).place).peer == project.peer
        return not wanted or wanted.casefold() in (project.name.casefold(), project.peer.casefold())


def _batches(source: Source, cursor: Cursor) -> Iterator[Batch]:
    try:
        yield from registry.read(source, cursor)
    except KenningError as error:
        raise Unreadable(error) from None


def _dated(conversation: Conversation, imported: bool) -> Conversation:
    """A message with no time takes that of the one before it, which keeps its place; or else it is undated.

    Old talk counts as imported however it arrives, as when another machine's logs are synced in.
    """
    time = next((message.time for message in conversation.messages if message.time), UNDATED)
    dated, recent = [], now() - _RECENT_MS
    for message in conversation.messages:
        time = message.time or time
        dated.append(replace(message, time=time, imported=imported or time < recent))
    return replace(conversation, messages=dated)
