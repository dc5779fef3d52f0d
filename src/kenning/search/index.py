"""One space's passages, in memory: a row of facts each, their terms and their vectors.

Rows are in order of id and are never moved. Row 0 is empty and stands for "no neighbour". Not safe for two threads.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kenning.records import Kind
from kenning.search.arrays import Array, grown
from kenning.search.postings import Postings
from kenning.search.terms import term_ids
from kenning.search.vectors import Vectors
from kenning.text import cues
from kenning.text.tokens import count_tokens

COLUMNS = {
    # A passage's own fields come first, then what `analyse` finds, in its order.
    "id": np.int64,
    "scope": np.int32,
    "source": np.int32,
    "time": np.int64,
    "kind": np.int8,
    "part": np.int32,
    "tokens": np.int16,
    "length": np.int16,
    "speaker": np.uint64,
    "asks": np.bool_,
    "tells_time": np.bool_,
    "tells_cause": np.bool_,
    "rules": np.int8,
    "restates": np.bool_,
    "previous": np.int32,
    "next": np.int32,
    "alive": np.bool_,
    "embedded": np.bool_,
}
_SAMPLE, _CUED = 256, 600
_SPEAKER = re.compile(r"([^\W\d_]{1,20})(?: [^\W\d_]{1,20}){0,2}(?:: |：)")


class Passage(NamedTuple):
    id: int
    scope: int
    source: int
    """Its session's id, or its file's id negated."""
    time: int
    kind: int
    part: int
    text: str
    restates: bool = False
    """Whether it is a model's summary of passages that are found wherever it is."""


class Analysed(NamedTuple):
    """Passages made ready for `Index.add`. This is the slow half of indexing, and needs no lock."""

    columns: dict[str, Sequence[int]]
    terms: list[list[int]]


def analyse(passages: Iterable[Passage]) -> Analysed:
    terms, facts = [], []
    for passage in passages:
        *stored, text, restates = passage
        terms.append(term_ids(text))
        size, head = (count_tokens(text), min(len(terms[-1]), 30_000)), text[:_CUED].lower()
        wording = (bool(cues.TIME.search(head)), bool(cues.CAUSE.search(head)), min(len(cues.RULE.findall(head)), 9))
        facts.append((*stored, *size, _speaker(text), text.rstrip().endswith(("?", "？")), *wording, restates))
    return Analysed(dict(zip(COLUMNS, zip(*facts, strict=True), strict=False)), terms)


def _speaker(text: str) -> int:
    """The last term of a leading `Name: `, as transcripts of several people have."""
    label = _SPEAKER.match(text)
    return (term_ids(label[1]) or [0])[-1] if label else 0


@dataclass(frozen=True)
class View:
    """The rows that some scopes can see, and what is typical of them."""

    visible: Array
    library: bool
    """Whether they are documents and skills, or else conversations and memories."""
    count: int
    spoken: int
    """How many were said in a conversation."""
    mean_length: float
    embedded: Array
    """The visible rows that have a vector."""
    sample: Array
    """An evenly spaced few of their vectors."""

    @cached_property
    def sample_sum(self) -> Array:
        total: Array = self.sample.sum(axis=0)
        return total


class Index:
    def __init__(self) -> None:
        self.size = 1
        self.columns: dict[str, Array] = {name: np.zeros(1, kind) for name, kind in COLUMNS.items()}
        self.postings = Postings()
        self.vectors = Vectors(1)
        self.ends: dict[int, int] = {}
        """The last row of each source's chain of neighbours."""
        self.has_library = False
        """Whether a document or a skill was ever added."""
        self._views: dict[tuple[int, ...], View] = {}

    def __getitem__(self, column: str) -> Array:
        return self.columns[column][: self.size]

    def bytes_held(self) -> int:
        rows = (*self.columns.values(), self.vectors.values, *self.vectors.signs)
        postings = (array for segment in self.postings.segments for array in segment)
        samples = (view.sample for view in list(self._views.values()))
        return sum(array.nbytes for array in (*(array[: self.size] for array in rows), *postings, *samples))

    def last_id(self) -> int:
        return int(self.columns["id"][self.size - 1])

    def rows(self, ids: Sequence[int] | Array) -> Array:
        """The row of each id, or 0 for one that is not here."""
        at = np.minimum(self["id"].searchsorted(np.asarray(ids, np.int64)), self.size - 1)
        return np.where((self["id"][at] == ids) & self["alive"][at], at, 0)

    def add(self, analysed: Analysed) -> None:
        """Ids must be higher than any so far."""
        first, self.size = self.size, self.size + len(analysed.terms)
        self.columns = {name: grown(column, self.size) for name, column in self.columns.items()}
        for name, values in analysed.columns.items():
            self.columns[name][first : self.size] = values
        self.columns["alive"][first : self.size] = True
        self.has_library |= max(analysed.columns["kind"]) >= Kind.DOCUMENT
        self.postings.add(first, analysed.terms)
        self.vectors.reserve(self.size)
        for row, (kind, source) in enumerate(
            zip(analysed.columns["kind"], analysed.columns["source"], strict=True), first
        ):
            if kind != Kind.TOOL:  # A question and its answer stay neighbours, whatever ran between them.
                self._link(row, source)
        self._views.clear()

    def remove(self, ids: Sequence[int]) -> int:
        rows = self.rows(ids)
        rows = rows[rows > 0]
        previous, following = self["previous"], self["next"]
        for row in rows[self["kind"][rows] != Kind.TOOL].tolist():
            before, after = previous[row], following[row]
            following[before], previous[after] = after, before
            if not after:
                self.ends[int(self["source"][row])] = int(before)
        previous[0] = following[0] = 0
        for name in COLUMNS.keys() - {"id"}:
            self[name][rows] = 0
        self.vectors.erase(rows)
        self._views.clear()
        return len(rows)

    def rescope(self, ids: Sequence[int], scopes: Sequence[int]) -> None:
        self["scope"][self.rows(ids)] = scopes
        self._views.clear()

    def reset_vectors(self, width: int) -> None:
        self.vectors = Vectors(width)
        self.vectors.reserve(self.size)
        self["embedded"][:] = False
        self._views.clear()

    def put_vectors(self, ids: Sequence[int], vectors: Array) -> None:
        rows = self.rows(ids)
        self.vectors.put(rows[rows > 0], vectors[rows > 0])
        self["embedded"][rows[rows > 0]] = True
        self._views.clear()

    def unembedded(self) -> Array:
        """Their rows, oldest first."""
        return (self["alive"] > self["embedded"]).nonzero()[0]

    def view(self, scopes: Sequence[int], library: bool = False, restated: bool = True) -> View:
        key = (library, restated, *scopes)
        if key not in self._views:
            if len(self._views) >= 8:
                self._views.clear()
            few = len(scopes) <= 8  # Comparing is far quicker than `isin` for a few.
            inside = np.any([self["scope"] == s for s in scopes], axis=0) if few else np.isin(self["scope"], scopes)
            if self.has_library or library:
                inside &= (self["kind"] >= Kind.DOCUMENT) == library
            if not restated:
                inside &= ~self["restates"]
            self._views[key] = self.view_of(self["alive"] & inside, library)
        return self._views[key]

    def view_of(self, visible: Array, library: bool) -> View:
        # Tool calls can outnumber everything else, and say nothing of what is typical of the talk.
        speech = visible & (self["kind"] != Kind.TOOL)
        count, prose, spoken = (
            int(np.count_nonzero(m)) for m in (visible, speech, visible & (self["kind"] < Kind.TOOL))
        )
        embedded = (visible & self["embedded"]).nonzero()[0]
        spaced = embedded[:: 1 + len(embedded) // (16 * _SAMPLE)]
        spaced = spaced[speech[spaced]]
        sample = self.vectors.get(spaced[:: 1 + len(spaced) // _SAMPLE])
        mean_length = int((self["length"] * speech).sum()) / max(prose, 1)
        return View(visible, library, count, spoken, mean_length, embedded, sample)

    def _link(self, row: int, source: int) -> None:
        """Neighbours are in order of time, which a late arrival is not."""
        time, previous, following = self.columns["time"], self.columns["previous"], self.columns["next"]
        before, after = self.ends.get(source, 0), 0
        while before and time[before] > time[row]:
            before, after = previous[before], before
        previous[row], following[row] = before, after
        if before:
            following[before] = row
        if after:
            previous[after] = row
        else:
            self.ends[source] = row
