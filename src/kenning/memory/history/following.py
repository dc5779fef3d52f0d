"""Keep up with the logs of the hosts that were imported, within the filters of those imports."""

import logging
import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kenning.errors import NotFound, Unavailable
from kenning.hosts import registry
from kenning.hosts.reading.places import surroundings
from kenning.hosts.reading.reader import Source
from kenning.memory.history import silences
from kenning.memory.history.logs import Filters, Reading, Unreadable
from kenning.memory.history.watching import Watcher
from kenning.memory.history.writer import Tally
from kenning.memory.jobs import Interrupted
from kenning.memory.user import Memory
from kenning.records import now
from kenning.store.schema import followed
from kenning.store.space import Record

_SURVEY_SECONDS = 300  # Between looks at every place, for what no event announced.
_SOON_SECONDS, _LONGEST_POLL_SECONDS = 2, 30
_GATHER_SECONDS = 0.3  # A host writes a turn in several pieces.
_FIRST_PASS_SECONDS = 3
_RECENT = 20

log = logging.getLogger(__name__)


def begin_following(
    memory: Memory, hosts: list[str], filters: Filters, variables: dict[str, str] | None
) -> list[dict[str, Any]]:
    """An import widens what is followed and never narrows it. A host that was switched off stays off."""
    if filters.until is not None and filters.until <= now():
        return []
    with memory.space.write() as rows:
        for host in hosts:
            before = rows.first(followed, host=host)
            every = [*(one for one in (before.filters if before else []) if one != asdict(filters)), asdict(filters)]
            every = [asdict(Filters())] if asdict(Filters()) in every else every
            rows.delete(followed, host=host)
            row = {"host": host, "is_on": not before or before.is_on, "filters": every, "variables": variables}
            rows.put(followed, [row])
        return [_summary(memory, row) for row in rows.all(followed, order="host", host=hosts)]


def _summary(memory: Memory, row: Record) -> dict[str, Any]:
    reader = registry.readers().get(row.host)
    return {
        "host": row.host,
        "label": reader.label if reader else row.host,
        "on": row.is_on,
        "filters": row.filters,
        "capture": memory.settings().capture,
    }


class Follower:
    """One thread, which lives while a host is followed and sleeps until a log changes."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._watcher = Watcher(self._on_change)
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        """Held briefly, for the thread's life and the changes."""
        self._passing = threading.Lock()
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._changed: set[tuple[str, Path]] = set()
        self._sources: dict[str, dict[Path, Source]] = {}
        self._unreadable: dict[Source, Unreadable] = {}
        self._survey_at = 0.0

    def start(self) -> None:
        """A recall just after the start waits a little for what was said while the server was down."""
        if self._followed():
            self._memory.capture.starting_until = time.monotonic() + _FIRST_PASS_SECONDS
            self._memory.capture.started.clear()
            self.refresh()

    def close(self) -> None:
        self._stopping.set()
        self._woken.set()
        if thread := self._thread:
            thread.join(5)

    def refresh(self) -> None:
        """Call after a change in what is followed."""
        with self._lock:
            self._survey_at = 0
            self._woken.set()
            if not self._thread:
                self._thread = threading.Thread(target=self._run, name="following", daemon=True)
                self._thread.start()

    def catch_up(self) -> None:
        """Look at every place now, and return when all that is new is stored."""
        if self._thread:
            self._pass(everywhere=True)

    def switch(self, host: str | None, is_on: bool) -> None:
        """One host, or with None all that were imported."""
        if host and not self.summary(host) and is_on:
            label = registry.host(host).label
            raise NotFound(f"{label} was never imported. `kenning import --host {host}` starts following it.")
        with self._memory.space.write() as rows:
            rows.update(followed, {"is_on": is_on}, **({"host": host} if host else {}))
        self.refresh()

    def summary(self, host: str | None = None) -> list[dict[str, Any]]:
        with self._memory.space.read() as rows:
            hosts = [_summary(self._memory, row) for row in rows.all(followed, order="host")]
        if host and not (hosts := [one for one in hosts if one["host"] == host]):
            registry.host(host)  # Refuses a misspelt name.
        problems = list(self._unreadable.copy().items())
        return [one | {"unreadable": [str(why) for s, why in problems if s.host == one["host"]]} for one in hosts]

    def _followed(self) -> list[Record]:
        with self._memory.space.read() as rows:
            return [row for row in rows.all(followed, is_on=True) if row.host in registry.readers()]

    def _on_change(self, host: str, path: Path) -> None:
        with self._lock:
            self._changed.add((host, path))
        self._woken.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            began, is_needed = time.thread_time(), True
            try:
                is_needed = self._pass(everywhere=time.monotonic() >= self._survey_at)
            except Interrupted:
                break
            except Unavailable as error:
                log.warning("Could not store what the agents' logs hold, and will try again", exc_info=error)
            except Exception:  # This thread's boundary. The bookmarks keep the place for the next pass.
                log.exception("Could not follow the agents' logs, and will try again")
            cost = time.thread_time() - began
            self._memory.capture.started.set()
            with self._lock:
                if not (is_needed or self._woken.is_set()):
                    self._watcher.close()
                    self._thread = None
                    return
            if self._woken.wait(self._rest(cost)):
                self._stopping.wait(min(max(_GATHER_SECONDS, 10 * cost), _SOON_SECONDS))
        self._watcher.close()

    def _rest(self, cost: float) -> float:
        """Some systems send no event while a file is held open, so the newest logs are polled, ever more rarely."""
        with self._passing:
            latest = max((source.modified for some in self._sources.values() for source in some.values()), default=0)
            is_deaf = not all(map(self._watcher.hears, self._sources))
        rest = min(100 * cost, _LONGEST_POLL_SECONDS) if is_deaf else abs(now() - latest) / 100_000
        return max(min(rest, self._survey_at - time.monotonic()), _SOON_SECONDS)

    def _pass(self, everywhere: bool) -> bool:
        """Return whether any host is followed."""
        with self._passing:
            with self._lock:
                changed, self._changed = self._changed, set()
                if everywhere:
                    self._survey_at = time.monotonic() + _SURVEY_SECONDS
            hosts, quiet = self._followed(), silences.note(self._memory)
            if everywhere:
                self._sources, self._unreadable = {}, {}
                self._watcher.keep_only([row.host for row in hosts])
            for row in hosts:
                with surroundings(row.variables):
                    sources = self._look(row.host, {path for host, path in changed if host == row.host})
                    self._read(
                        row.host, Reading(self._memory, tuple(Filters(**f) for f in row.filters), quiet), sources
                    )
            return bool(hosts)

    def _look(self, host: str, changed: set[Path]) -> list[Source]:
        """The sources that may have changed."""
        known = self._sources.get(host)
        if known is not None and changed <= known.keys() and self._watcher.hears(host):
            recent = sorted(known, key=lambda path: -known[path].modified)[:_RECENT]
            fresh = list(map(registry.host(host).source, changed.union(recent)))
            known.update((source.path, source) for source in fresh)
            return [source for source in fresh if source.size]
        self._watcher.watch(host, registry.searches(host))  # First, or a change between the two would be missed.
        sources = registry.discover([host]).sources
        self._sources[host] = {source.path: source for source in sources}
        return sources

    def _read(self, host: str, reading: Reading, sources: list[Source]) -> None:
        def go_on(_: float) -> None:
            if self._stopping.is_set():
                raise Interrupted

        for source in sorted(reading.unread(sources), key=lambda source: source.modified):
            if not (self._memory.settings().capture and any(row.host == host for row in self._followed())):
                break
            if self._memory.link and self._memory.link.problem:
                break  # The link says when to try again.
            if source in self._unreadable and not self._unreadable[source].may_pass:
                continue
            self._unreadable = {other: why for other, why in self._unreadable.items() if other.path != source.path}
            try:
                reading.read(source, Tally(), go_on)
            except Unreadable as error:
                self._unreadable[source] = error.with_traceback(None)
        reading.finish()
