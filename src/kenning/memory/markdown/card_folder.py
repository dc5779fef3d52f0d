"""The vault's folder on disk. A file is read again only when it has changed."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from kenning.errors import Unavailable
from kenning.memory.markdown import cards, notes
from kenning.memory.markdown.cards import Card
from kenning.memory.sessions import MAX_TEXT

MARKER = ".kenning-vault"
_MARKER_TEXT = b"Kenning keeps cards in this folder only while this file is here.\n"
_Stamp = tuple[int, ...]


class CardFolder:
    """Names are relative to the root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders: set[int] = set()
        """The inodes of those that the last scan went through."""
        self._files: dict[str, tuple[_Stamp, Card]] = {}

    def claim(self) -> None:
        self.root.mkdir(exist_ok=True)
        if not (self.root / MARKER).exists():
            (self.root / MARKER).write_bytes(_MARKER_TEXT)

    def require(self) -> None:
        """An empty mount point is a folder too, so it is the marker that counts."""
        if not (self.root / MARKER).is_file():
            cause = f"has no {MARKER} file, and may be unmounted" if self.root.is_dir() else "is missing"
            raise Unavailable(f"{self.root} {cause}. Syncing waits for it; `kenning vault DIR` starts afresh.")

    def scan(self) -> dict[str, Card]:
        """Every Markdown file. Links are not followed."""
        self.require()
        files, folders, waiting = {}, {self.root.stat().st_ino}, [""]
        while waiting:
            prefix = waiting.pop()
            with suppress(FileNotFoundError, PermissionError), os.scandir(self.root / prefix) as entries:
                for entry in (one for one in entries if not notes.is_passed_over(one.name)):
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{prefix}{entry.name}/")
                        folders.add(entry.inode())
                    elif entry.name.lower().endswith(".md") and entry.is_file(follow_symlinks=False):
                        with suppress(FileNotFoundError):
                            files[prefix + entry.name] = self._read(prefix + entry.name, _stamp(entry.path))
        self.require()
        self._files, self.folders = files, folders
        return {name: card for name, (_, card) in files.items()}

    def write(self, name: str, data: bytes) -> None:
        """Whole or not at all, and only over what the last scan saw."""
        path, seen = self.root / name, self._files.get(name)
        self.require()
        for folder in (self.root / parent for parent in reversed(Path(name).parents[:-1])):
            if folder.is_symlink():
                raise OSError(0, f"{folder} is a link")
            folder.mkdir(exist_ok=True)
        draft = path.with_name(".kenning-draft")
        try:
            draft.unlink(missing_ok=True)
            draft.write_bytes(data)
            if (_stamp(path) if os.path.lexists(path) else None) != (seen and seen[0]):
                raise OSError(0, "something else has just been put there")
            if seen:
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        """With the folders that it leaves empty, whose names may be a forgotten project's."""
        (self.root / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self.root / parent).rmdir()

    def _read(self, name: str, stamp: _Stamp) -> tuple[_Stamp, Card]:
        if (known := self._files.get(name)) and known[0] == stamp:
            return known
        try:
            return stamp, cards.parse(notes.head(self.root / name, 4 * MAX_TEXT)[0])
        except OSError as error:
            return (), Card(problem=f"it cannot be read ({error.strerror})")


def _stamp(path: str | Path) -> _Stamp:
    status = os.lstat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
