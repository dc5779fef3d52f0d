"""Copying and moving within the tree. What arrives takes the scope, the kind and the owner of its new place."""

from dataclasses import replace

from kenning.documents.outline import Section
from kenning.errors import Conflict, Denied, Invalid
from kenning.memory import addresses, files, memories, places, tree
from kenning.memory.addresses import SCHEME
from kenning.memory.files import Content
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.redact import redact


def move(rows: Rows, old: str, new: str) -> None:
    """A file replaces a file. Nothing replaces a directory."""
    if tree.stat(rows, old).path != new:
        copy(rows, old, new, recursive=True, moving=True)
        files.drop_tree(rows, old)


def copy(rows: Rows, old: str, new: str, recursive: bool, moving: bool = False) -> int:
    """Return how many files were made."""
    node, source, target = tree.stat(rows, old), places.holder(rows, old), places.holder(rows, new)
    if not (ids := source.column(schema.files, "id", path=old)):
        raise Denied(f"{SCHEME}{old} is built in, or part of a conversation, and stays where it is.")
    if addresses.is_within(new, old):
        raise Invalid(f"{SCHEME}{old} cannot be put inside itself.")
    if node.is_dir and not recursive:
        raise Invalid(f"{SCHEME}{old} is a directory. Copying all that it holds needs the recursive option.")
    taken = target.first(schema.files, "is_dir", path=new)
    if new in places.FIXED or (taken and (taken.is_dir or node.is_dir)):
        raise Conflict(f"{SCHEME}{new} already exists. Name the new address in full.")
    made = 0
    for id in ids + source.column(schema.files, "id", "path", **places.below(old)):
        row = source.all(schema.files, id=id)[0]
        path = addresses.join(new, row.path[len(old) :])
        if row.is_dir:
            files.make_directory(rows, path, row.summary, row.origin)
        else:
            files.put(rows, [content_of(source, row, path)])
            if places.kind(path) == places.kind(row.path) == Kind.MEMORY and moving:
                memories.hand_over(rows, row, path)
            _carry_vectors(source, row.id, target, path)
            made += 1
        target.update(schema.files, {"tags": row.tags}, path=path)
    return made


def content_of(rows: Rows, row: Record, path: str) -> Content:
    if places.kind(path) == Kind.MEMORY:  # A memory is redacted, so it cannot keep its original.
        return Content.of(path, row.text, row.updated_at)
    original = rows.first(schema.originals, "data", file_id=row.id)
    if places.kind(row.path) == Kind.MEMORY:
        content = Content.of(path, row.text, row.updated_at)
    else:
        skipped = len(redact(places.title(row.path)) + files.HEADING_MARK)
        stored = rows.all(schema.passages, "label text", "id", file_id=row.id)
        sections = [Section(label[skipped:], text) for label, text in stored]
        content = Content(path, row.text, sections, row.summary, time=row.updated_at)
    return replace(
        content, original=original and original.data, source=(row.origin, row.digest) if row.digest else None
    )


def _carry_vectors(source: Rows, file_id: int, target: Rows, path: str) -> None:
    """A new name changes a passage's meaning too little to embed it again."""
    texts = dict(map(tuple, source.all(schema.passages, "id text", file_id=file_id)))
    found = source.all(schema.vectors, "passage_id embedder_id data", passage_id=list(texts))
    known = {texts[one.passage_id]: one._asdict() for one in found}
    new = target.all(schema.passages, "id text", file_id=target.column(schema.files, "id", path=path))
    carried = [known[text] | {"passage_id": id} for id, text in new if text in known]
    target.delete(schema.vectors, passage_id=[one["passage_id"] for one in carried])
    target.put(schema.vectors, carried)
