"""Text files in the tree. A memory is one of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from kenning.errors import AlreadyExists, Invalid, TooLarge
from kenning.memory import addresses, projects
from kenning.memory.addresses import SCHEME
from kenning.memory.projects import Mode, Place
from kenning.memory.sessions import MAX_TEXT
from kenning.records import GENERAL, Kind, now
from kenning.store.schema import files, passages, vectors
from kenning.store.space import Record, Rows
from kenning.text.redact import redact
from kenning.text.split import split

MAX_MEMORY = 10_000
FIXED = {
    "": addresses.ROOTS,
    "agent": (),
    "resources": (),
    "system": (),
    "user": (),
    "~": ("memories", "peers", "resources", "sessions"),
    "~/memories": (),
    "~/peers": (),
    "~/resources": (),
    "~/sessions": (),
}
"""The directories that always exist, each with those of them that it holds."""

_WRITABLE = re.compile(
    r"(?:resources|~/memories|~/resources)/.+|~/peers/([\w.@-]+)(?:/(?:memories|resources)(?:/.+)?)?"
)
_STANDING = re.compile(r"~/(?:peers/[^/]+/)?memories/(?:profile\.md|(?:preferences|notes)/.+)")
_MEMORY = re.compile(r"~/(?:peers/[^/]+/)?memories/")
Outcome = Literal["created", "updated", "unchanged"]


@dataclass(frozen=True)
class Write:
    path: str
    text: str
    mode: str = "replace"
    """`replace`, `append` or `create`."""
    tags: list[str] | None = None


def is_memory(path: str) -> bool:
    return bool(_MEMORY.match(path))


def below(path: str) -> dict[str, Any]:
    """The filters that select everything under a directory."""
    return {"path__gt": f"{path}/", "path__lt": f"{path}0"} if path else {}


def remember(rows: Rows, text: str, place: Place, general: bool) -> Record:
    """Keep a statement in a project, or as a personal preference. Saying it again keeps it once."""
    if len(text) > MAX_MEMORY:
        raise TooLarge(f"A memory may hold {MAX_MEMORY:,} characters; this one has {len(text):,}.")
    if not (text := redact(text).strip()):
        raise Invalid("There is nothing to remember: the text is empty.")
    folder = "~/memories/preferences" if general else f"~/peers/{projects.ensure(rows, place).peer}/memories/notes"
    title = "-".join(re.findall(r"[^\W_]+", text.casefold()))[:32].rstrip("-") or "note"
    path = f"{folder}/{title}-{rows.space.identify(' '.join(text.split())).hex()[:8]}.md"
    if write(rows, [Write(path, text)])[path] == "unchanged":
        _store(rows, rows.all(files, path=path)[0], text)  # It is the newest word on its subject again.
    return rows.all(files, path=path)[0]


def make_directory(rows: Rows, path: str, description: str = "") -> None:
    if path in FIXED or rows.first(files, "id", path=path):
        raise AlreadyExists(f"{SCHEME}{path} already exists.")
    _ensure_directory(rows, path, _scope(rows, path))
    rows.update(files, {"text": redact(description)}, path=path)


def write(rows: Rows, writes: Sequence[Write]) -> dict[str, Outcome]:
    known = {row.path: row for row in rows.all(files, path=[one.path for one in writes])}
    folders = {addresses.parent(one.path): one.path for one in writes}
    scopes = {folder: _scope(rows, path, is_file=True) for folder, path in folders.items()}
    drafts: dict[str, Write] = {}
    for one in writes:
        earlier = drafts.get(one.path) or known.get(one.path)
        if one.path in FIXED or getattr(earlier, "is_dir", False):
            raise Invalid(f"{SCHEME}{one.path} is a directory.")
        if earlier and one.mode == "create":
            raise AlreadyExists(f"{SCHEME}{one.path} already exists. Write it with the mode 'replace' to overwrite it.")
        text = earlier.text + one.text if earlier and one.mode == "append" else one.text
        if len(text) > MAX_TEXT:
            raise TooLarge(f"A file may hold {MAX_TEXT:,} characters; {SCHEME}{one.path} would have {len(text):,}.")
        tags = one.tags if one.tags is not None else earlier.tags if earlier else []
        # A memory is redacted for good. Any other file keeps its text, and only its passages are redacted.
        drafts[one.path] = Write(
            one.path, redact(text) if is_memory(one.path) else text.replace("\0", "\ufffd"), tags=tags
        )
    fresh = [draft for path, draft in drafts.items() if path not in known]
    _create(rows, fresh, scopes)
    for folder, scope in scopes.items():
        _ensure_directory(rows, folder, scope)
    outcomes: dict[str, Outcome] = dict.fromkeys(drafts, "created")
    for path, row in known.items():
        outcomes[path] = "unchanged" if row.text == drafts[path].text else "updated"
        rows.update(files, {"tags": drafts[path].tags}, id=row.id)
        if outcomes[path] == "updated":
            _store(rows, row, drafts[path].text)
    return outcomes


def drop_passages(rows: Rows, ids: list[int]) -> None:
    rows.delete(vectors, passage_id=ids)
    rows.delete(passages, id=ids)
    rows.changed.update(ids)


def _scope(rows: Rows, path: str, is_file: bool = False) -> int:
    place = _WRITABLE.fullmatch(path)
    if not place or (is_file and place[1] and path.count("/") < 4):
        raise Invalid(
            f"{SCHEME}{path} cannot be written. Files go under {SCHEME}resources, or under memories or resources "
            f"in {SCHEME}~ or {SCHEME}~/peers/NAME."
        )
    if not place[1]:
        return GENERAL
    project = projects.ensure(rows, place[1])
    project.require(Mode.ON)
    return project.id


def _ensure_directory(rows: Rows, path: str, scope: int) -> None:
    while path not in FIXED:
        if row := rows.first(files, "is_dir", path=path):
            if not row.is_dir:
                raise Invalid(f"{SCHEME}{path} is a file, so nothing can be put inside it.")
            return
        rows.add(files, **_row(Write(path, "", tags=[]), scope) | {"is_dir": True, "standing": False})
        path = addresses.parent(path)


def _row(draft: Write, scope: int) -> dict[str, Any]:
    return {
        "path": draft.path,
        "parent": addresses.parent(draft.path),
        "is_dir": False,
        "scope": scope,
        "standing": bool(_STANDING.fullmatch(draft.path)),
        "size": len(draft.text.encode()),
        "tags": draft.tags,
        "created_at": now(),
        "updated_at": now(),
        "text": draft.text,
    }


def _create(rows: Rows, drafts: list[Write], scopes: dict[str, int]) -> None:
    new = [_row(draft, scopes[addresses.parent(draft.path)]) for draft in drafts]
    ids = rows.add_all(files, new)
    pieces = [p for id, row in zip(ids, new, strict=True) for p in _pieces(id, row["path"], row["scope"], row["text"])]
    rows.changed.update(rows.add_all(passages, pieces))


def _store(rows: Rows, file: Record, text: str) -> None:
    drop_passages(rows, rows.column(passages, "id", file_id=file.id))
    rows.update(files, {"text": text, "size": len(text.encode()), "updated_at": now()}, id=file.id)
    rows.changed.update(rows.add_all(passages, _pieces(file.id, file.path, file.scope, text)))


def _pieces(id: int, path: str, scope: int, text: str) -> list[dict[str, Any]]:
    kind, safe = (Kind.MEMORY, text) if is_memory(path) else (Kind.DOCUMENT, redact(text))
    return [
        {"file_id": id, "scope": scope, "kind": kind, "time": now(), "part": part, "text": piece}
        for part, piece in enumerate(split(safe.removeprefix("\ufeff").strip()))
    ]
