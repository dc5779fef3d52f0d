"""What an address names: a passage among its neighbours, or a file a page at a time."""

from typing import Any

from kenning.errors import NotFound
from kenning.memory import addresses, earlier, memories, passages, places, tree
from kenning.memory.addresses import SCHEME
from kenning.memory.block import Entry, Piece
from kenning.memory.passages import Scopes, within
from kenning.records import UNDATED, Kind
from kenning.store import schema
from kenning.store.space import Rows
from kenning.text import front_matter, markup

_AROUND, _PAGE = 2, 30_000
_PROSE = (".md", ".markdown", ".mdx", ".docx", ".html", ".htm")  # The last three are stored as Markdown.


def passage(piece: Piece) -> dict[str, Any]:
    return {
        "uri": addresses.short(piece.id),
        "kind": Kind(piece.kind).name.lower(),
        "time": None if piece.time == UNDATED else piece.time,
        "label": piece.label,
        "outdated": piece.outdated_at is not None,
        "text": piece.text,
    }


def sources(rows: Rows, ids: list[int]) -> dict[int, dict[str, Any]]:
    """For each passage, the session and message or the file that it is from."""
    found = rows.visible(schema.passages, "id session_id message_id file_id", id=ids)
    paths = dict(map(tuple, rows.visible(schema.files, "id path", id=[row.file_id for row in found if row.file_id])))
    sessions = {
        one.id: {"session": one.name, "host": earlier.host_of(one.name), "title": earlier.summary(rows, one)["title"]}
        for one in rows.all(schema.sessions, id=list({row.session_id for row in found if row.session_id}))
    }
    return {
        row.id: {"file": SCHEME + paths[row.file_id]}
        if row.file_id
        else sessions[row.session_id] | {"message": row.message_id}
        for row in found
    }


def opened(rows: Rows, path: str, scopes: Scopes, offset: int) -> dict[str, Any]:
    try:
        return _run(rows, path, scopes) if addresses.span(path) else _file(rows, path, scopes, offset)
    except NotFound:  # It may be the address that a memory had before an edit.
        if not addresses.span(path):
            raise
        return _file(rows, memories.get(rows, path, scopes).path, scopes, 0)


def _run(rows: Rows, path: str, scopes: Scopes) -> dict[str, Any]:
    core = passages.require(rows, path, scopes)
    near = [passage(Piece.of(row)) | {"core": row in core} for row in passages.around(rows, core, _AROUND, scopes)]
    whole = {"uri": SCHEME + path, "text": Entry([Piece.of(row) for row in core]).body, "passages": near}
    return passage(Piece.of(core[0])) | sources(rows, [core[0].id])[core[0].id] | whole


def _file(rows: Rows, path: str, scopes: Scopes, offset: int) -> dict[str, Any]:
    file = places.holder(rows, path).first(schema.files, path=path, is_dir=False, **within(scopes))
    if file is None:
        tree.stat(rows, path, scopes)
        raise NotFound(f"{SCHEME}{path} is no file.")
    end = offset + _PAGE
    if end < len(file.text):
        end = file.text.rfind("\n\n", offset + _PAGE // 2, end) + 1 or end
    text = file.text[offset:end]
    return {
        "uri": SCHEME + path,
        "file": SCHEME + path,
        "kind": places.kind(path).name.lower(),
        "time": file.updated_at,
        "size": file.size,
        "origin": file.origin,
        "text": text,
        "html": markup.html(_fenced(text) if not offset else text) if path.lower().endswith(_PROSE) else None,
        "next": end if end < len(file.text) else None,
    }


def _fenced(text: str) -> str:
    """Front matter would be read as a heading."""
    head, rest = front_matter.split(text)
    return rest if head is None else f"````\n{head}````\n{rest}"
