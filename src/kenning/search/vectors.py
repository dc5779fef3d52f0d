"""Unit vectors as int8, with their sign bits for a first, coarse scan."""

import numpy as np

from kenning.search.arrays import Array, grown

_SHORTLIST = 600
_SPREAD = 5  # Components are kept up to this many times their typical size.


def _signs(vectors: Array) -> Array:
    """Each vector's sign bits, as 64-bit words."""
    packed = np.packbits(vectors > 0, axis=1)
    padded = np.zeros((len(vectors), -(-packed.shape[1] // 8) * 8), np.uint8)
    padded[:, : packed.shape[1]] = packed
    return padded.view(np.uint64)


class Vectors:
    def __init__(self, width: int) -> None:
        self.values: Array = np.zeros((0, width), np.int8)
        self.signs: list[Array] = [np.zeros(0, np.uint64) for _ in range(-(-width // 64))]
        """One array for each word of the sign bits: a scan then runs along whole arrays."""
        self._scale = np.float32(127 * width**0.5 / _SPREAD)

    def reserve(self, length: int) -> None:
        self.values = grown(self.values, length)
        self.signs = [grown(word, length) for word in self.signs]

    def put(self, rows: Array, vectors: Array) -> None:
        self.values[rows] = np.clip(np.rint(vectors * self._scale), -127, 127)
        for word, bits in zip(self.signs, _signs(vectors).T, strict=True):
            word[rows] = bits

    def erase(self, rows: Array) -> None:
        self.put(rows, np.zeros((len(rows), self.values.shape[1]), np.float32))

    def get(self, rows: Array) -> Array:
        vectors: Array = self.values.take(rows, axis=0) * (1 / self._scale)
        return vectors

    def dot(self, rows: Array, vectors: Array) -> Array:
        products: Array = self.values.take(rows, axis=0).astype(np.float32) @ (vectors / self._scale)
        return products

    def shortlist(self, rows: Array, query: Array) -> Array:
        """Those of the rows, which are in rising order, that are likely to be nearest."""
        if len(rows) <= 2 * _SHORTLIST:
            return rows
        first, end = int(rows[0]), int(rows[-1]) + 1
        dense = 4 * len(rows) > end - first  # Then scanning the gaps too is quicker than gathering.
        distances = np.zeros(end - first if dense else len(rows), np.uint16)
        for word, bits in zip(self.signs, _signs(query[None])[0], strict=True):
            distances += np.bitwise_count((word[first:end] if dense else word[rows]) ^ bits)
        if dense and len(rows) < end - first:
            distances = distances[rows - first]
        step = 1 + len(rows) // 50_000
        limit = np.partition(distances[::step], _SHORTLIST // step)[_SHORTLIST // step]
        near = (distances <= limit).nonzero()[0]
        if len(near) > 2 * _SHORTLIST:
            near = np.sort(near[np.argsort(distances[near], kind="stable")[: 2 * _SHORTLIST]])
        nearest: Array = rows[near]
        return nearest
