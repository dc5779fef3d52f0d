"""Change stored words and leave no version of the old ones, whether or not their project is switched on."""

import re
from collections.abc import Sequence
from typing import Any

from kenning.memory import addresses, files, memories, tombstones
from kenning.memory.files import Content
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Record, Rows

Piece = dict[str, Any]
"""A row of `passages`. It has an id if it reads as it did."""
_NAMED_FOR_ITS_TEXT = re.compile(r".+-[0-9a-f]{8}\.md")


def replace_passages(rows: Rows, old: Sequence[Record], new: Sequence[Piece]) -> None:
    """The index reads a passage once, so new words need a new id. Evidence follows, and so do unchanged vectors."""
    ids = rows.add_all(schema.passages, [{k: v for k, v in piece.items() if k != "id"} for piece in new])
    rows.changed.update(ids)
    placed = list(zip(ids, new, strict=True))
    heirs = {piece["id"]: id for id, piece in placed if piece.get("id")}
    for before, id in heirs.items():
        rows.update(schema.vectors, {"passage_id": id}, passage_id=before)
    sources = {row.id: row.message_id for row in old}
    for cited in rows.all(schema.evidence, "id passage_id quote", passage_id=list(sources)):
        kin = [(id, piece["text"]) for id, piece in placed if piece.get("message_id") == sources[cited.passage_id]]
        likeliest = [id for id, text in kin if cited.quote in text] + [id for id, _ in kin]
        if heir := heirs.get(cited.passage_id) or next(iter(likeliest), None):
            rows.update(schema.evidence, {"passage_id": heir}, id=cited.id)
    files.drop_passages(rows, list(sources))


def reword(rows: Rows, file: Record, text: str, time: int) -> None:
    """Give a memory another text."""
    content, old = Content.of(file.path, text), rows.all(schema.passages, file_id=file.id)
    history = {name: getattr(old[0], name) if old else None for name in ("replaced_by", "outdated_at", "label")}
    each = {"file_id": file.id, "scope": file.scope, "kind": Kind.MEMORY, "time": time, **history}
    replace_passages(rows, old, [each | {"part": n, "text": one.text} for n, one in enumerate(content.sections)])
    changed = {"text": content.text, "summary": content.summary, "size": len(content.text.encode()), "named": None}
    rows.update(schema.files, changed | {"updated_at": time}, id=file.id)
    tombstones.bury_files(rows, [file])


def rename(rows: Rows, file: Record, text: str) -> str:
    """A memory's name repeats the opening of its first text. Name it for this one, and return its path."""
    if not _NAMED_FOR_ITS_TEXT.fullmatch(addresses.name(file.path)):
        return str(file.path)
    return move(rows, file, memories.path_for(rows, file.parent, text))


def move(rows: Rows, file: Record, path: str) -> str:
    """Returns where it went, which is beside the path if that is taken."""
    if rows.first(schema.files, "id", path=path, id__ne=file.id):
        path = f"{addresses.parent(path)}/{file.id}-{addresses.name(path)}"
    rows.update(schema.files, {"path": path, "parent": addresses.parent(path)}, id=file.id)
    return path
