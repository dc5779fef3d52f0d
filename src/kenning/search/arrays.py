"""Array types, and the few operations that several parts of the index share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def grown(array: Array, length: int) -> Array:
    """The array, with room for `length` rows. Spare rows cost no memory until they are written."""
    if length <= len(array):
        return array
    larger = np.zeros((room(length), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def room(length: int) -> int:
    return length + length // 2 + 256


def top(scores: Array, count: int) -> Array:
    """Where the highest scores are, in no order."""
    return np.arange(len(scores)) if len(scores) <= count else np.argpartition(scores, -count)[-count:]


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled
