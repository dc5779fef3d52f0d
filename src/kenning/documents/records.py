"""What reading a source yields. Paths are relative, POSIX and NFC."""

from dataclasses import dataclass
from pathlib import Path

from kenning.documents.outline import Section


@dataclass(frozen=True)
class Listed:
    total: int
    """How many records follow, skipped files included."""


@dataclass(frozen=True)
class Document:
    path: str
    digest: bytes
    """The SHA-256 of the file's bytes."""
    text: str
    """Not redacted. It holds no NUL and no lone surrogate."""
    original: bytes | None
    """The file's bytes, unless they are the text in UTF-8."""
    sections: list[Section]
    lead: str


@dataclass(frozen=True)
class Unchanged:
    path: str


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str
    """Completes the sentence "Skipped PATH: …"."""


@dataclass(frozen=True)
class Job:
    """What the reader's process is asked to do."""

    source: Path
    name: str
    known: dict[str, bytes]
    seconds: float
    """The time allowed for one file."""
    after: str = ""
    """Only the paths that sort after this one are read."""
