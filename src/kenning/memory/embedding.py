"""Give passages their vectors in the background, newest first, and queries theirs at once."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from kenning.embed import loader
from kenning.errors import Disconnected, KenningError, Unavailable
from kenning.memory.indexer import Chosen, Indexer, searched
from kenning.memory.priority import Priority
from kenning.records import now
from kenning.search import prompts
from kenning.search.arrays import Array
from kenning.search.query import Meaning
from kenning.settings import Settings
from kenning.store.schema import embedders, passages, vectors
from kenning.store.space import Record, Space

_BATCH = 128
_FEW, _FEW_SECONDS, _GATHER_SECONDS = 32, 0.1, 0.25
_LOADING = ("loading", "calibrating")
_FINGERPRINT = "Kenning keeps what was said, and recalls what matters."
_SAME_MODEL = 0.98
_FIRST_RETRY, _LAST_RETRY = 5, 1800
_TURN_SECONDS = 0.05  # The wait for another server's batch, or for the database.
_QUIET_SECONDS = 3  # A snapshot waits for this long a lull.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class State:
    stage: str
    """`off`, `loading`, `downloading`, `building`, `calibrating`, `ready` or `failed`."""
    done: int = 0
    total: int = 0
    detail: str = ""
    """The model's name when ready, and the reason when failed."""


@dataclass(frozen=True)
class _Active:
    embedder: loader.Embedder
    chosen: Chosen


class Embedding:
    def __init__(self, space: Space, priority: Priority, settings: Callable[[], Settings]) -> None:
        """Any space will do: it is for the embedders' rows, which are the server's."""
        self.state = State("loading")
        self.embedded = 0
        self._space, self._priority, self._settings = space, priority, settings
        self._watched: list[Indexer] = []
        self._queue: dict[Indexer, None] = {}
        """Those that may have passages without vectors. They take turns, a batch each."""
        self._active: _Active | None = None
        self._tried: loader.Choice | None = None
        self._retry_at, self._retry_gap = 0.0, _FIRST_RETRY
        self._changed = threading.Condition()
        self._poked, self._busy, self._closed = True, False, False
        self._written = self._in_hand = self._waiting = self._postponed = 0
        self._writers, self._writers_in_hand = set[Indexer](), set[Indexer]()
        self._pair = ThreadPoolExecutor(2, "embedding")
        self._thread = threading.Thread(target=self._run, name="embedding", daemon=True)

    def watch(self, indexer: Indexer) -> None:
        indexer.space.listeners.append(partial(self._on_write, indexer))
        with self._changed:
            self._watched.append(indexer)
            self._queue[indexer] = None
            self._poke()

    def unwatch(self, indexer: Indexer) -> None:
        with self._changed:
            self._watched.remove(indexer)
            self._queue.pop(indexer, None)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if self._thread.is_alive() and self.state.stage in ("ready", "off", "loading", "calibrating"):
            self._thread.join(5)

    @contextmanager
    def postponed(self) -> Iterator[None]:
        """For bulk writes. Until they end, the cores go to making them findable by keyword."""
        with self._changed:
            self._postponed += 1
        try:
            yield
        finally:
            with self._changed:
                self._postponed -= 1
                self._poke()

    def meaning(self, text: str) -> tuple[Meaning, int] | None:
        """A query's vector and its embedder's id, or None when keywords must answer alone."""
        active = self._active
        if not self.follow_settings() or active is None:
            return None
        try:
            vector = _checked(active.embedder.embed_query(text), active.chosen)
        except Unavailable as error:
            self._fail(error)
            self._poke()
            return None
        calibration = active.chosen.calibration
        return Meaning(calibration.project(vector), calibration), active.chosen.id

    def follow_settings(self) -> bool:
        """Whether the embedder that was last tried is the one that the settings ask for. If not, switch."""
        if self._choice() == self._tried:
            return True
        self._poke()
        return False

    def wait(self, seconds: float | None = None, retry: bool = False) -> bool:
        """Until every passage has its vector, or none can be made. Returns False if the time ran out."""
        if retry and self.state.stage == "failed":
            self._retry_at = 0
            self._poke()
        self.follow_settings()
        with self._changed:
            if self._written:
                self._poke()
            self._waiting += 1
            done = self._changed.wait_for(lambda: self._closed or not (self._poked or self._busy), seconds)
            self._waiting -= 1
            return done

    def is_ready(self, *asking: Indexer) -> bool:
        """Whether a query would wait for no endpoint, no model that is loading, and no last few vectors."""
        local = self._tried is not None and self._tried.kind != "endpoint"
        return local and self.state.stage not in _LOADING and not self._has_a_few(asking)

    def _has_a_few(self, asking: tuple[Indexer, ...]) -> bool:
        is_few = self._active is not None and not self._postponed and 0 < self._written + self._in_hand <= _FEW
        return is_few and any(one in self._writers or one in self._writers_in_hand for one in asking)

    def finish_a_few(self, *asking: Indexer) -> None:
        """What was just written there gets its vector before a recall. Nobody waits for a backlog, or for others."""
        if self._has_a_few(asking):
            self.wait(_FEW_SECONDS)

    def wait_until_loaded(self, seconds: float) -> None:
        """A model that is on disk loads in a moment. A download is not waited for."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self.state.stage not in _LOADING, seconds)

    def _choice(self) -> loader.Choice:
        settings = self._settings()
        return loader.Choice(
            settings.embedder, settings.embedding_url, settings.embedding_model, settings.embedding_key
        )

    def _on_write(self, indexer: Indexer, count: int) -> None:
        if threading.current_thread() is not self._thread:
            with self._changed:
                self._written += count
                self._writers.add(indexer)
                self._queue[indexer] = None
                if self._written == count or self._written > _BATCH:
                    self._changed.notify_all()

    def _poke(self) -> None:
        with self._changed:
            self._poked = True
            self._changed.notify_all()

    def _report(self, stage: str, done: int = 0, total: int = 0, detail: str = "") -> bool:
        with self._changed:
            self.state = State(stage, done, total, detail)
            self._changed.notify_all()
        return not self._closed and self._choice() == self._tried

    def _fail(self, error: Exception) -> None:
        self._active = None
        self._retry_at = time.monotonic() + self._retry_gap
        self._retry_gap = min(4 * self._retry_gap, _LAST_RETRY)
        self._report("failed", detail=str(error) if isinstance(error, KenningError | OSError) else type(error).__name__)
        log.warning("Embedding stopped. `kenning status` says why", exc_info=error)

    def _run(self) -> None:
        while not self._closed:
            with self._changed:
                # Writes come in bursts. One transaction for a burst keeps out of the writers' way.
                self._changed.wait_for(lambda: self._poked or self._closed or self._written > _BATCH, _GATHER_SECONDS)
                self._poked, self._busy, self._in_hand, self._written = False, True, self._written, 0
                self._writers_in_hand, self._writers = self._writers, set()
            try:
                self._work()
            except Exception as error:  # noqa: BLE001  (a job's boundary: `status` shows the reason)
                self._fail(error)
            with self._changed:
                self._busy, self._in_hand = False, 0
                self._changed.notify_all()
            if not self._sleep(_QUIET_SECONDS):
                for indexer in list(self._watched):
                    indexer.save()
                self._sleep(max(self._retry_at - time.monotonic(), 0) if self.state.stage == "failed" else None)

    def _sleep(self, seconds: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._poked or self._closed or self._written > 0, seconds)

    def _work(self) -> None:
        while not self._closed:
            choice = self._choice()
            if choice != self._tried or (self.state.stage == "failed" and time.monotonic() >= self._retry_at):
                self._activate(choice)
            with self._changed:
                if (indexer := next(iter(self._queue), None)) is None or (self._postponed and not self._waiting):
                    return
                del self._queue[indexer]
            try:
                with indexer.space.database.lease(indexer.space.id, "embedding") as is_ours:
                    if is_ours:
                        self._take_turn(indexer)
                        continue
            except Disconnected:
                pass
            except Exception:
                if indexer in self._watched and indexer.space.exists():  # Otherwise its user was deleted meanwhile.
                    raise
                continue
            with self._changed:
                self._queue |= {indexer: None} if indexer in self._watched else {}
            time.sleep(_TURN_SECONDS)

    def _take_turn(self, indexer: Indexer) -> None:
        with indexer.space.read() as rows:
            indexer.catch_up(rows, patient=True)
            if self._active:  # Another server may have chosen another embedder since.
                indexer.use(self._active.chosen)
            with indexer.current(rows) as index:
                ids = index["id"][index.unembedded()[-_BATCH:]].tolist()
            active = self._active
            if not (active and ids):
                return
            batch = rows.all(passages, "id label text", "-id", id=ids)
        found = self._embed(active.embedder, [searched(row.label, row.text) for row in batch])
        self._store(indexer.space, active, [row.id for row in batch], found)
        with self._changed:
            self._queue[indexer] = None

    def _activate(self, choice: loader.Choice) -> None:
        self._active, self._tried = None, choice
        if choice.kind == "none":
            self._report("off")
            return
        self._report("loading")
        embedder = loader.load(choice, self._report)
        chosen = self._recognise(embedder)
        for indexer in list(self._watched):
            indexer.use(chosen)
        with self._changed:
            self._queue |= dict.fromkeys(self._watched)
        self._active = _Active(embedder, chosen)
        self._report("ready", detail=embedder.name)

    def _recognise(self, embedder: loader.Embedder) -> Chosen:
        """Find the embedder's row by its name and its fingerprint, or calibrate it as a new one."""
        space, fingerprint = self._space, embedder.embed_passages([_FINGERPRINT])[0]
        with space.read() as rows:
            everyone = rows.all(embedders, order="-chosen_at")
        known = _among(everyone, embedder.name, fingerprint)
        calibrated = known is not None and known.examples == prompts.examples_digest()
        if calibrated and known is everyone[0]:
            return Chosen.of(everyone[0])
        values: dict[str, object] = {"chosen_at": now()}
        if not calibrated:
            self._report("calibrating")
            calibration = prompts.calibrate(self._embed(embedder, prompts.examples()[0]))
            values |= {"examples": prompts.examples_digest(), "calibration": calibration.to_bytes()}
        with space.write() as rows:
            known = _among(rows.all(embedders), embedder.name, fingerprint)  # Another server may have been quicker.
            id = (
                known.id
                if known
                else rows.add(embedders, name=embedder.name, fingerprint=fingerprint.tobytes(), **values)
            )
            rows.update(embedders, values, id=id)
            return Chosen.of(rows.all(embedders, id=id)[0])

    def _embed(self, embedder: loader.Embedder, texts: list[str]) -> Array:
        def batch(at: int) -> Array:
            return embedder.embed_passages(texts[at : at + embedder.batch])

        starts = range(0, len(texts), embedder.batch)
        # A second core is taken only while somebody is waiting for the result.
        if self._waiting and len(starts) > 1:
            parts = list(self._pair.map(batch, starts))
        else:
            parts = list(map(batch, self._priority.yielding(starts)))
        return np.concatenate(parts) if parts else np.zeros((0, 0))

    def _store(self, space: Space, active: _Active, ids: list[int], found: Array) -> None:
        with space.write() as rows:
            kept = set(rows.column(passages, "id", id=ids))  # Some may have been forgotten meanwhile.
            new = [
                {
                    "passage_id": id,
                    "embedder_id": active.chosen.id,
                    "data": _checked(vector, active.chosen).astype("<f2").tobytes(),
                }
                for id, vector in zip(ids, found, strict=True)
                if id in kept
            ]
            rows.delete(vectors, passage_id=ids)
            rows.put(vectors, new)
            rows.changed.update(kept)
        self.embedded += len(new)
        self._retry_gap = _FIRST_RETRY


def _among(known: list[Record], name: str, fingerprint: Array) -> Record | None:
    return next((row for row in known if row.name == name and _alike(row.fingerprint, fingerprint)), None)


def _alike(stored: bytes, vector: Array) -> bool:
    return len(stored) == vector.nbytes and float(np.frombuffer(stored, np.float32) @ vector) > _SAME_MODEL


def _checked(vector: Array, chosen: Chosen) -> Array:
    if len(vector) != len(chosen.calibration.centre):
        raise Unavailable("the embedder's vectors changed size, so it is another model")
    return vector
