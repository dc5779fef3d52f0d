"""Which project a log belongs to, from the folder and origin that it recorded. The folder may be gone, or reused."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kenning import folders
from kenning.folders import Folder
from kenning.memory import projects
from kenning.memory.projects import Checkout, Place
from kenning.records import Conversation
from kenning.store.schema import checkouts, sessions
from kenning.store.space import Rows

_SOMEBODYS_HOME = re.compile(r"(?:[A-Za-z]:)?/(?:home|Users)/[^/]+|/root")
_NESTED_WORKTREE = re.compile(r"(.+?)/\.(?:claude/)?worktrees/[^/]+")
_LONGEST_PATH = 4096


class Where(NamedTuple):
    place: Place
    folder: Folder | None
    """What the paths in tool calls are relative to."""


class Locator:
    """It asks git about each folder once, so it must not be kept for long."""

    def __init__(self) -> None:
        self._inspect = lru_cache(1000)(folders.inspect)
        self._worktrees = lru_cache(1000)(_worktrees)
        self._home = os.path.realpath(Path.home())

    def of(self, rows: Rows, conversation: Conversation) -> Where:
        times = [message.time for message in conversation.messages if message.time]
        where = self.at(rows, conversation.cwd, conversation.origin, min(times, default=conversation.time))
        if isinstance(where.place, Folder):
            return where
        # What was learnt while the folder stood is better than any guess.
        scope = next(iter(rows.column(sessions, "scope", name=conversation.name)), 0)
        return where._replace(place=projects.of_scope(rows, scope).peer) if scope > 0 else where

    def at(self, rows: Rows, cwd: str | None, origin: str | None = None, time: int | None = None) -> Where:
        origin = folders.normalise_origin(origin or "")
        if not cwd or not cwd.isprintable() or len(cwd) > _LONGEST_PATH:
            return Where(_by_origin(rows, origin, origin) if origin else None, None)
        is_ours = Path(cwd).is_absolute()
        path = Path(os.path.realpath(cwd) if is_ours else cwd.replace("\\", "/"))
        if str(path) == self._home:
            return Where(None, Folder(self._home, self._home))
        if is_ours and os.path.isdir(path) and _is_the_same(rows, folder := self._inspect(path), origin, time):  # noqa: PTH112
            return Where(_predecessor(rows, folder, time) or folder, folder)
        if _SOMEBODYS_HOME.fullmatch(path.as_posix()):
            return Where(None, Folder(str(path), self._home))
        nested = _NESTED_WORKTREE.match(path.as_posix())
        checkout, top = self._enclosing(rows, path, is_ours) or (None, str(path))
        if origin and not (checkout and checkout.origin == origin):
            checkout, top = _by_origin(rows, origin, nested[1] if nested else str(path)), str(path)
        checkout = checkout or Checkout(nested[1] if nested else str(path))
        return Where(checkout, Folder(str(path), self._home, nested[0] if nested else top))

    def _enclosing(self, rows: Rows, path: Path, is_ours: bool) -> tuple[Checkout, str] | None:
        """The checkout that a vanished folder was, was inside or was a worktree of; and the top of its worktree."""
        for step in (path, *path.parents):
            known = rows.first(checkouts, "root born origin", root=str(step))
            if known and (known.born or known.origin):
                return Checkout(*known), str(step)
            if is_ours and os.path.isdir(step):  # noqa: PTH112  (pathlib's raises for a folder that is closed to us)
                folder = self._inspect(step)
                if (checkout := projects.checkout_of(folder)) and (checkout.born or checkout.origin):
                    return checkout, folder.top
                return self._owner(rows, path, step)
        return None

    def _owner(self, rows: Rows, path: Path, standing: Path) -> tuple[Checkout, str] | None:
        """Git lists a deleted worktree until it is pruned."""
        for root in (*rows.column(checkouts, "root", born__ne=""), standing):
            for repository, top in self._worktrees(Path(root), root == standing):
                if path.is_relative_to(top) and (checkout := projects.checkout_of(self._inspect(repository))):
                    return checkout, str(top)
        return None


def _is_the_same(rows: Rows, folder: Folder, origin: str, time: int | None) -> bool:
    """Whether what stands at a path now is what the session ran in."""
    if not folder.git_dir:
        return not origin and not rows.first(checkouts, "root", root=folder.path, born__ne="")
    if not origin or origin == folders.normalise_origin(folder.origin):
        return True
    # A checkout that is older than the session has only been pointed at another remote.
    return bool(folder.born and time and _made(folder.born) <= time)


def _predecessor(rows: Rows, folder: Folder, time: int | None) -> Checkout | None:
    """The repository that stood there at the time, if Kenning knew it and another has taken its place."""
    checkout = projects.checkout_of(folder)
    if not (checkout and checkout.born and time) or _made(checkout.born) <= time:
        return None
    there = rows.all(checkouts, "root born origin", root__ge=checkout.root, root__le=f"{checkout.root} )", born__ne="")
    before = [one for one in there if one.root in (checkout.root, f"{checkout.root} ({one.born})")]
    before = [one for one in before if _made(one.born) <= time and not checkout.continues(one)]
    return Checkout(*max(before, key=lambda one: _made(one.born))) if before else None


def _made(born: str) -> int:
    return int(made) if (made := born.partition(":")[0][:18]).isdecimal() else 0


def _by_origin(rows: Rows, origin: str, root: str) -> Checkout:
    """One that is known, or else a new one that displaces none."""
    there = rows.first(checkouts, "root born origin", root=root)
    is_free = not os.path.lexists(root) and not (there and (there.born or there.origin))
    if (known := rows.first(checkouts, "root born origin", origin=origin)) and not is_free:
        return Checkout(*known)
    fresh = Checkout(root, origin=origin)
    return fresh if is_free else replace(fresh, root=f"{root} ({origin})")


def _worktrees(folder: Path, of_children: bool) -> list[tuple[Path, Path]]:
    """Each repository with each worktree that it lists."""
    found = []
    with suppress(OSError, ValueError):
        for pointer in folder.glob(f"{'*/' * of_children}.git/worktrees/*/gitdir"):
            top = (pointer.parent / pointer.read_text(encoding="utf-8").strip()).resolve().parent
            found.append((pointer.parents[3], top))
    return found
