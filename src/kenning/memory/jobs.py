"""Long work, kept as rows so that it survives a restart. A job must be safe to run again from its start."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kenning.errors import Denied, Invalid, KenningError, NotFound, TooLarge
from kenning.memory import uploads
from kenning.memory.user import Memory
from kenning.records import now
from kenning.store.schema import jobs
from kenning.store.space import Record, Rows

OPEN, ENDED = ["pending", "running"], ["completed", "failed", "cancelled"]
MAX_OPEN = 10_000
_ATTEMPTS, _AT_ONCE = 3, 3
_KEPT_MS = 7 * 86_400_000

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """The job was cancelled, or the server is stopping."""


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


def add(rows: Rows, kind: str, subject: str, input: dict[str, Any]) -> int:
    """`Jobs.wake` runs it, once the transaction has ended."""
    if rows.count(jobs, status=OPEN) >= MAX_OPEN:
        raise TooLarge(f"{MAX_OPEN:,} jobs are waiting already. Try again when some are done.")
    rows.delete(jobs, status=ENDED, updated_at__lt=now() - _KEPT_MS)
    fresh = {"status": "pending", "attempts": 0, "progress": {}, "result": {}, "error": ""}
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

    def wake(self, memory: Memory, kind: str) -> None:
        with self._changed:
            if (memory, kind) not in self._lanes:
                threading.Thread(target=self._lane, args=(memory, kind), name=kind, daemon=True).start()
            self._lanes[memory, kind] = True

    def wait(self, memory: Memory, id: int | None = None, seconds: float | None = None) -> bool:
        """For one job, or for all of the user's. Returns False if the time ran out."""

        def ended() -> bool:
            if not any(owner is memory for owner, _ in self._lanes):
                return True
            with memory.space.read() as rows:
                return id is not None and get(rows, id).status not in OPEN

        with self._changed:
            return self._changed.wait_for(ended, seconds)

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
                    self._changed.notify_all()
                    return
                self._lanes[memory, kind] = False
            try:
                while not self._stopping.is_set() and self._run_next(memory, kind):
                    pass
            except Exception:  # The database failed. The job stays open, for the next wake or start.
                log.exception("A job could not be recorded")

    def _run_next(self, memory: Memory, kind: str) -> bool:
        with self._slots:
            with memory.space.write() as rows:
                if (job := rows.first(jobs, order="id", kind=kind, status=OPEN)) is None:
                    return False
                rows.update(jobs, {"status": "running", "attempts": job.attempts + 1}, id=job.id)
            try:
                if job.attempts >= _ATTEMPTS:
                    raise KenningError(f"The server died {_ATTEMPTS} times while it ran this.")
                result = self.kinds[kind](Job(job.id, memory, job.subject, job.input, self._stopping))
            except Interrupted:
                with memory.space.write() as rows:
                    rows.update(jobs, {"status": "pending", "attempts": job.attempts}, id=job.id, status="running")
            except (KenningError, OSError) as error:
                self._end(memory, job, "failed", {"denied": isinstance(error, Denied)}, str(error))
            except Exception as error:  # A job's boundary.
                log.exception("A job failed")
                self._end(memory, job, "failed", error=f"An unexpected {type(error).__name__}. See server.log.")
            else:
                self._end(memory, job, "completed", result)
        return True

    def _end(self, memory: Memory, job: Record, status: str, result: Any = None, error: str = "") -> None:
        """The input goes, since a URL may hold a password."""
        with memory.space.write() as rows:
            ending = {"status": status, "input": {}, "result": result or {}, "error": error, "updated_at": now()}
            rows.update(jobs, ending, id=job.id, status=OPEN)
        if scratch := job.input.get("scratch"):
            uploads.discard(memory.home, memory.space, scratch)
        with self._changed:
            self._changed.notify_all()
