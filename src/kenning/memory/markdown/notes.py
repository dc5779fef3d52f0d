"""Reading the user's own Markdown, in bounded time whatever is at the path."""

import codecs
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from kenning.documents import listing
from kenning.documents.decoding import decoded
from kenning.text import front_matter
from kenning.text.redact import redact

MOST_ENTRIES = 2000
_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")
_MOST_BYTES = 2 * front_matter.MAX_FRONT_MATTER
_MOST_TEXT = 12_000  # Well past any budget, so that a secret across the cut is still seen whole.
_WIDE = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Note(NamedTuple):
    path: Path
    text: str = ""
    """Its start, redacted and without front matter."""
    time: int = 0
    line: int = 1
    """The line of the file at which the text starts."""
    goes_on: bool = False
    problem: str = ""


def is_passed_over(name: str) -> bool:
    """Git's, Obsidian's and editors' own files."""
    return name.startswith(".") or name == "node_modules"


def printable(name: str) -> str:
    """A file's name may hold line breaks, and bytes that are not text."""
    return "".join(one if one.isprintable() else "\ufffd" for one in name)


def inside(folder: Path) -> tuple[list[Path], bool]:
    """A folder's notes by name, its own before those of its subfolders, and whether it was searched to the end."""
    found: list[Path] = []
    seen = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_passed_over(name))
        notes = sorted(name for name in names if name.lower().endswith(_SUFFIXES) and not is_passed_over(name))
        paths = (Path(parent, name) for name in notes[: MOST_ENTRIES - seen])
        # A link that came with a repository could point at anything of the user's.
        found += [path for path in paths if not os.path.islink(path)]  # noqa: PTH114  (it must not raise)
        if (seen := seen + len(names) + len(folders)) > MOST_ENTRIES:
            return found, False
    return found, True


def head(path: Path, most: int) -> tuple[bytes, os.stat_result]:
    """Raises OSError for anything but a regular file, without waiting for a pipe's writer."""
    if stat.S_ISREG((status := path.stat()).st_mode):
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
            return file.read(most) or b"", status
    raise OSError(0, "it is not a regular file")


def is_binary(data: bytes) -> bool:
    return b"\0" in data and not data.startswith(_WIDE)


def with_line_feeds(text: str) -> str:
    return re.sub(r"\r\r?\n|\r", "\n", text)


def read(path: Path) -> Note:
    if listing.is_secret(Path(os.path.realpath(path)).as_posix()):
        return Note(path, problem=listing.SECRET)
    try:
        data, status = head(path, _MOST_BYTES)
    except FileNotFoundError:
        return Note(path, problem="it is missing")
    except OSError as error:
        return Note(path, problem=str(error.strerror).lower())
    if is_binary(data):
        return Note(path, problem="it is not text")
    is_partial = status.st_size > len(data) == _MOST_BYTES
    if is_partial and not data.startswith(_WIDE):  # Half a character would pass for another encoding.
        data = data[: data.rfind(b"\n") + 1] or data.decode(errors="ignore").encode()
    whole = with_line_feeds(decoded(data)).rstrip() + "\n"
    text = re.sub(r"\A\s*\n", "", front_matter.body(whole))
    if not text.strip():
        return Note(path, problem="it is empty")
    line = whole.count("\n") - text.count("\n") + 1
    goes_on = is_partial or len(text) > _MOST_TEXT
    return Note(path, redact(text[:_MOST_TEXT]).rstrip(), status.st_mtime_ns // 1_000_000, line, goes_on)
