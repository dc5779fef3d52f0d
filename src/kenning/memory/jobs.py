"""Long work, kept as rows so that it survives a restart. A job must be safe to run again from its start.

Of the servers that share a database, the one with the lease runs it. Each of its writes first checks that no other has
taken the job over.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

from kenning.errors import Denied, Disconnected, Invalid, KenningError, NotFound, TooLarge, Unavailable
from kenning.memory import uploads
from kenning.memory.user import Memory
from kenning.records import now
from kenning.store.schema import jobs
from kenning.store.space import Record, Rows

OPEN, ENDED = ["pending", "running"], ["completed", "failed", "cancelled"]
MAX_OPEN = 10_000
_ATTEMPTS, _AT_ONCE, _POLL_SECONDS = 3, 3, 0.1
_RETRY_SECONDS = 3
_KEPT_MS = 7 * 86_400_000

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """The job was cancelled or taken over, or the server is stopping."""


@dataclass(frozen=True)
class Job:
    id: int
    memory: Memory
    subject: str
    input: dict[str, Any]
    """Its `scratch`, if any, names a folder of `uploads` that goes when the job ends."""
    stopping: threading.Event

    def report(self, **progress: Any) -> None:
        """Call often: this is where a job is stopped."""
        with self.memory.space.write() as rows:
            if self.stopping.is_set() or not rows.first(jobs, "id", id=self.id, status="running"):
                raise Interrupted
            rows.update(jobs, {"progress": progress, "updated_at": now()}, id=self.id)


def add(rows: Rows, kind: str, subject: str, input: dict[str, Any], anywhere: bool = False) -> int:
    """`Jobs.wake` runs it, once the transaction has ended. `anywhere` says that it needs nothing on this machine."""
    if rows.count(jobs, status=OPEN) >= MAX_OPEN:
        raise TooLarge(f"{MAX_OPEN:,} jobs are waiting already. Try again when some are done.")
    rows.delete(jobs, status=ENDED, updated_at__lt=now() - _KEPT_MS)
    fresh: dict[str, Any] = {"status": "pending", "attempts": 0, "progress": {}, "result": {}, "error": ""}
    fresh["server"] = None if anywhere else rows.space.database.server or None
    return rows.add(jobs, kind=kind, subject=subject, input=input, created_at=now(), updated_at=now(), **fresh)


def get(rows: Rows, id: int) -> Record:
    if job := rows.first(jobs, id=id):
        return job
    raise NotFound(f"There is no job {id}. One that has ended is kept for a week.")


def outcome(job: Record) -> dict[str, Any]:
    """The result of a job that has ended, or its failure."""
    if job.status != "completed":
        raise (Denied if job.result.get("denied") else Invalid)(job.error or "It was cancelled.")
    return dict(job.result)


def summary(job: Record) -> dict[str, Any]:
    return {name: getattr(job, name) for name in ("id", "kind", "subject", "status", "progress", "result", "error")}


def recent(rows: Rows) -> list[dict[str, Any]]:
    """Those under way, and those that failed in the last day."""
    failed = rows.all(jobs, "", "-id", 5, status="failed", updated_at__gt=now() - 86_400_000)
    return [summary(job) for job in rows.all(jobs, "", "id", 10, status=OPEN) + failed]


class Jobs:
    """Each user's jobs of one kind run in order, on a thread that lives while there are any."""

    def __init__(self) -> None:
        self.kinds: dict[str, Callable[[Job], dict[str, Any]]] = {}
        """What runs each kind of job, and returns its result. Fill it in before the first `wake`."""
        self._lanes: dict[tuple[Memory, str], bool] = {}
        """For each that runs, whether a job was added since it last looked."""
        self._changed = threading.Condition()
        self._slots = threading.Semaphore(_AT_ONCE)
        self._stopping = threading.Event()
        self._endings = 0
        self._life = secrets.token_hex(8)
        """Begins each lease of this process, which so knows that it did not die of the job."""

    def wake(self, memory: Memory, kind: str) -> None:
        with self._changed:
            if (memory, kind) not in self._lanes:
                threading.Thread(target=self._lane, args=(memory, kind), name=kind, daemon=True).start()
            self._lanes[memory, kind] = True

    def wait(self, memory: Memory, id: int | None = None, seconds: float | None = None) -> bool:
        """For one job, or for all of the user's. Returns False if the time ran out."""
        deadline, is_shared = time.monotonic() + (inf if seconds is None else seconds), memory.space.database.is_shared
        while True:
            with self._changed:
                endings, is_here = self._endings, any(owner is memory for owner, _ in self._lanes)
            with memory.space.read() as rows:
                if not (is_here or (is_shared and (id is not None or _open_here(rows)))):
                    return True
                if id is not None and get(rows, id).status not in OPEN:
                    return True
            if (left := deadline - time.monotonic()) <= 0:
                return False
            with self._changed:
                if endings == self._endings:  # Another server's ending is not announced.
                    self._changed.wait(min(left, _POLL_SECONDS if is_shared else 60))

    def cancel(self, memory: Memory, id: int) -> None:
        with memory.space.read() as rows:
            job = get(rows, id)
        self._end(memory, job, "cancelled")

    def cancel_all(self, memory: Memory) -> None:
        with memory.space.write() as rows:
            rows.update(jobs, {"status": "cancelled"}, status=OPEN)
        self.wait(memory, seconds=10)

    def close(self) -> None:
        self._stopping.set()
        with self._changed:
            self._changed.wait_for(lambda: not self._lanes, 5)

    def _lane(self, memory: Memory, kind: str) -> None:
        while True:
            with self._changed:
                if not self._lanes[memory, kind]:
                    del self._lanes[memory, kind]
                    self._announce()
                    return
                self._lanes[memory, kind] = False
            try:
                while not self._stopping.is_set() and self._run_next(memory, kind):
                    pass
            except Exception as error:  # The database failed, and the job stays open.
                log.exception("A job could not be recorded")
                # On a shared database, whichever server next looks for open jobs takes it up.
                is_ours = isinstance(error, Unavailable) and not memory.space.database.is_shared
                if is_ours and not self._stopping.wait(_RETRY_SECONDS):
                    self.wake(memory, kind)

    def _run_next(self, memory: Memory, kind: str) -> bool:
        with self._slots, memory.space.database.lease(memory.space.id, kind) as is_ours:
            if not (is_ours and (job := self._take(memory, kind))):
                return False
            try:
                if job.attempts > _ATTEMPTS:
                    raise KenningError(f"The server died {_ATTEMPTS} times while it ran this.")
                with memory.space.fenced(partial(_check, job)):
                    result = self.kinds[kind](Job(job.id, memory, job.subject, job.input, self._stopping))
            except Interrupted:
                with memory.space.write() as rows:
                    again = {"status": "pending", "attempts": job.attempts - 1}
                    rows.update(jobs, again, id=job.id, status="running", lease=job.lease)
            except Disconnected:
                raise
            except (KenningError, OSError) as error:
                self._end(memory, job, "failed", {"denied": isinstance(error, Denied)}, str(error))
            except Exception as error:  # A job's boundary.
                log.exception("A job failed")
                self._end(memory, job, "failed", error=f"An unexpected {type(error).__name__}. See server.log.")
            else:
                self._end(memory, job, "completed", result)
            finally:
                if scratch := job.input.get("scratch"):
                    uploads.release(memory.home, memory.space, scratch)
        return True

    def _take(self, memory: Memory, kind: str) -> Record | None:
        with memory.space.write() as rows:
            if (job := _open_here(rows, kind=kind)) is None:
                return None
            has_survived = job.status == "running" and (job.lease or "").startswith(self._life)
            taken = {"attempts": job.attempts + (not has_survived), "lease": self._life + secrets.token_hex(8)}
            rows.update(jobs, {"status": "running", **taken}, id=job.id)
            return job._replace(**taken)

    def _end(self, memory: Memory, job: Record, status: str, result: Any = None, error: str = "") -> None:
        """The input goes, since a URL may hold a password."""
        with memory.space.write() as rows:
            if status != "cancelled" and rows.count(jobs, id=job.id, status=OPEN, lease__ne=job.lease):
                return  # Another server has taken it over.
            ending = {"status": status, "input": {}, "result": result or {}, "error": error, "updated_at": now()}
            rows.update(jobs, ending, id=job.id, status=OPEN)
        if scratch := job.input.get("scratch"):
            uploads.discard(memory.home, memory.space, scratch)
        self._announce()

    def _announce(self) -> None:
        with self._changed:
            self._endings += 1
            self._changed.notify_all()


def _open_here(rows: Rows, **filters: Any) -> Record | None:
    """The oldest that this server can run."""
    servers = (None, rows.space.database.server)
    found = (rows.first(jobs, order="id", status=OPEN, server=server, **filters) for server in servers)
    return min(filter(None, found), key=lambda job: job.id, default=None)


def _check(job: Record, rows: Rows) -> None:
    if not rows.first(jobs, "id", id=job.id, status="running", lease=job.lease):
        raise Interrupted
