"""Which rows hold each term, and how often: immutable sorted segments that merge as they pile up."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from kenning.search.arrays import Array

# Larger segments are left alone, so no write ever pays for more than one merge of this size.
_LARGEST_MERGE = 1_000_000


class Segment(NamedTuple):
    terms: Array
    starts: Array
    """Term i's postings are `rows[starts[i]:starts[i + 1]]`, in rising order."""
    rows: Array
    counts: Array

    def each_term(self) -> Array:
        return np.repeat(self.terms, np.diff(self.starts))


def _segment(terms: Array, rows: Array, counts: Array) -> Segment:
    """From postings that are sorted by term."""
    firsts = np.flatnonzero(np.concatenate(([True], terms[1:] != terms[:-1]))[: len(terms)])
    return Segment(terms[firsts], np.append(firsts, len(terms)).astype(np.int32), rows, counts)


class Postings:
    def __init__(self, segments: Sequence[Segment] = ()) -> None:
        self.segments = list(segments)

    def add(self, first_row: int, documents: Sequence[Sequence[int]]) -> None:
        terms = np.fromiter(chain.from_iterable(documents), np.uint64)
        if not len(terms):
            return
        rows = np.repeat(np.arange(first_row, first_row + len(documents), dtype=np.int32), list(map(len, documents)))
        order = np.argsort(terms, kind="stable")
        terms, rows = terms[order], rows[order]
        firsts = np.flatnonzero(np.concatenate(([True], (terms[1:] != terms[:-1]) | (rows[1:] != rows[:-1]))))
        counts = np.minimum(np.diff(firsts, append=len(terms)), 255).astype(np.uint8)
        self.segments = [*self.segments, _segment(terms[firsts], rows[firsts], counts)]

    def find(self, terms: Sequence[int]) -> list[tuple[Array, Array]]:
        """For each term, its rows in rising order and its counts."""
        wanted = np.array(terms, np.uint64)
        rows: list[list[Array]] = [[np.zeros(0, np.int32)] for _ in terms]
        counts: list[list[Array]] = [[np.zeros(0, np.uint8)] for _ in terms]
        for segment in self.segments:
            at = segment.terms.searchsorted(wanted)
            found = (segment.terms.take(at, mode="clip") == wanted).nonzero()[0]
            at = at[found]
            spans = zip(found.tolist(), segment.starts[at].tolist(), segment.starts[at + 1].tolist(), strict=True)
            for term, start, end in spans:
                rows[term].append(segment.rows[start:end])
                counts[term].append(segment.counts[start:end])
        return [(np.concatenate(some), np.concatenate(times)) for some, times in zip(rows, counts, strict=True)]

    def keep_only(self, alive: Array) -> None:
        """Drop every trace of removed rows."""
        kept = []
        for segment in self.segments:
            keep = alive[segment.rows]
            if keep.all():
                kept.append(segment)
            elif keep.any():
                kept.append(_segment(segment.each_term()[keep], segment.rows[keep], segment.counts[keep]))
        self.segments = kept

    def merge(self) -> None:
        """Searches may go on meanwhile: the list of segments is replaced, never altered."""
        while len(self.segments) > 1:
            older, newer = pair = self.segments[-2:]
            if len(older.rows) > 4 * len(newer.rows) or len(older.rows) + len(newer.rows) > _LARGEST_MERGE:
                return
            terms = np.concatenate([segment.each_term() for segment in pair])
            order = np.argsort(terms, kind="stable")
            rows, counts = np.concatenate((older.rows, newer.rows)), np.concatenate((older.counts, newer.counts))
            self.segments = [*self.segments[:-2], _segment(terms[order], rows[order], counts[order])]
