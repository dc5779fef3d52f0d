"""Keep a space's index in step with its rows."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kenning.errors import Unavailable
from kenning.search import snapshot
from kenning.search.index import Index, Passage, analyse
from kenning.search.prompts import Calibration
from kenning.store.schema import changes, embedders, passages, vectors
from kenning.store.space import Record, Rows, Space

SNAPSHOT_FROM = 1000
"""A smaller space is analysed again in about the time that a start takes anyway."""
_BATCH = 5000
_LONGEST_WAIT = 20
_PASSAGE = "id scope session_id file_id time kind part text"


@dataclass(frozen=True)
class Chosen:
    """The embedder whose vectors the index holds."""

    id: int
    label: str
    calibration: Calibration

    @classmethod
    def of(cls, row: Record) -> "Chosen":
        return cls(row.id, f"{row.id}:{row.examples}", Calibration.from_bytes(row.calibration))


class Indexer:
    def __init__(self, space: Space, folder: Path) -> None:
        self.space = space
        self.chosen: Chosen | None = None
        self._path = folder / f"space-{space.id}.snapshot"
        self._lock = threading.Lock()
        self._saving = threading.Lock()
        self._index = Index()
        self._version: int | None = None
        self._unsaved = 0

    @contextmanager
    def current(self, rows: Rows) -> Iterator[Index]:
        """The index, held for the caller alone, with every acknowledged write in it."""
        if not self._lock.acquire(timeout=_LONGEST_WAIT):
            raise Unavailable("The search index is being rebuilt from the database. Try again shortly.")
        try:
            version = rows.version()
            if self._version is None:
                self._open(rows, version)
            if version != self._version:
                self._follow(rows, version)
            yield self._index
        finally:
            self._lock.release()

    def use(self, chosen: Chosen) -> None:
        with self.space.read() as rows, self.current(rows):
            if not self.chosen or self.chosen.label != chosen.label:
                self.chosen = chosen
                self._load_all_vectors(rows)

    def purge(self) -> None:
        """Leave no trace of deleted passages on disk. The next `save` writes a snapshot without them."""
        with self._saving:
            snapshot.discard(self._path)
            self._unsaved += self._index.size

    def save(self) -> None:
        """Write a snapshot, if it would spare the next start enough work. Failing to is no harm."""
        with self._saving, suppress(OSError, Unavailable):
            if self._unsaved < max(SNAPSHOT_FROM, min(self._index.size // 20, 4 * SNAPSHOT_FROM)):
                return
            with self.space.read() as rows, self.current(rows) as index:
                arrays, self._unsaved = snapshot.freeze(index), 0
                stamp = snapshot.Stamp(self.space.epoch, self._version or 0, self.chosen.label if self.chosen else "")
            snapshot.save(self._path, arrays, stamp)

    def _open(self, rows: Rows, version: int) -> None:
        latest = rows.first(embedders, order="-chosen_at")
        self.chosen = Chosen.of(latest) if latest else None
        self._index, stamp = snapshot.load(self._path) or (Index(), None)
        if not stamp or stamp.epoch != self.space.epoch or stamp.version > version:
            snapshot.discard(self._path)
            self._index, stamp = Index(), snapshot.Stamp(self.space.epoch, version, "")
            while batch := rows.all(passages, _PASSAGE, "id", _BATCH, id__gt=self._index.last_id()):
                self._add(batch)
        if self.chosen and self.chosen.label != stamp.embedder:
            self._load_all_vectors(rows)
        size, self._version = int(self._index["alive"].sum()), stamp.version
        before = self._index.size
        self._follow(rows, version)
        if self._index["alive"][:before].sum() < size:  # A crash came between forgetting and purging.
            snapshot.discard(self._path)

    def _follow(self, rows: Rows, version: int) -> None:
        """A change names a passage, and whatever is stored for it now is the truth, so replaying one is harmless."""
        ids = sorted(set(rows.column(changes, "passage_id", version__gt=self._version, version__le=version)))
        for start in range(0, len(ids), _BATCH):
            batch, last = ids[start : start + _BATCH], self._index.last_id()
            if known := [id for id in batch if id <= last]:
                scopes = {row.id: row.scope for row in rows.all(passages, "id scope", id=known)}
                self._index.remove([id for id in known if id not in scopes])
                self._index.rescope(list(scopes), list(scopes.values()))
                self._unsaved += len(known) // 4
            if batch[-1] > last:
                self._add(rows.all(passages, _PASSAGE, "id", id__gt=max(last, batch[0] - 1), id__le=batch[-1]))
            if self.chosen:
                self._put_vectors(rows.all(vectors, "passage_id data", passage_id=batch, embedder_id=self.chosen.id))
        self._version = version

    def _add(self, batch: list[Record]) -> None:
        if batch:
            self._index.add(analyse([Passage(id, s, session or -file, *rest) for id, s, session, file, *rest in batch]))
            self._unsaved += len(batch)

    def _load_all_vectors(self, rows: Rows) -> None:
        assert self.chosen
        self._index.reset_vectors(len(self.chosen.calibration.centre))
        mine, after = {"embedder_id": self.chosen.id}, 0
        while batch := rows.all(vectors, "passage_id data", "passage_id", _BATCH, passage_id__gt=after, **mine):
            self._put_vectors(batch)
            self._unsaved += len(batch)
            after = batch[-1].passage_id

    def _put_vectors(self, batch: list[Record]) -> None:
        if batch and self.chosen:
            raw = np.frombuffer(b"".join(row.data for row in batch), "<f2").reshape(len(batch), -1)
            self._index.put_vectors([row.passage_id for row in batch], self.chosen.calibration.project(raw))
