"""Keep a space's index in step with its rows."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kenning.errors import Unavailable
from kenning.memory.priority import Priority
from kenning.search import snapshot
from kenning.search.index import Index, Passage, analyse
from kenning.search.prompts import Calibration
from kenning.store.schema import changes, embedders, passages, vectors
from kenning.store.space import Record, Rows, Space

SNAPSHOT_FROM = 1000
"""A smaller space is analysed again in about the time that a start takes anyway."""
_BATCH, _SMALL_WRITE = 5000, 16
_LONGEST_WAIT = 20
_PASSAGE = "id scope session_id file_id time kind part label text restates"


@dataclass(frozen=True)
class Chosen:
    """The embedder whose vectors the index holds."""

    id: int
    label: str
    calibration: Calibration

    @classmethod
    def of(cls, row: Record) -> "Chosen":
        return cls(row.id, f"{row.id}:{row.examples}", Calibration.from_bytes(row.calibration))


def searched(label: str | None, text: str) -> str:
    """A passage of a document is found by its file's name and its heading too."""
    return f"{label}\n{text}" if label else text


def snapshots_in(folder: Path) -> dict[int, Path]:
    """By the id of their space."""
    return {int(id): path for path in folder.glob("space-*.snapshot") if (id := path.stem[6:]).isdecimal()}


def _was_ever(rows: Rows, version: int | None) -> bool:
    """False if the database has been put back to before that version."""
    return not version or bool(rows.first(changes, "version", version=version))


class Indexer:
    def __init__(self, space: Space, folder: Path, priority: Priority) -> None:
        self.space, self.priority = space, priority
        self.chosen: Chosen | None = None
        self.used_at = time.monotonic()
        self.on_load: Callable[[], None] = lambda: None
        self._path = folder / f"space-{space.id}.snapshot"
        self._lock = threading.Lock()
        """Held while the index is searched or altered, and so only briefly."""
        self._following = threading.Lock()
        """Held while changes are read and analysed, which searches need not wait for."""
        self._saving = threading.RLock()
        self._index = Index()
        self._version: int | None = None
        self._owed = False
        """Whether a write has returned without being indexed."""
        self._unsaved, self._closed = 0, False
        space.listeners.append(self._on_write)

    @contextmanager
    def current(self, rows: Rows) -> Iterator[Index]:
        """The index, held for the caller alone, with every acknowledged write in it."""
        needed = latest = rows.version()
        while (before := self.space.unacknowledged.get(needed)) is not None:
            needed = before
        is_caught_up = False
        while True:  # It may be unloaded between these two steps.
            with self._lock:
                self.used_at = time.monotonic()
                if self._version is not None and (is_caught_up or needed <= self._version <= latest):
                    yield self._index
                    return
            with self.priority.waiting_for_bulk_work():
                self.catch_up(rows)
            is_caught_up = True

    def size(self) -> int:
        """In bytes, and 0 while it is not loaded."""
        return 0 if self._version is None else self._index.bytes_held()

    def unload(self) -> bool:
        """Drop the index from memory, unless somebody uses it meanwhile. The next search loads it again."""
        used_at = self.used_at
        with self._saving:
            self.save()
            with self._following, self._lock:
                if self.used_at == used_at:
                    self._index, self._version, self._unsaved = Index(), None, 0
                return self._version is None

    def is_ready(self) -> bool:
        return self._version is not None and not (self._owed and self._following.locked())

    def catch_up(self, rows: Rows, patient: bool = False) -> None:
        if not self._following.acquire(timeout=-1 if patient else _LONGEST_WAIT):
            raise Unavailable("The search index is being rebuilt from the database. Try again shortly.")
        try:
            self._owed, version = False, rows.version()
            if self._version not in (None, version) and not _was_ever(rows, self._version):
                with self._lock:
                    self._version = None
            if self._version is None:
                self._open(rows, version)
                self._version, self.used_at = version, time.monotonic()
                self.on_load()
            elif self._version < version:
                self._follow(rows, self._version, version)
            self._version = version
        finally:
            self._following.release()

    def use(self, chosen: Chosen) -> None:
        with self.space.read() as rows, self._following:
            if self._version is not None and (not self.chosen or self.chosen.label != chosen.label):
                self._switch(rows, chosen)

    def _on_write(self, count: int) -> None:
        """A large write indexes itself before it returns, so that no search has to."""
        self._owed = self._owed or count <= _SMALL_WRITE
        if count > _SMALL_WRITE and self._version is not None:
            with suppress(Unavailable), self.space.read() as rows:  # It is stored: the next search tries again.
                self.catch_up(rows)

    def purge(self) -> None:
        """Leave no trace of deleted passages on disk. The next `save` writes a snapshot without them."""
        with self._saving:
            snapshot.discard(self._path)
            self._unsaved += self._index.size

    def close(self) -> None:
        """Its space is being erased, so it may never write a snapshot again."""
        self._closed = True
        self.purge()
        self.unload()

    def save(self) -> None:
        """Write a snapshot, if it would spare the next start enough work. Failing to is no harm."""
        with self._saving, suppress(OSError, Unavailable):
            if self._closed or self._unsaved < max(SNAPSHOT_FROM, min(self._index.size // 20, 4 * SNAPSHOT_FROM)):
                return
            with self.space.read() as rows:
                self.catch_up(rows)
            with self._following:  # Nothing alters the index meanwhile, and searches only read it.
                arrays, self._unsaved = snapshot.freeze(self._index), 0
                stamp = snapshot.Stamp(self.space.epoch, self._version or 0, self.chosen.label if self.chosen else "")
            snapshot.save(self._path, arrays, stamp)

    def _open(self, rows: Rows, version: int) -> None:
        self._index, stamp = snapshot.load(self._path) or (Index(), None)
        if not stamp or stamp.epoch != self.space.epoch or not _was_ever(rows, stamp.version):
            snapshot.discard(self._path)
            self._index, stamp = Index(), snapshot.Stamp(self.space.epoch, version, "")
            while batch := rows.all(passages, _PASSAGE, "id", _BATCH, id__gt=self._index.last_id()):
                self._add(batch)
        latest = rows.first(embedders, order="-chosen_at")
        self.chosen = Chosen.of(latest) if latest else None
        if self.chosen and self.chosen.label != stamp.embedder:
            self._switch(rows, self.chosen)
        if self._follow(rows, stamp.version, version):  # A crash may have come between forgetting and purging.
            snapshot.discard(self._path)
            self._unsaved += self._index.size

    def _follow(self, rows: Rows, since: int, version: int) -> int:
        """Return how many passages were removed.

        A change names a passage, and whatever is stored for it now is the truth, so replaying one is harmless.
        """
        ids, removed = sorted(set(rows.column(changes, "passage_id", version__gt=since, version__le=version))), 0
        for start in range(0, len(ids), _BATCH):
            batch, last = ids[start : start + _BATCH], self._index.last_id()
            if known := [id for id in batch if id <= last]:
                scopes = dict(map(tuple, rows.all(passages, "id scope", id=known)))
                with self._lock:
                    removed += self._index.remove([id for id in known if id not in scopes])
                    self._index.rescope(list(scopes), list(scopes.values()))
                self._unsaved += len(known) // 4
            if batch[-1] > last:
                self._add(rows.all(passages, _PASSAGE, "id", id__gt=max(last, batch[0] - 1), id__le=batch[-1]))
            if self.chosen:
                self._put_vectors(rows.all(vectors, "passage_id data", passage_id=batch, embedder_id=self.chosen.id))
        return removed

    def _add(self, batch: list[Record]) -> None:
        if batch:
            each = (
                Passage(id, scope, session or -file, time, kind, part, searched(label, text), bool(restates))
                for id, scope, session, file, time, kind, part, label, text, restates in batch
            )
            analysed = analyse(self.priority.yielding(each, 10))
            with self._lock:
                self._index.add(analysed)
            self._index.postings.merge()
            self._unsaved += len(batch)

    def _switch(self, rows: Rows, chosen: Chosen) -> None:
        with self._lock:
            self.chosen = chosen
            self._index.reset_vectors(len(chosen.calibration.centre))
        mine, after = {"embedder_id": chosen.id}, 0
        while batch := rows.all(vectors, "passage_id data", "passage_id", _BATCH, passage_id__gt=after, **mine):
            self._put_vectors(batch)
            self._unsaved += len(batch)
            after = batch[-1].passage_id

    def _put_vectors(self, batch: list[Record]) -> None:
        if batch and self.chosen:
            ids, data = zip(*batch, strict=True)
            found = self.chosen.calibration.project(np.frombuffer(b"".join(data), "<f2").reshape(len(batch), -1))
            with self._lock:
                self._index.put_vectors(ids, found)
