"""Notes that the user has pinned to the profile. Only their paths are kept; they are read for each conversation."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kenning.errors import Invalid, NotFound
from kenning.memory import block, projects
from kenning.memory.markdown import notes
from kenning.memory.markdown.notes import Note
from kenning.memory.projects import Place, Project
from kenning.store.schema import pins
from kenning.store.space import Record, Rows
from kenning.text.redact import redact
from kenning.text.tokens import clip, count_quarters

FILE_TOKENS, TOTAL_TOKENS = 1000, 2500
_MOST_READ = 100
_LEFT_OUT_QUARTERS = 240  # Kept back for naming the files that find no room.
_HEADER = re.compile(r"(?<=[\n\v\f\x85\u2028\u2029])(?=\[(?:\S+ pinned |Cut |Left out))")


@dataclass
class _Fitted:
    entries: list[str] = field(default_factory=list)
    outcomes: dict[Path, str] = field(default_factory=dict)
    left_out: list[Path] = field(default_factory=list)


def pin(rows: Rows, path: Path, place: Place, general: bool) -> None:
    if not path.exists():
        raise NotFound(f"There is no file or folder at {path}.")
    if not path.is_dir() and (problem := notes.read(path).problem) not in ("", "it is empty"):
        raise Invalid(f"{path} cannot be pinned: {problem}.")
    peer = "" if general else projects.ensure(rows, place).peer
    if not rows.first(pins, path=str(path), peer=peer):
        rows.add(pins, path=str(path), peer=peer)


def unpin(rows: Rows, path: Path, place: Place) -> None:
    """Its pins that apply here; or, if there are none, those of other projects, whose folders may be gone."""
    same = [row for row in rows.all(pins) if os.path.realpath(row.path) == os.path.realpath(path)]
    if not same:
        raise NotFound(f"{path} is not pinned. `kenning pin` lists what is; a folder is unpinned as a whole.")
    rows.delete(pins, id=[row.id for row in _applying(rows, same, projects.find(rows, place)) or same])


def unpin_project(rows: Rows, project: Project) -> list[str]:
    """Returns the paths. The general pins stay."""
    own = [row for row in _applying(rows, rows.all(pins, order="id"), project) if row.peer]
    rows.delete(pins, id=[row.id for row in own])
    return [row.path for row in own]


def paths(rows: Rows, project: Project) -> list[Path]:
    """The project's own first, each in the order of pinning."""
    own_first = sorted(_applying(rows, rows.all(pins, order="id"), project), key=lambda row: not row.peer)
    return [Path(row.path) for row in own_first]


def listing(rows: Rows, place: Place) -> list[dict[str, Any]]:
    """Every pin. Those that apply here say what becomes of each file under the full budget."""
    project, every = projects.find(rows, place), rows.all(pins, order="id")
    here, outcomes = _applying(rows, every, project), _fit(paths(rows, project), TOTAL_TOKENS).outcomes
    found = []
    for row in every:
        files, problem = _files(Path(row.path)) if row in here else ([], "")
        found.append(
            {
                "path": row.path,
                "project": projects.find(rows, row.peer).name if row.peer else None,
                "applies": row in here,
                "problem": problem,
                "files": [{"path": notes.printable(str(one)), "state": outcomes.get(one, "missed")} for one in files],
            }
        )
    return found


def render(pinned: Sequence[Path], budget: int) -> str:
    """A block of at most `budget` tokens, framed like any other so that it is never taken for speech."""
    fitted = _fit(pinned, budget)
    room = 4 * budget - count_quarters(block.frame(fitted.entries))
    lines = fitted.entries + _left_out(fitted.left_out, room)
    return block.frame(lines) if lines else ""


def _applying(rows: Rows, some: list[Record], project: Project) -> list[Record]:
    peers = {peer for peer in {row.peer for row in some} if not peer or projects.find(rows, peer).id in _ids(project)}
    return [row for row in some if row.peer in peers]


def _ids(project: Project) -> list[int]:
    return project.scopes if project.id > 0 or project is projects.NO_PROJECT else []


def _files(path: Path) -> tuple[list[Path], str]:
    if not os.path.isdir(path):  # noqa: PTH112  (Path's raises if a parent cannot be read)
        return [path], ""
    files, is_whole = notes.inside(path)
    if not is_whole:
        return files, f"only its first {notes.MOST_ENTRIES:,} entries are searched"
    return files, "" if files else "it holds no Markdown or text file"


def _fit(pinned: Sequence[Path], budget: int) -> _Fitted:
    fitted, room = _Fitted(), 4 * budget - count_quarters(block.frame(()))
    files = list(dict.fromkeys(file for path in pinned for file in _files(path)[0]))
    for number, path in enumerate(files, 1):
        note = notes.read(path) if number <= _MOST_READ else Note(path)
        kept_back = _LEFT_OUT_QUARTERS if fitted.left_out or number < len(files) else 0
        entry, outcome = _entry(note, min(4 * FILE_TOKENS, room - kept_back)) if note.text else ("", "")
        fitted.outcomes[path] = f"skipped: {note.problem}" if note.problem else outcome or "left out: there is no room"
        if entry:
            fitted.entries.append(entry)
            room -= count_quarters(entry) + 1
        elif not note.problem:
            fitted.left_out.append(path)
    return fitted


def _entry(note: Note, room: int) -> tuple[str, str]:
    """The note within `room` quarters of a token, and what became of it. Both are empty if none of it fits."""
    header = f"[{block.day(note.time)} pinned {_name(str(note.path))}]"
    text = _HEADER.sub(" ", block.escape(f"\n{note.text}"))
    room -= count_quarters(header) + 1
    if count_quarters(text) <= room and not note.goes_on:
        return header + text, "whole"
    lines, count = text.split("\n")[1:], 0
    room -= len(f"\n[Cut within line {note.line + len(lines)}. The file goes on.]")
    while count < len(lines) and (cost := count_quarters(lines[count]) + 1) <= room:
        room, count = room - cost, count + 1
    kept, where = "\n".join(lines[:count]), f"after line {note.line + count - 1}"
    if not count and count_quarters(lines[0]) > 2 * FILE_TOKENS:  # It might never be shown otherwise.
        kept, where = clip(lines[0], (room - 1) // 4), f"within line {note.line}"
    return (f"{header}\n{kept}\n[Cut {where}. The file goes on.]", f"cut {where}") if kept else ("", "")


def _left_out(files: list[Path], room: int) -> list[str]:
    names = [_name(path.name) for path in files[:20]]
    for count in range(len(names), -1, -1) if files else ():
        rest = [f"{len(files) - count} more"] * (count < len(files))
        line = f"[Left out for lack of room: {', '.join(names[:count] + rest)}]"
        if count_quarters(line) < room:
            return [line]
    return []


def _name(name: str) -> str:
    return block.escape(redact(notes.printable(name)))
