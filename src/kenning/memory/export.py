"""All that one user can see, as plain files: Markdown to read, and JSONL for programs."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from kenning.memory import addresses, files, projects, sessions
from kenning.memory.journal.notes import NOTE
from kenning.records import ToolCall, moment
from kenning.store import schema
from kenning.store.space import Record, Rows

_UNSAFE = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]+$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))', re.IGNORECASE)
_LONGEST_NAME, _PAGE = 200, 1000


def write_zip(rows: Rows, file: IO[bytes]) -> None:
    taken: set[str] = set()
    names = projects.names(rows)
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        index = []
        for row in rows.visible(schema.files, "path scope tags origin updated_at", "path", is_dir=False):
            own = re.sub("^peers/", "projects/", row.path.removeprefix("~/"))
            name = _free(taken, own if row.path.startswith("~") else f"shared/{row.path}")
            archive.writestr(name, files.data(rows, row.path))
            about = {
                "project": names.get(row.scope),
                "tags": row.tags,
                "origin": row.origin,
                "time": _iso(row.updated_at),
            }
            index.append(_line({"file": name, "uri": addresses.SCHEME + row.path, **about}))
        archive.writestr("files.jsonl", b"".join(index))
        if written := rows.all(schema.journal, "state name peer text", "name id", text__ne=""):
            archive.writestr("journal.jsonl", b"".join(_line(_journal(rows, row)) for row in written))
        for session in sessions.everything(rows):
            stem, project = _free(taken, f"sessions/{session.name}"), names.get(session.scope)
            with archive.open(f"{stem}.jsonl", "w", force_zip64=True) as lines:
                lines.writelines(_line(_record(session, one, names)) for one in _messages(rows, session))
            with archive.open(f"{stem}.md", "w", force_zip64=True) as page:
                page.write(f"# {session.name}\n\nProject: {project or 'none'}\n".encode())
                page.writelines(_section(one).encode() for one in _messages(rows, session))


def _messages(rows: Rows, session: Record) -> Iterator[Record]:
    ids = rows.column(schema.messages, "id", "time id", session_id=session.id)
    for start in range(0, len(ids), _PAGE):
        yield from rows.all(schema.messages, "", "time id", id=ids[start : start + _PAGE])


def _record(session: Record, message: Record, names: dict[int, str]) -> dict[str, Any]:
    said = {name: getattr(message, name) for name in ("role", "text", "tools", "attachments")}
    return {"session": session.name, "project": names.get(message.scope), "time": _iso(message.time), **said}


def _journal(rows: Rows, row: Record) -> dict[str, Any]:
    project = projects.find(rows, row.peer).name if row.peer else None
    return {"kind": NOTE if row.state == NOTE else "summary", "for": row.name, "project": project, "text": row.text}


def _section(message: Record) -> str:
    calls = [f"- {' '.join(sessions.describe(ToolCall(**call)).split())}" for call in message.tools]
    return "\n".join([f"\n## {message.role}, {_iso(message.time)}\n", *filter(None, [message.text]), *calls, ""])


def _line(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, ensure_ascii=False).encode() + b"\n"


def _iso(time: int) -> str:
    return moment(time).isoformat(timespec="seconds")


def _free(taken: set[str], path: str) -> str:
    """A name that any disk can hold, and that differs from the others by more than its case."""
    parts = (_UNSAFE.sub("_", part).encode()[-_LONGEST_NAME:].decode(errors="ignore") for part in path.split("/"))
    folder, _, name = "/".join(parts).rpartition("/")
    while f"{folder}/{name}".casefold() in taken:
        name = f"_{name}"
    taken.add(f"{folder}/{name}".casefold())
    return f"{folder}/{name}"
