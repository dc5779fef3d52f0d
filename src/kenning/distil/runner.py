"""The thread that commits conversations when they are long or idle, and distils on an endpoint if there is one."""

import logging
import threading

from kenning.distil import endpoint, queue
from kenning.distil.queue import Lease, Outcome
from kenning.memory import earlier, sessions
from kenning.memory.service import Service
from kenning.memory.user import Memory
from kenning.records import LAST_TIME, now
from kenning.store import schema

_GATHER_SECONDS, _LONGEST_WAIT, _AFTER_TROUBLE_MS = 2, 300, 60_000

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._changed = threading.Condition()
        self._due: dict[Memory, int] = {}
        """When each user's memory is next looked at."""
        self._looked_at: dict[Memory, int] = {}
        self._busy: Memory | None = None
        self._closed = False
        self._asking: tuple[Memory, Lease] | None = None
        self._thread = threading.Thread(target=self._run, name="distillation", daemon=True)
        service.workers.append(self)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._asking or not self._busy, 5)
        if asking := self._asking:
            queue.finish(asking[0], asking[1].commit, asking[1].token, Outcome(interrupted=True))

    def wake(self, memory: Memory, seconds: float = 0) -> None:
        """Look at it within this long."""
        due = now() + int(1000 * seconds)
        if not now() < self._due.get(memory, due) < due:  # Most writes find it due soon already.
            with self._changed:
                self._due[memory] = min(self._due.get(memory, due), due)
                self._changed.notify_all()

    def wait(self, memory: Memory, seconds: float | None) -> bool:
        """Until nothing more can be done for it now. Returns False if the time ran out."""
        self.wake(memory)
        with self._changed:
            return self._changed.wait_for(lambda: self._closed or not self._has_work(memory), seconds)

    def _has_work(self, memory: Memory) -> bool:
        return self._busy is memory or self._due.get(memory, LAST_TIME) <= now()

    def watch(self, memory: Memory) -> None:
        memory.space.listeners.append(lambda _: self.wake(memory, _GATHER_SECONDS))
        self.wake(memory, _GATHER_SECONDS)

    def _run(self) -> None:
        while memory := self._next():
            try:
                due = (
                    self._work(memory)
                    if self._service.loaded(memory.space.account, memory.space.owner) is memory
                    else None
                )
            except Exception:  # A job's boundary. A lease that it held runs out, and counts as an attempt.
                log.exception("Distillation stopped")
                due = now() + _AFTER_TROUBLE_MS
            with self._changed:
                self._busy = None
                if due is not None:
                    self._due[memory] = min(self._due.get(memory, due), due)
                self._changed.notify_all()

    def _next(self) -> Memory | None:
        with self._changed:
            while not self._closed:
                memory = min(self._due, key=self._due.__getitem__, default=None)
                if memory and self._due[memory] <= now():
                    self._busy = memory
                    del self._due[memory]
                    return memory
                # A wait does not count the time that the machine sleeps.
                self._changed.wait(min((self._due[memory] - now()) / 1000, _LONGEST_WAIT) if memory else None)
        return None

    def _work(self, memory: Memory) -> int | None:
        """At most one call, so that users take turns. Returns when there is next something to do."""
        idle_at = commit_what_is_due(memory)
        queue.expire(memory)
        self._looked_at[memory] = queue.close_if_empty(memory, self._looked_at.get(memory, 0))
        if (settings := memory.settings()).llm_url and (lease := queue.lease(memory, lambda _: True)):
            with self._changed:
                self._asking = memory, lease
                self._changed.notify_all()
            outcome = endpoint.ask(settings, lease)
            self._asking = None
            if not self._closed:
                queue.finish(memory, lease.commit, lease.token, outcome)
            return now()
        with memory.space.read() as rows:
            return min(filter(None, (idle_at, queue.next_due(rows))), default=None)


def commit_what_is_due(memory: Memory) -> int | None:
    """Returns when the next conversation will have been idle for long enough.

    A client of the protocol commits its own sessions, so with no model to distil them they are left to it.
    """
    settings = memory.settings()
    with memory.space.read() as rows:
        live = rows.all(schema.sessions, "name live_tokens updated_at", live_count__gt=0) if settings.distil else []
    ours = [row for row in live if settings.llm_url or earlier.host_of(row.name)]
    idle_at = {row.name: row.updated_at + 1000 * settings.idle_seconds for row in ours}
    due = [row.name for row in ours if idle_at[row.name] <= now() or row.live_tokens >= settings.commit_tokens]
    for name in memory.indexer.priority.yielding(due):
        with memory.space.write() as rows:
            if session := rows.first(schema.sessions, name=name):
                sessions.commit(rows, session, 0 if idle_at[name] <= now() else session.keep_recent, requested=False)
    return min((time for time in idle_at.values() if time > now()), default=None)
