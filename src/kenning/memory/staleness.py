"""Memories that name a file which has since left the repository."""

import os
import re
from pathlib import Path

from kenning.memory.block import Piece
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Record, Rows

_FILE = re.compile(
    r"(?<![\w./-])(?:\./)?((?:[\w@.-]+/)*[\w.-]*\.[A-Za-z]\w{0,9}|(?:[\w@.-]+/)+[\w-]+)(?![\w/-])", re.ASCII
)
_MOST, _MOST_FOLDERS = 10, 2000


def note_named_files(rows: Rows, file: Record) -> None:
    """Only a file that was there can leave, so a name such as Node.js, or a file still to be made, is never marked."""
    names = {name for name in _FILE.findall(file.text)[:_MOST] if ".." not in name.split("/")}
    roots = rows.column(schema.checkouts, "root", project_id=file.scope) if names and rows.space.on_this_disk else []
    named = {path for root in roots for path in _located(Path(root), names)}
    if named:
        rows.update(schema.files, {"named": sorted(named | set(file.named or ()))}, id=file.id)


def marked(rows: Rows, pieces: list[Piece], top: str, scope: int) -> list[Piece]:
    """`top` is that of the worktree in which the project with this scope is being worked on."""
    ids = [piece.file_id for piece in pieces if piece.kind == Kind.MEMORY and piece.scope == scope] if top else []
    named = {row.id: row.named for row in rows.all(schema.files, "id named", id=ids) if row.named} if ids else {}
    if not (named and rows.space.on_this_disk and Path(top).is_dir()):
        return pieces

    def gone(piece: Piece) -> str:
        mentioned = (path for path in named.get(piece.file_id, ()) if path.rpartition("/")[2] in piece.text)
        return ", ".join(path for path in mentioned if not os.path.lexists(Path(top, path)))

    return [piece._replace(gone=gone(piece)) for piece in pieces]


def _located(root: Path, names: set[str]) -> list[str]:
    """A name may be only the end of a path, and counts if it is that of one file alone."""
    found = [name for name in names if os.path.lexists(root / name)]
    ends: dict[str, list[str]] = {name: [] for name in names.difference(found)}
    for _, (parent, folders, filenames) in zip(range(_MOST_FOLDERS if ends else 0), os.walk(root), strict=False):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("node_modules", "target", "venv")]
        for name, paths in ends.items():
            if (last := name.rpartition("/")[2]) in filenames:
                path = Path(parent, last).relative_to(root).as_posix()
                paths += [path] * path.endswith(f"/{name}")
    return found + [paths[0] for paths in ends.values() if len(paths) == 1]
