"""Gather a receipt: what a session recorded, beside what the disk shows now. It runs nothing but git."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kenning.delivery.artefacts import MB, Examiner
from kenning.delivery.checkout import Checkout
from kenning.delivery.lines import LOCAL, UNVERIFIED, VERIFIED, Line, cleaned
from kenning.errors import Denied, Invalid, TooLarge, Unavailable
from kenning.folders import Folder
from kenning.git import Repository
from kenning.records import now

MOST_FILES = 200
_BY_HAND, _BY_SERVER = 64 * 1024 * MB, 256 * MB
_SLACK_MS = 1000


@dataclass(frozen=True)
class Asked:
    files: Sequence[str] = ()
    claims: Sequence[str] = ()
    ran: Sequence[Line] = ()
    ask_remote: bool = False
    by_hand: bool = False
    """On the user's own command line, which may name any file, and has time for large ones."""


def make(recorded: dict[str, Any], folder: Folder | None, asked: Asked) -> dict[str, Any]:
    """`recorded` is what `memory/deliveries.py` gives. With no folder, no disk is read."""
    about: dict[str, Any] = {"folder": None, "branch": None, "commit": None}
    found, changed_at = [Line("no_disk", {"reason": "they are not on the server's disk"})], 0
    if folder:
        try:
            disk = _Disk(folder, asked)
            found, about, changed_at = disk.lines(recorded["files"]), disk.about(), disk.changed_at
        except Unavailable as error:
            found = [Line("no_disk", {"reason": str(error).rstrip(".")})]
    again = {" ".join(line.facts["command"].split()) for line in asked.ran}
    commands = [one for one in recorded["commands"] if " ".join(one["command"].split()) not in again]
    lines = [*asked.ran, *(_command(one, changed_at) for one in commands), *found]
    lines += [Line("no_check")] * (not asked.ran and not any(one["is_check"] for one in commands))
    lines += [Line("said", {"text": text}) for text in dict.fromkeys(asked.claims) if text.strip()]
    lines += [Line(kind, one) for kind in ("said", "todo") for one in recorded[kind] if one["text"] not in asked.claims]
    described = [line.described() for line in sorted(lines, key=lambda line: not line.failed)]
    groups = {group: [one for one in described if one["group"] == group] for group in (VERIFIED, LOCAL, UNVERIFIED)}
    return {"project": recorded["project"], "session": recorded["session"], "time": now(), **about, **groups}


def worktrees(roots: Sequence[str]) -> list[str]:
    """The folders on this disk in which a project's work may be."""
    found = [root for root in roots if Path(root).is_dir()]
    for root in [root for root in found if Path(root, ".git").exists()]:
        with suppress(Unavailable):
            listed = Repository(Path(root)).read("worktree", "list", "--porcelain")
            found += [one for one in re.findall("(?m)^worktree (.+)$", listed) if Path(one, ".git").is_file()]
    return list(dict.fromkeys(str(Path(one)) for one in found))


def _command(one: dict[str, Any], changed_at: int) -> Line:
    facts = {name: one[name] for name in ("command", "exit_code", "uri", "time") if one[name] is not None}
    if one["is_check"] and (one["edited_since"] or changed_at > (one["time"] or 0) + _SLACK_MS):
        facts["stale"] = True
    return Line(one["kind"], facts, one["failed"])


class _Disk:
    def __init__(self, folder: Folder, asked: Asked) -> None:
        self._here, self._asked = Path(folder.path).resolve(), asked
        if not self._here.is_dir():
            raise Unavailable("the folder is gone")
        repository, home = Repository.around(self._here), Path(folder.home or Path.home()).resolve()
        if repository and repository.top == home != self._here:  # A repository of dotfiles is no project's.
            repository = None
        self._top = repository.top if repository else self._here
        if not asked.by_hand and home.is_relative_to(self._top):
            raise Unavailable("the home folder is not a project")
        self._checkout = Checkout(repository) if repository else None
        self._examiner = Examiner(_BY_HAND if asked.by_hand else _BY_SERVER)
        self.changed_at = 0
        """When the latest of the listed files was written, other than those named."""

    def about(self) -> dict[str, Any]:
        branch, commit = (self._checkout.branch, self._checkout.commit) if self._checkout else ("", "")
        return {"folder": cleaned(str(self._top)), "branch": cleaned(branch) or None, "commit": commit or None}

    def lines(self, edited: Sequence[str]) -> list[Line]:
        checkout, named = self._checkout, dict.fromkeys(self._named())
        uncommitted = checkout.uncommitted if checkout else {}
        edited = [name for name in edited if self._is_inside(self._top / name)]
        names = list(dict.fromkeys([*named, *edited, *uncommitted, *(checkout.committed() if checkout else ())]))
        lines = [checkout.published(self._asked.ask_remote) if checkout else Line("no_repository")]
        lines += [self._file(name, name in named) for name in names[:MOST_FILES]]
        changes = sum(name in uncommitted for name in names[MOST_FILES:])
        rest = {"more_changes": changes, "more_files": len(names[MOST_FILES:]) - changes}
        lines += [Line(kind, {"count": count}) for kind, count in rest.items() if count]
        return lines + self._examiner.scan_lines() + [Line("submodules")] * (self._top / ".gitmodules").exists()

    def _named(self) -> Iterator[str]:
        """A folder stands for the files in it."""
        count = 0
        for given in self._asked.files:
            if "\0" in given or not given.strip():
                raise Invalid(f"{given!r} is not the name of a file.")
            path = Path(os.path.realpath(self._here / given))
            if not (self._asked.by_hand or self._is_inside(path)):
                raise Denied(f"{given} is not in this project's folder. The user can name it to `kenning receipt`.")
            for one in _files_in(path) if path.is_dir() else [path]:
                if (count := count + 1) > MOST_FILES:
                    raise TooLarge(f"A receipt lists {MOST_FILES} files, and {given} makes more. Name fewer, or a zip.")
                yield (one.relative_to(self._top) if one.is_relative_to(self._top) else one).as_posix()

    def _is_inside(self, path: Path) -> bool:
        path = Path(os.path.realpath(path))
        return path.is_relative_to(self._top) and ".git" not in map(str.lower, path.relative_to(self._top).parts)

    def _file(self, name: str, is_named: bool) -> Line:
        path, checkout = self._top / name, self._checkout
        kind, is_uncommitted = (
            (checkout.state(name), name in checkout.uncommitted) if checkout else ("untracked", False)
        )
        try:
            if not os.path.lexists(path):
                return Line("deleted" if is_uncommitted else "missing", {"path": name})
            if not path.is_symlink() and path.is_file() and (is_named or self._is_inside(path)):
                self.changed_at = max(self.changed_at, 0 if is_named else path.stat().st_mtime_ns // 1_000_000)
                return self._examiner.examine(path, name, kind, in_git=is_uncommitted or kind != "untracked")
        except OSError:
            pass
        return Line(kind if is_uncommitted else "unread", {"path": name})


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != ".git")
        yield from (Path(parent, name) for name in sorted(names))
