"""Where hosts keep their files, and whether those have changed."""

import fnmatch
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from kenning.records import now

QUIET = 10 * 60 * 1000
"""After this many milliseconds, a message that was never marked as finished is taken as it stands."""


def folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable, "").strip() or default).expanduser().absolute()


def application_data() -> Path:
    """Where Electron programs keep theirs."""
    mac, windows = ("", "~/Library/Application Support"), ("APPDATA", "~/AppData/Roaming")
    return folder(*{"darwin": mac, "win32": windows}.get(sys.platform, ("XDG_CONFIG_HOME", "~/.config")))


def find(root: Path, *patterns: str) -> list[Path]:
    """Like a glob, but a folder that cannot be listed is returned too, so that reading it says why."""
    return list(map(Path, sorted({path for pattern in patterns for path in _find(str(root), pattern.split("/"))})))


def _find(root: str, parts: list[str]) -> Iterator[str]:
    try:
        with os.scandir(root) as listing:
            entries = list(listing)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError:
        yield root
        return
    first, *rest = parts[1:] if parts[0] == "**" else parts
    pattern = _pattern(first)
    for entry in entries:
        if parts[0] == "**" and entry.is_dir(follow_symlinks=False):
            yield from _find(entry.path, parts)
        if pattern.match(entry.name) and (entry.is_dir() if rest else entry.is_file()):
            yield from _find(entry.path, rest) if rest else [entry.path]


@cache
def _pattern(part: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(part))


def stamp(*paths: Path | str) -> tuple[str, int, int]:
    """A text that changes when any of the files does, their size, and their latest date. Missing ones add nothing."""
    marks, size, modified = [], 0, 0
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116  (thousands at a time)
        except OSError:
            continue
        marks.append(f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}")
        size, modified = size + status.st_size, max(modified, status.st_mtime_ns // 1_000_000)
    return " ".join(marks), size, modified


def settled(time: int | None, quiet: int = QUIET) -> bool:
    return time is None or now() - time > quiet
