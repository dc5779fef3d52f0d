"""Tell small talk, textbook questions and errands from work on a project, by example.

The examples in `prompts.json` serve twice: their terms judge a prompt when there is no embedder, and their vectors
calibrate whichever embedder is in use.
"""

import hashlib
import io
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from kenning.search.arrays import Array, unit
from kenning.search.terms import term_ids

NEEDLESS = ("chatter", "general", "errand")
_KINDS = (*NEEDLESS, "work")


@cache
def examples() -> tuple[list[str], Array]:
    """The example prompts, and the number of each one's kind."""
    data = json.loads((files(__package__) / "prompts.json").read_bytes())
    texts = [text for kind in _KINDS for text in data[kind]]
    return texts, np.repeat(np.arange(len(_KINDS)), [len(data[kind]) for kind in _KINDS])


def examples_digest() -> str:
    return hashlib.sha256((files(__package__) / "prompts.json").read_bytes()).hexdigest()[:16]


@cache
def _term_counts() -> dict[int, list[int]]:
    counts: dict[int, list[int]] = defaultdict(lambda: [0] * len(_KINDS))
    texts, kinds = examples()
    for text, kind in zip(texts, kinds.tolist(), strict=True):
        for term in set(term_ids(text)):
            counts[term][kind] += 1
    return dict(counts)


@cache
def _term_totals() -> Array:
    totals: Array = np.sum(list(_term_counts().values()), axis=0)
    return totals


def leanings_by_terms(terms: list[int]) -> Array:
    """For each term, how much likelier it is in each needless kind than in work, as a logarithm. 0 if unseen."""
    known, unseen, totals = _term_counts(), [0] * len(_KINDS), _term_totals()
    rates = np.log(np.array([known.get(term, unseen) for term in terms]) / totals + 0.5 / totals.mean())
    leanings: Array = rates[:, :-1] - rates[:, -1:]
    return leanings


@dataclass(frozen=True)
class Calibration:
    """What makes one embedder's similarities comparable with another's."""

    centre: Array
    spread: Array
    """The standard deviation of the similarity between unrelated prompts."""
    weights: Array
    offsets: Array

    def to_bytes(self) -> bytes:
        np.savez(buffer := io.BytesIO(), **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Calibration":
        return cls(**np.load(io.BytesIO(data)))

    def project(self, vectors: Array) -> Array:
        """Take out the direction that all of an embedder's vectors share."""
        return unit(vectors - self.centre)

    def leanings(self, projected: Array) -> Array:
        """The log odds of each needless kind against work."""
        odds: Array = projected @ self.weights + self.offsets
        return odds


def calibrate(vectors: Array) -> Calibration:
    """From the examples' vectors: linear discriminants, with the covariance shrunk because examples are few."""
    kinds = examples()[1]
    centre = vectors.mean(axis=0)
    projected = unit(vectors - centre)
    means = np.stack([projected[kinds == kind].mean(axis=0) for kind in range(len(_KINDS))])
    covariance = np.cov((projected - means[kinds]).T)
    shrunk = covariance + 2 * np.trace(covariance) / len(covariance) * np.eye(len(covariance))
    weights = np.linalg.solve(shrunk, (means[:-1] - means[-1]).T)
    offsets = -((means[:-1] + means[-1]) / 2 * weights.T).sum(axis=1)
    spread = (projected[::2] @ projected[1::2].T).std()
    return Calibration(*(np.asarray(value, np.float32) for value in (centre, spread, weights, offsets)))
