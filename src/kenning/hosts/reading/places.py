"""Where hosts keep their files, and whether those have changed."""

import fnmatch
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from kenning.home import expanded
from kenning.records import now

QUIET = 10 * 60 * 1000
"""After this many milliseconds, a message that was never marked as finished is taken as it stands."""
FOLDER_VARIABLES = ("_HOME", "_DIR", "APPDATA")
"""How the names end of the environment variables that an import takes from its caller."""


class Search(NamedTuple):
    """Where `find` looked, and for files of which name."""

    folder: Path
    is_deep: bool
    name: str


_variables = ContextVar[dict[str, str] | None]("variables", default=None)
_searches = ContextVar[list[Search] | None]("searches", default=None)


@contextmanager
def surroundings(variables: dict[str, str] | None) -> Iterator[None]:
    """Within the block, these stand for the process's own `FOLDER_VARIABLES`."""
    token = _variables.set(variables)
    try:
        yield
    finally:
        _variables.reset(token)


@contextmanager
def recording() -> Iterator[list[Search]]:
    """Within the block, `find` notes where it would look, and finds nothing."""
    searches: list[Search] = []
    token = _searches.set(searches)
    try:
        yield searches
    finally:
        _searches.reset(token)


def folder(variable: str, default: str) -> Path:
    given = _variables.get()
    variables = given if given is not None and variable.endswith(FOLDER_VARIABLES) else os.environ
    return expanded(variables.get(variable, "").strip() or default).absolute()


def application_data() -> Path:
    """Where Electron programs keep theirs."""
    mac, windows = ("", "~/Library/Application Support"), ("APPDATA", "~/AppData/Roaming")
    return folder(*{"darwin": mac, "win32": windows}.get(sys.platform, ("XDG_CONFIG_HOME", "~/.config")))


def find(root: Path, *patterns: str) -> list[Path]:
    """Like a glob, but a folder that cannot be listed is returned too, so that reading it says why."""
    if (searches := _searches.get()) is not None:
        for *folders, name in (pattern.split("/") for pattern in patterns):
            fixed = list(takewhile(lambda part: "*" not in part, folders))
            searches.append(Search(root.joinpath(*fixed), fixed != folders, name))
        return []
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
