"""Keep up with the other servers on a shared database. No answer waits for this: a request reads the database itself.

Each second it takes in what they wrote, drops what they erased or forgot, and picks up the jobs that they left.
"""

import logging
import threading
from collections.abc import Callable

from kenning.errors import Unavailable
from kenning.home import Home
from kenning.memory import uploads
from kenning.memory.indexer import Indexer, snapshots_in
from kenning.search import snapshot
from kenning.store import space
from kenning.store.database import Database

_BEAT_SECONDS = 1

log = logging.getLogger(__name__)


class Neighbours:
    def __init__(
        self,
        home: Home,
        database: Database,
        indexers: Callable[[], list[Indexer]],
        drop: Callable[[Indexer], None],
        resume_jobs: Callable[[], None],
    ) -> None:
        self._home, self._database = home, database
        self._indexers, self._drop, self._resume_jobs = indexers, drop, resume_jobs
        self._stamps: dict[int, snapshot.Stamp | None] = {}
        """As last read. A snapshot is only ever replaced by a later one, so it is as sound as its last stamp."""
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="neighbours", daemon=True)

    def start(self) -> None:
        """With any engine, a kill may have come between a forgetting and its purge."""
        snapshot.discard_drafts(self._home.snapshots)
        self._look()
        if self._database.is_shared:
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join(5)

    def _run(self) -> None:
        was_failing = False
        while not self._closed.wait(_BEAT_SECONDS):
            try:
                self._database.renew_leases()
                self._look()
                self._resume_jobs()
                uploads.expire(self._database)
                was_failing = False
            except Exception as error:
                if not (was_failing and isinstance(error, Unavailable)):
                    log.warning("Could not keep up with the database, and will try again", exc_info=error)
                was_failing = True

    def _look(self) -> None:
        indexers = {indexer.space.id: indexer for indexer in self._indexers()}
        paths = snapshots_in(self._home.snapshots)
        found = space.states(self._database, [*indexers, *paths])
        for id, path in paths.items():
            if not _is_sound(self._stamps.get(id), found.get(id)):
                self._stamps[id] = snapshot.stamp_of(path)
                if not _is_sound(self._stamps[id], found.get(id)):
                    indexers[id].purge() if id in indexers else snapshot.discard(path)
        for id, indexer in indexers.items():
            if id not in found or found[id].epoch != indexer.space.epoch:
                self._drop(indexer)
            elif found[id].version != indexer.space.noticed and indexer.is_ready():
                indexer.space.notice()


def _is_sound(stamp: snapshot.Stamp | None, state: space.Record | None) -> bool:
    return bool(stamp and state and stamp.epoch == state.epoch and stamp.version >= (state.purged or 0))
