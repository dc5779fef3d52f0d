"""Storing files in the tree. A memory is one of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from kenning.documents import formats, outline, worker
from kenning.documents.outline import Section
from kenning.documents.records import Document
from kenning.errors import AlreadyExists, Conflict, Invalid, TooLarge
from kenning.memory import addresses, places
from kenning.memory.addresses import SCHEME
from kenning.memory.sessions import MAX_TEXT
from kenning.records import Kind, now
from kenning.store.schema import evidence, files, originals, passages, vectors, versions
from kenning.store.space import Record, Rows
from kenning.text.redact import MARK, redact
from kenning.text.split import split

HEADING_MARK = " › "
_SUMMARY = 200
_NEAR_SECRET = f"An edit cannot touch a secret, which reads as {MARK}, or its label. Edit the text around it."
Outcome = Literal["created", "updated", "unchanged"]


@dataclass(frozen=True)
class Write:
    path: str
    text: str
    mode: str = "replace"
    """`replace`, `append` or `create`."""


@dataclass(frozen=True)
class Content:
    """A file that is ready to store. The slow work is done, so that the write lock is held briefly."""

    path: str
    text: str
    sections: Sequence[Section] = ()
    summary: str = ""
    original: bytes | None = None
    source: tuple[str, bytes] | None = None
    """Where it was added from, and the digest of its bytes there."""
    time: int | None = None
    change: tuple[str, int | None] | None = None
    """For a memory: the action to record, and the commit that took it. By default a changed text is the user's edit."""

    @property
    def when(self) -> int:
        return now() if self.time is None else self.time

    @classmethod
    def of(cls, path: str, text: str, time: int | None = None) -> "Content":
        """A memory is redacted for good. Any other file keeps its text, and only its passages are redacted."""
        if len(text) > MAX_TEXT:
            raise TooLarge(f"A file may hold {MAX_TEXT:,} characters; {SCHEME}{path} would have {len(text):,}.")
        if places.kind(path) != Kind.MEMORY:
            text = text.replace("\0", "\ufffd")
            sections = outline.passages(addresses.name(path), text)
            return cls(path, text, sections, outline.lead(sections), time=time)
        said = (text := redact(text)).removeprefix("\ufeff").strip()
        return cls(path, text, [Section("", one) for one in split(said)], " ".join(said[:_SUMMARY].split()), time=time)

    @classmethod
    def of_document(cls, path: str, document: Document, **more: Any) -> "Content":
        return cls(path, document.text, document.sections, document.lead, document.original, **more)


def from_bytes(path: str, data: bytes, time: int | None = None) -> Content:
    """A file that holds no text, such as a skill's image, is kept for its bytes and cannot be searched."""
    formats.check_size(len(data))
    try:
        document = worker.read(addresses.name(path), data)
    except Invalid:
        if places.kind(path) == Kind.MEMORY:
            raise
        return Content(path, "", original=data or None, time=time)
    if places.kind(path) == Kind.MEMORY:
        return Content.of(path, document.text, time)
    return Content.of_document(path, document, time=time)


def make_directory(rows: Rows, path: str, description: str = "", origin: str | None = None) -> None:
    holder = places.holder(rows, path)
    if path in places.FIXED or holder.first(files, "id", path=path):
        raise Conflict(f"{SCHEME}{path} already exists.")
    ensure_directory(rows, path)
    holder.update(files, {"summary": redact(description), "origin": origin}, path=path)


def ensure_directory(rows: Rows, path: str, scope: int | None = None) -> None:
    holder = places.holder(rows, path)
    while path not in places.FIXED:
        scope = places.scope(rows, path) if scope is None else scope
        if row := holder.first(files, "is_dir", path=path):
            if not row.is_dir:
                raise Invalid(f"{SCHEME}{path} is a file, so nothing can be put inside it.")
            return
        holder.add(files, **_row(Content(path, ""), scope) | {"is_dir": True, "standing": False})
        path = addresses.parent(path)


def write(rows: Rows, writes: Sequence[Write]) -> dict[str, Outcome]:
    amended = rows.visible(files, "id path text", path=[one.path for one in writes if one.mode != "replace"])
    texts = {row.path: row.text for row in amended}
    for one in writes:
        if one.path in texts and one.mode == "create":
            raise AlreadyExists(f"{SCHEME}{one.path} already exists. Write it with the mode 'replace' to overwrite it.")
        texts[one.path] = texts.get(one.path, "") + one.text if one.mode == "append" else one.text
    _require_text(rows, amended)
    return put(rows, [Content.of(path, text) for path, text in texts.items()])


def edit(rows: Rows, path: str, old: str, new: str, everywhere: bool) -> None:
    _require_text(rows, [row := _file(rows, path)])
    if "\r\n" in row.text and old not in row.text:
        old, new = (text.replace("\r\n", "\n").replace("\n", "\r\n") for text in (old, new))
    if not old or not (found := row.text.count(old)):
        raise Invalid(_NEAR_SECRET if MARK in old else f"The text to replace is not in {SCHEME}{path}.")
    if found > 1 and not everywhere:
        raise Invalid(f"The text to replace stands {found} times in {SCHEME}{path}. Give more of it, or replace all.")
    # A model edits what it read, which was redacted. Taking a secret's label away would show it the secret.
    if redact(text := row.text.replace(old, new)) != redact(redact(row.text).replace(old, new)):
        raise Invalid(_NEAR_SECRET)
    write(rows, [Write(path, text)])


def put(rows: Rows, contents: Sequence[Content], scope: int | None = None) -> dict[str, Outcome]:
    """Create or replace files, each at a path of its own. With `scope`, that may be one which only Kenning writes."""
    folders = {addresses.parent(one.path): one.path for one in contents}
    scopes = {folder: scope or places.scope(rows, path, is_file=True) for folder, path in folders.items()}
    for folder, its in scopes.items():
        ensure_directory(rows, folder, its)
    outcomes: dict[str, Outcome] = {}
    for holder, group in groupby(contents, lambda one: places.holder(rows, one.path)):
        some = {one.path: one for one in group}
        outcomes |= dict.fromkeys(some, "created")
        for row in holder.all(files, "id path is_dir scope size text updated_at", path=list(some)):
            outcomes[row.path] = _replace(holder, row, some.pop(row.path))
        new = [(one, _row(one, scopes[addresses.parent(path)])) for path, one in some.items()]
        holder.space.quota.admit(holder, (row["size"] for _, row in new))
        ids = holder.add_all(files, [row for _, row in new])
        _fill(holder, [(id, row["scope"], one) for id, (one, row) in zip(ids, new, strict=True)])
        for id, (one, _) in zip(ids, new, strict=True):
            if one.change:
                record(holder, id, one.text, one.when, *one.change)
    return outcomes


def record(rows: Rows, file_id: int, text: str, time: int, action: str, commit_id: int | None) -> int:
    """Add to a memory's versions."""
    made = {"action": action, "commit_id": commit_id, "undone": False, "time": time, "created_at": now()}
    return rows.add(versions, file_id=file_id, text=text, **made)


def record_first(rows: Rows, file: Record) -> None:
    """Most memories that the user writes never change, so their first version is recorded only when one does."""
    if not rows.first(versions, "id", file_id=file.id):
        id = record(rows, file.id, file.text, file.updated_at, "add", None)
        rows.update(versions, {"created_at": file.updated_at}, id=id)


def drop(rows: Rows, **filters: Any) -> list[Record]:
    """Delete files or directories of one space, and return them."""
    found = rows.all(files, "id is_dir path", **filters)
    ids = [row.id for row in found]
    withdraw(rows, [row.path for row in found])
    _empty(rows, ids)
    rows.delete(evidence, file_id=ids)
    rows.delete(versions, file_id=ids)
    rows.delete(files, id=ids)
    return found


def drop_tree(rows: Rows, path: str) -> list[Record]:
    holder = places.holder(rows, path)
    return drop(holder, path=path) + drop(holder, **places.below(path))


def mark(rows: Rows, path: str) -> bytes:
    """The digest by which a shared copy names its original."""
    return rows.space.identify(f"shared {path}")


def withdraw(rows: Rows, paths: Sequence[str]) -> list[str]:
    """Take back the copies that were shared of these files of the user's, and return their paths."""
    return drop_copies(rows, [row.path for row in _copies(rows, paths)])


def _copies(rows: Rows, paths: Sequence[str]) -> list[Record]:
    if not (marks := {mark(rows, path) for path in paths if path.startswith("~")}):
        return []
    roots = (places.SHARES, places.SHARED_SKILLS)
    copies = (row for root in roots for row in rows.shared.all(files, "id path digest", "path", **places.below(root)))
    return [row for row in copies if row.digest in marks]


def drop_copies(rows: Rows, paths: list[str]) -> list[str]:
    """With the directories that held nothing else."""
    for path in paths:
        drop_tree(rows, path)
        while (path := addresses.parent(path)) not in places.FIXED and not rows.shared.count(files, parent=path):
            drop(rows.shared, path=path)
    return paths


def drop_passages(rows: Rows, ids: list[int]) -> None:
    rows.delete(vectors, passage_id=ids)
    rows.delete(evidence, passage_id=ids)
    rows.delete(passages, id=ids)
    rows.changed.update(ids)


def set_tags(rows: Rows, path: str, tags: Sequence[str], mode: str, recursive: bool = False) -> list[str]:
    """`append` keeps the old tags, except a `key=value` whose key is given again. Returns the paths."""
    holder, keys = places.holder(rows, path), {tag.partition("=")[0] for tag in tags}
    found = holder.all(files, "id path tags", path=path)
    found += holder.all(files, "id path tags", "path", **places.below(path)) if recursive else []
    for row in found:
        kept = [tag for tag in row.tags if mode == "append" and tag.partition("=")[0] not in keys]
        holder.update(files, {"tags": list(dict.fromkeys([*kept, *(tags if mode != "clear" else ())]))}, id=row.id)
    return [row.path for row in found]


def data(rows: Rows, path: str) -> bytes:
    """A file's exact bytes."""
    row = _file(rows, path)
    original = places.holder(rows, path).first(originals, "data", file_id=row.id)
    return bytes(original.data if original else row.text.encode())


def _file(rows: Rows, path: str) -> Record:
    if row := places.holder(rows, path).first(files, "id text", path=path, is_dir=False):
        return row
    raise addresses.missing(path)


def _require_text(rows: Rows, stored: list[Record]) -> None:
    if stored and rows.visible(originals, "file_id", file_id=[row.id for row in stored]):
        raise Invalid("Only plain UTF-8 text can be appended to or edited. Add the changed file again instead.")


def _row(content: Content, scope: int) -> dict[str, Any]:
    place = {"path": content.path, "parent": addresses.parent(content.path), "is_dir": False, "scope": scope}
    fresh = {"standing": places.is_standing(content.path), "tags": [], "created_at": content.when}
    return place | fresh | {"origin": None, "digest": None} | _changing(content)


def _changing(content: Content) -> dict[str, Any]:
    return {
        "size": len(content.text.encode() if content.original is None else content.original),
        "updated_at": content.when,
        "summary": content.summary,
        "text": content.text,
        **_source(content),
    }


def _source(content: Content) -> dict[str, Any]:
    return dict(zip(("origin", "digest"), content.source or (), strict=False))


def _replace(rows: Rows, row: Record, content: Content) -> Outcome:
    if row.is_dir:
        raise Invalid(f"{SCHEME}{row.path} is a directory.")
    if (
        row.text == content.text
        and not (content.original or content.change)
        and not rows.count(originals, file_id=row.id)
    ):
        if content.source:
            rows.update(files, _source(content), id=row.id)
        return "unchanged"
    changing, keeps_versions = _changing(content), places.kind(row.path) == Kind.MEMORY
    rows.space.quota.admit(rows, [changing["size"] - row.size + keeps_versions * len(content.text)])
    old = {id: (label, text) for id, label, text in rows.all(passages, "id label text", file_id=row.id)}
    known = {old[one.passage_id]: one for one in rows.all(vectors, "passage_id embedder_id data", passage_id=list(old))}
    outdated = rows.first(passages, "replaced_by outdated_at", file_id=row.id, replaced_by__gt=0)
    if keeps_versions:
        record_first(rows, row)
        version = record(rows, row.id, content.text, content.when, *content.change or ("edit", None))
        rows.update(versions, {"displaced": min(old, default=None)}, id=version)
        if row.text != content.text:  # A shared copy becomes history, which only its author can follow.
            copies = [copy.id for copy in _copies(rows, [row.path])]
            rows.shared.update(passages, {"replaced_by": row.id, "outdated_at": now()}, file_id=copies)
    _empty(rows, [row.id])
    rows.update(files, changing, id=row.id)
    # A passage that reads as before keeps its vector.
    kept = [
        (id, known.get((piece["label"], piece["text"]))) for id, piece in _fill(rows, [(row.id, row.scope, content)])
    ]
    rows.put(vectors, [one._asdict() | {"passage_id": id} for id, one in kept if one])
    if outdated:
        rows.update(passages, outdated._asdict(), file_id=row.id)
    return "updated"


def _empty(rows: Rows, ids: list[int]) -> None:
    drop_passages(rows, rows.column(passages, "id", file_id=ids))
    rows.delete(originals, file_id=ids)


def _fill(rows: Rows, stored: list[tuple[int, int, Content]]) -> Iterable[tuple[int, dict[str, Any]]]:
    """Give files, each with its id and scope, their passages and bytes. Returns the passages, with their ids."""
    rows.put(originals, [{"file_id": id, "data": one.original} for id, _, one in stored if one.original is not None])
    pieces = []
    for id, scope, content in stored:
        kind = places.kind(content.path)
        title = "" if kind == Kind.MEMORY else redact(places.title(content.path))
        each = {"file_id": id, "scope": scope, "kind": kind, "time": content.when}
        for heading, run in groupby(content.sections, lambda section: section.heading):
            label = HEADING_MARK.join(filter(None, [title, heading])) or None
            pieces += [each | {"part": part, "label": label, "text": one.text} for part, one in enumerate(run)]
    ids = rows.add_all(passages, pieces)
    rows.changed.update(ids)
    return zip(ids, pieces, strict=True)
