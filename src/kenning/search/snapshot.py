"""An index on disk, so that a large space need not be analysed again at each start. Losing it loses nothing."""

import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from kenning.records import Kind
from kenning.search.arrays import Array, room
from kenning.search.index import COLUMNS, Index
from kenning.search.postings import Postings, Segment
from kenning.search.vectors import Vectors

FORMAT = 1
_CHUNK = 1 << 22
_DAMAGE = (OSError, ValueError, LookupError, TypeError, SyntaxError, MemoryError, RecursionError, ArithmeticError)


@dataclass(frozen=True)
class Stamp:
    """What an index was derived from."""

    epoch: str
    version: int
    embedder: str


def freeze(index: Index) -> list[Array]:
    """The index's arrays, safe to write while it goes on changing.

    Vectors are not copied: those that change meanwhile are in the change log after this version, and are read again.
    """
    index.postings.keep_only(index["alive"])
    vectors = [array[: index.size] for array in (index.vectors.values, *index.vectors.signs)]
    postings = [array for segment in index.postings.segments for array in segment]
    return [*(index[name].copy() for name in COLUMNS), *vectors, *postings]


def save(path: Path, arrays: list[Array], stamp: Stamp) -> None:
    """A line of JSON, each array's bytes, and a checksum of both."""
    shapes = [(array.dtype.str, array.shape) for array in arrays]
    header = json.dumps({"format": FORMAT, "stamp": vars(stamp), "arrays": shapes}).encode() + b"\n"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    draft = _draft(path)
    try:
        with os.fdopen(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0), 0o600), "wb"
        ) as file:
            file.write(header)
            checksum = zlib.crc32(header)
            for raw in map(_bytes, arrays):
                for start in range(0, len(raw), _CHUNK):
                    file.write(chunk := raw[start : start + _CHUNK].tobytes())
                    checksum = zlib.crc32(chunk, checksum)
            file.write(checksum.to_bytes(4))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    _draft(path).unlink(missing_ok=True)


def discard_drafts(folder: Path) -> None:
    """Those that a killed process left."""
    for draft in folder.glob("*.draft"):
        draft.unlink()


def stamp_of(path: Path) -> Stamp | None:
    """What it says of itself, unchecked."""
    try:
        with path.open("rb") as file:
            said = json.loads(file.readline(_CHUNK))["stamp"]
        return Stamp(said["epoch"], int(said["version"]), said["embedder"])
    except _DAMAGE:
        return None


def load(path: Path) -> tuple[Index, Stamp] | None:
    """None if it is missing, damaged or from another release."""
    try:
        with path.open("rb") as file:
            return _read(file)
    except _DAMAGE:
        return None


def _read(file: BinaryIO) -> tuple[Index, Stamp] | None:
    line = file.readline(_CHUNK)
    header, checksum = json.loads(line), zlib.crc32(line)
    if header["format"] != FORMAT:
        return None
    index = Index()
    index.size, width = header["arrays"][len(COLUMNS)][1]
    growing = len(COLUMNS) + 1 + -(-width // 64)
    arrays = []
    for number, (kind, (length, *rest)) in enumerate(header["arrays"]):
        arrays.append(np.zeros((room(length) if number < growing else length, *rest), kind))
        file.readinto(raw := _bytes(arrays[-1][:length]))  # type: ignore[attr-defined]
        checksum = zlib.crc32(raw.data, checksum)
    if file.read(5) != checksum.to_bytes(4):
        return None
    index.columns = dict(zip(COLUMNS, arrays, strict=False))
    index.vectors = Vectors(width)
    index.vectors.values, *index.vectors.signs = arrays[len(COLUMNS) : growing]
    index.postings = Postings([Segment(*arrays[at : at + 4]) for at in range(growing, len(arrays), 4)])
    ends = (index["alive"] & (index["next"] == 0) & (index["kind"] != Kind.TOOL)).nonzero()[0]
    index.ends = dict(zip(index["source"][ends].tolist(), ends.tolist(), strict=True))
    index.has_library = bool(index["kind"].max() >= Kind.DOCUMENT)
    return index, Stamp(**header["stamp"])


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _draft(path: Path) -> Path:
    return path.with_suffix(".draft")
