"""The first stage of a search: a few hundred likely rows, and what the query has in common with each."""

from dataclasses import dataclass

import numpy as np

from kenning.records import Kind
from kenning.search.arrays import Array, top
from kenning.search.index import Index, View
from kenning.search.query import Query

_SEEDS = 50
_DAY = 86_400_000
_PRIOR = 20  # A scope's own statistics count fully only once it holds many more passages than this.


@dataclass(frozen=True)
class Similarity:
    """In units of the embedder's spread, unless noted."""

    raw: Array
    standing: Array
    """With the scope's own centre taken out of both sides, in standard deviations above the scope's mean."""
    commonness: Array
    """How like the scope's centre a passage is, in standard deviations. A common one is near every query."""
    typical: float
    """The query's mean similarity to the scope: whether it belongs to this project's world at all."""
    variation: float


@dataclass(frozen=True)
class Pool:
    """Arrays with one entry for each gathered row. Entry 0 is the empty row."""

    rows: Array
    candidates: Array
    """The entries that may be hits. The others are only their context."""
    repeat: int
    """The entry in which the user last said just what the query says, or 0."""
    previous: Array
    next: Array
    counts: Array
    """Terms by entries."""
    rarity: Array
    known: Array
    """For each term, whether anything visible holds it."""
    similarity: Similarity | None


def saturate(counts: Array, relative_length: Array) -> Array:
    """BM25's weight for a term's count."""
    weights: Array = counts * 2.2 / (counts + 0.48 + 0.72 * relative_length)
    return weights


def nearness_in_time(times: Array, query: Query) -> Array:
    """1 within a period that the query names, fading over the days after it, when people still tell of it."""
    late = (times - query.periods[:, 1:]) / (5 * _DAY)
    nearness: Array = (np.exp(-np.maximum(late, 0)) * (times >= query.periods[:, :1] - _DAY // 2)).max(
        axis=0, initial=0
    )
    return nearness


def gather(index: Index, view: View, query: Query, hidden: Array, wanted: int = 0) -> Pool:
    """`hidden` rows are neither hits nor context."""
    allowed = _without(view.visible, hidden)
    postings = index.postings.find(query.terms)
    repeats = _repeats(index, query, postings, allowed)
    allowed = _without(allowed, repeats[:-1])
    postings = [(rows[keep], counts[keep]) for rows, counts in postings for keep in [allowed[rows]]]
    frequency = np.array([len(rows) for rows, _ in postings])
    rarity = np.log1p((view.count + _PRIOR - frequency + 0.5) / (frequency + 0.5)).astype(np.float32)
    count = max(_SEEDS, wanted)
    seeds = _seeds(index, query, *_keyword_scores(index, view, postings, rarity), count)
    scale = _Scale(view, query) if query.meaning and len(view.sample) and 2 * len(view.embedded) >= view.count else None
    if scale:
        near = index.vectors.shortlist(view.embedded, scale.direction)
        near = near[allowed[near]]
        seeds += _seeds(index, query, near, scale.measure(index, near).standing, count)

    def widen(rows: Array, *columns: str) -> Array:
        beside = np.concatenate([index[column][rows] for column in columns])
        return np.union1d(rows, beside[allowed[beside]])

    candidates = widen(widen(np.concatenate([*seeds, repeats[-1:]]), "next"), "previous", "next")
    rows = np.append(0, widen(widen(candidates, "previous", "next"), "previous"))
    return Pool(
        rows,
        rows.searchsorted(candidates),
        int(rows.searchsorted(repeats[-1])) if len(repeats) else 0,
        _entries(rows, index["previous"][rows]),
        _entries(rows, index["next"][rows]),
        _counts(rows, postings),
        rarity,
        frequency > 0,
        scale.measure(index, rows) if scale else None,
    )


def _without(visible: Array, rows: Array) -> Array:
    if len(rows):
        visible = visible.copy()
        visible[rows] = False
    return visible


def _repeats(index: Index, query: Query, postings: list[tuple[Array, Array]], allowed: Array) -> Array:
    """Earlier prompts with the same terms, oldest first. They match best of all, and tell nothing."""
    rows = min((rows for rows, _ in postings), key=len, default=np.zeros(0, np.int32))
    rows = rows[(index["length"][rows] == query.length) & (index["kind"][rows] == Kind.USER) & allowed[rows]]
    rows = rows[_counts(rows, postings).all(axis=0)] if len(rows) else rows
    ordered: Array = rows[np.argsort(index["time"][rows], kind="stable")]
    return ordered


def _keyword_scores(
    index: Index, view: View, postings: list[tuple[Array, Array]], rarity: Array
) -> tuple[Array, Array]:
    scores = np.zeros(index.size, np.float32)
    per_length = np.float32(1 / max(view.mean_length, 1))
    for (rows, counts), weight in zip(postings, rarity, strict=True):
        if len(rows):
            scores[rows] += weight * saturate(counts.astype(np.float32), index["length"][rows] * per_length)
    matched = (scores > 0).nonzero()[0]
    return matched, scores[matched]


def _seeds(index: Index, query: Query, rows: Array, scores: Array, count: int) -> list[Array]:
    """The best rows overall, and the best of those that long replies, tool calls or other dates would crowd out."""
    best = top(scores, 50 * count)
    rows, scores = rows[best], scores[best]
    kinds = index["kind"][rows]
    groups = [(kinds == Kind.USER) | (kinds == Kind.MEMORY)]
    if (tools := kinds == Kind.TOOL).any():
        groups.append(~tools)
    if len(query.periods):
        groups.append(nearness_in_time(index["time"][rows], query) > 0.3)
    return [rows[top(scores, count)], *(rows[group][top(scores[group], count)] for group in groups)]


def _entries(rows: Array, wanted: Array) -> Array:
    at = rows.searchsorted(wanted)
    return np.where(rows.take(at, mode="clip") == wanted, at, 0)


def _counts(rows: Array, postings: list[tuple[Array, Array]]) -> Array:
    matrix = np.zeros((len(postings), len(rows)), np.float32)
    rows = rows.astype(np.int32)
    for term, (holders, counts) in enumerate(postings):
        if len(holders):
            at = holders.searchsorted(rows)
            matrix[term] = counts.take(at, mode="clip") * (holders.take(at, mode="clip") == rows)
    return matrix


class _Scale:
    """Measures similarity against what is typical of the scope: what all its passages share counts for little."""

    def __init__(self, view: View, query: Query) -> None:
        assert query.meaning
        self._spread = float(query.meaning.calibration.spread)
        size = len(view.sample)
        self._centre = view.sample_sum / np.float32(size + _PRIOR)
        self.direction = query.meaning.vector - self._centre / 2
        self._axes = np.stack((query.meaning.vector, self._centre), axis=1)
        products = view.sample @ self._axes
        self._typical = float(products[:, 0].sum()) / (size + _PRIOR) / self._spread
        self._variation = (float(products[:, 0].var()) * size / self._spread**2 + _PRIOR) / (size + _PRIOR)
        self._usual = float(products[:, 1].mean())
        self._usual_spread = float(products[:, 1].std()) + 0.1 * self._spread * (1 + _PRIOR / size)
        centred = self._centred(products)
        self._mean = float(centred.sum()) / (size + _PRIOR)
        self._deviation = ((float(centred.var()) * size + 0.6 * self._spread**2 * _PRIOR) / (size + _PRIOR)) ** 0.5

    def measure(self, index: Index, rows: Array) -> Similarity:
        products, embedded = index.vectors.dot(rows, self._axes), index["embedded"][rows]
        standing = (self._centred(products) - self._mean) / self._deviation
        commonness = (products[:, 1] - self._usual) / self._usual_spread * embedded
        raw = products[:, 0] / self._spread
        return Similarity(raw, standing * embedded, commonness, self._typical, self._variation**0.5)

    def _centred(self, products: Array) -> Array:
        """(passage - centre) · direction / |passage - centre|, from the two dot products alone."""
        length = np.sqrt(np.maximum(1 - 2 * products[:, 1] + self._centre @ self._centre, 0.05))
        centred: Array = (products[:, 0] - products[:, 1] / 2 - self._centre @ self.direction) / length
        return centred
