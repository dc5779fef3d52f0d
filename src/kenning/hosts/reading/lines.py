"""The lines of a log, plain or packed with zstd, each with the place from which reading can go on."""

import hashlib
from collections.abc import Iterator
from enum import Enum
from typing import BinaryIO, NamedTuple

import zstandard

MAX_LINE = 64 << 20
_MAGIC = b"\x28\xb5\x2f\xfd"
_CHUNK = 1 << 18
_PACKED_CHUNK = 512  # Four packed bytes can stand for 128 kB.
_SEALED = 1 << 16


class Place(NamedTuple):
    frame: int = 0
    """Where in the file a zstd frame starts. A plain file is like one frame."""
    offset: int = 0
    """In that frame's unpacked bytes."""
    extent: int = 0
    """How much of the file it took to get here."""


class Flaw(Enum):
    OVERSIZED = f"line over {MAX_LINE >> 20} MB"
    DAMAGED = "damaged zstd frame"


def lines(file: BinaryIO, start: Place) -> Iterator[tuple[bytes | Flaw, Place]]:
    """Each line with its newline, which the last may lack, and the place after it."""
    file.seek(0)
    chunks = _unpacked if file.read(len(_MAGIC)) == _MAGIC else _plain
    held: list[bytes] = []
    length, end = 0, start
    for chunk, (frame, offset, extent) in chunks(file, start):
        if chunk is None:
            held, length = [], 0
            yield Flaw.DAMAGED, Place(frame, offset, extent)
            continue
        at = 0
        while stop := chunk.find(b"\n", at) + 1:
            line = chunk[at:stop]
            whole: bytes | Flaw = line
            if length:
                whole = b"".join([*held, line]) if length + len(line) <= MAX_LINE else Flaw.OVERSIZED
                held, length = [], 0
            yield whole, Place(frame, offset + stop, extent or offset + stop)
            at = stop
        length += len(chunk) - at
        if length > MAX_LINE:
            held.clear()
        elif at < len(chunk):
            held.append(chunk[at:])
        end = Place(frame, offset + len(chunk), extent or offset + len(chunk))
    if length:
        yield b"".join(held) if held else Flaw.OVERSIZED, end


def _plain(file: BinaryIO, start: Place) -> Iterator[tuple[bytes | None, Place]]:
    offset = start.offset
    while chunk := _read(file, offset, _CHUNK):
        yield chunk, Place(0, offset)
        offset += len(chunk)


def _unpacked(file: BinaryIO, start: Place) -> Iterator[tuple[bytes | None, Place]]:
    """None stands for damage. Hosts append a frame for each few lines, so the frames after it are still read."""
    unpacker = zstandard.ZstdDecompressor()
    frame, skip = start.frame, start.offset
    stream, offset, extent = unpacker.decompressobj(), 0, frame
    while data := _read(file, extent, _PACKED_CHUNK):
        try:
            chunk = stream.decompress(data)
        except zstandard.ZstdError:
            following = _next_frame(file, frame)
            yield None, Place(following, 0, following) if following else Place(frame, max(offset, skip), extent)
            if not following:
                return
            stream, frame, extent, offset, skip = unpacker.decompressobj(), following, following, 0, 0
            continue
        extent += len(data) - len(stream.unused_data)
        if chunk and offset + len(chunk) > skip:
            yield chunk[max(0, skip - offset) :], Place(frame, max(offset, skip), extent)
        offset += len(chunk)
        if stream.eof:
            stream, frame, offset, skip = unpacker.decompressobj(), extent, 0, 0


def _next_frame(file: BinaryIO, after: int) -> int | None:
    while len(data := _read(file, after + 1, _CHUNK)) >= len(_MAGIC):
        if (found := data.find(_MAGIC)) >= 0:
            return after + 1 + found
        after += len(data) - len(_MAGIC) + 1
    return None


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    """Seeks every time, so that several readings can share the file."""
    file.seek(offset)
    return file.read(size)


def seal(file: BinaryIO, place: Place) -> str:
    """A hash of both ends of what precedes the place. Hashing all of it would make each new turn cost the whole log."""
    size = min(place.extent, _SEALED)
    return hashlib.sha256(_read(file, 0, size) + _read(file, place.extent - size, size)).hexdigest()[:32]
