"""What was said about a file: the corrections, decisions and fixes from earlier turns that touched it.

This needs no similarity to any prompt. A turn touches a file when a tool is aimed at it, or somebody names it.
"""

import os.path
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from kenning.folders import Folder
from kenning.memory import block, choose, passages
from kenning.memory.block import Piece
from kenning.records import Kind, Message, ToolCall
from kenning.search.index import Index
from kenning.search.terms import term_ids
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text import cues
from kenning.text.tokens import clip

TOKENS = 300
_MENTIONS, _TURNS, _REACH = 300, 12, 60
_FEW_FILES = 3
_LONGEST = 140
_PATH_ARGUMENTS = ("file_path", "path")
_CALL = re.compile(r"(\S+) (.+?) → ")
_EDITS = re.compile("edit|write|patch|create", re.IGNORECASE)


def relative(path: str, folder: Folder | None) -> str:
    """From the top of the worktree, so that a file has one name in every checkout."""
    if folder is None:
        return path
    top = folder.top or folder.path
    if path.startswith(f"{top}/") and os.path.normpath(path) == path:  # The usual case, which pathlib makes slow.
        return path[len(top) + 1 :]
    whole = PurePath(os.path.normpath(PurePath(folder.path, path)))
    return (whole.relative_to(top) if whole.is_relative_to(top) else whole).as_posix()


def with_relative_paths(message: Message, folder: Folder | None) -> Message:
    def moved(call: ToolCall) -> ToolCall:
        if not isinstance(call.input, dict):
            return call
        paths = {
            name: relative(path, folder) for name in _PATH_ARGUMENTS if isinstance(path := call.input.get(name), str)
        }
        return replace(call, input=call.input | paths)

    return replace(message, tools=list(map(moved, message.tools))) if message.tools else message


def mentions(index: Index, path: str, scopes: list[int]) -> list[int]:
    """The newest passages that hold the terms of the file's name."""
    postings = sorted((rows for rows, _ in index.postings.find(term_ids(path.rpartition("/")[2]))), key=len)
    rows = postings[0] if postings else np.zeros(0, int)
    rows = rows[index.view(scopes).visible[rows]]
    for others in postings[1:]:
        rows = rows[others.take(others.searchsorted(rows), mode="clip") == rows]
    ids: list[int] = index["id"][rows[np.argsort(-index["time"][rows], kind="stable")[:_MENTIONS]]].tolist()
    return ids


def notes(rows: Rows, path: str, mentioned: list[int], scopes: list[int], own: Collection[int]) -> list[Piece]:
    """Notes first, then the user's words, then the assistant's; the newest first within each."""
    touches = [
        row for row in rows.all(schema.passages, passages.COLUMNS, order="-time -id", id=mentioned) if _names(row, path)
    ]
    found = {row.id: row for row in touches if row.kind == Kind.MEMORY}
    covered, turns = set(own), 0
    # Most touches are routine reads, so they go last.
    for touch in sorted(touches, key=lambda row: row.kind == Kind.TOOL and not _edits(row)):
        if touch.session_id and touch.id not in covered and (turns := turns + 1) <= _TURNS:
            turn, reaction = _turn(passages.around(rows, [touch], _REACH, scopes), touch)
            covered.update(row.id for row in turn)
            found |= {row.id: row for row in _lessons(path, turn, reaction) if row.id not in own}
    ranked = sorted(found.values(), key=lambda row: (row.kind != Kind.MEMORY, row.kind != Kind.USER, -row.time))
    pieces = choose.distinct([Piece.of(row) for row in ranked])
    return block.pack([piece._replace(text=clip(piece.text, _LONGEST)) for piece in pieces], TOKENS, {})


def _edits(row: Record) -> bool:
    return bool(_EDITS.search(row.text.partition(" ")[0]))


def _names(row: Record, path: str) -> bool:
    """A tool must be aimed at this very file. People may name it by the end of its path."""
    if row.kind == Kind.TOOL:
        target = call[2].replace("\\", "/") if (call := _CALL.match(row.text)) else ""
        return target == path or ("/" in path and bool(re.match(r"/|\w:/", target)) and target.endswith(f"/{path}"))
    name = re.escape(path.rpartition("/")[2])
    written = re.findall(rf"(?<![\w./-])[\w./-]{{0,200}}?{name}(?![\w-]|\.\w)", row.text, re.ASCII)
    return any(
        f"/{path}".endswith(f"/{one.removeprefix('./')}") or (one.endswith(f"/{path}") and one[0] == "/")
        for one in written
    )


def _turn(nearby: list[Record], touch: Record) -> tuple[list[Record], list[Record]]:
    """The turn that a passage is in, and the user's next message."""
    starts = [at for at, row in enumerate(nearby) if row.kind == Kind.USER and row.part == 0]
    at = nearby.index(touch)
    end = next((start for start in starts if start > at), len(nearby))
    return nearby[max((start for start in starts if start <= at), default=0) : end], nearby[end : end + 1]


def _lessons(path: str, turn: list[Record], reaction: list[Record]) -> Iterator[Record]:
    """A turn that only read the file among many others is not about it, except where it names it."""
    calls = [row for row in turn if row.kind == Kind.TOOL]
    about_it = len({row.text for row in calls}) <= _FEW_FILES or any(_edits(row) and _names(row, path) for row in calls)
    for row in turn:
        wanted = (cues.CAUSE, cues.OUTCOME, cues.CORRECTION) if row.kind == Kind.USER else (cues.CAUSE, cues.OUTCOME)
        telling = any(cue.search(row.text.lower()) for cue in wanted)
        if row.kind != Kind.TOOL and telling and (about_it or _names(row, path)):
            yield row
    yield from (row for row in reaction if about_it and cues.CORRECTION.search(row.text.lower()))
