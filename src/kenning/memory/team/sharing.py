"""Share a memory, a document or a skill with the account.

What is shared is a copy of the words as they are now, with no versions, evidence or path on the author's disk. Its
digest names the original, so that it goes when that is forgotten or replaced.
"""

from dataclasses import replace
from typing import Any

from kenning.documents.outline import Section
from kenning.errors import Conflict, Denied, Invalid, NotFound
from kenning.memory import addresses, files, memories, passages, places, projects, tree
from kenning.memory.addresses import SCHEME
from kenning.memory.files import Content
from kenning.memory.library import moves
from kenning.memory.projects import Mode, Place
from kenning.records import GENERAL, Kind
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.redact import redact

_EVERY = "_every"  # In place of a repository's name.
_SHARED: dict[str, Any] = {"origin__gt": places.SHARED_BY, "origin__lt": f"{places.SHARED_BY}~"}
_KINDS = {Kind.MEMORY: "memory", Kind.DOCUMENT: "document", Kind.SKILL: "skill"}


def share(rows: Rows, path: str, place: Place, general: bool) -> dict[str, Any]:
    """Sharing it again brings the copy up to date."""
    top, by = _original(rows, path), places.SHARED_BY + rows.space.owner
    scope, root = _destination(rows, top, place, general)
    files.withdraw(rows, [top.path])
    if taken := rows.shared.first(schema.files, "origin", path=root):
        if taken.origin != by and places.kind(root) == Kind.SKILL:
            raise Conflict(f"The account already has {SCHEME}{root}, from somebody else. Give yours another name.")
        files.drop_tree(rows, root)
    if root.startswith(places.SHARES):
        files.ensure_directory(rows, places.SHARES, GENERAL)
    for id in [top.id, *rows.column(schema.files, "id", "path", **places.below(top.path))]:
        row = rows.all(schema.files, id=id)[0]
        copy = root + row.path[len(top.path) :]
        if row.is_dir:
            files.ensure_directory(rows, copy, scope)
        else:
            files.put(rows, [_signed(moves.content_of(rows, row, copy), by)], scope)
        marks = {"digest": files.mark(rows, row.path), "origin": by if row.id == top.id else None}
        rows.shared.update(schema.files, marks, path=copy)
    return _described(rows, rows.shared.all(schema.files, path=root)[0], {})


def unshare(rows: Rows, path: str) -> list[str]:
    """By the original's address or the copy's. Returns the paths of the copies that went."""
    file = _file(rows, path)
    if file.path.startswith("~"):
        gone = files.withdraw(rows, [file.path])
    else:
        shares = rows.shared.all(schema.files, "path origin", **_SHARED)
        top = next((one for one in shares if addresses.is_within(file.path, one.path)), None)
        if top and top.origin != places.SHARED_BY + rows.space.owner:
            raise Denied(f"{SCHEME}{file.path} was {top.origin}, who can take it back.")
        gone = files.drop_copies(rows, [file.path] if top else [])
    if not gone:
        raise NotFound(f"You have not shared {SCHEME}{path}. `kenning share` lists what is shared.")
    return gone


def listing(rows: Rows) -> list[dict[str, Any]]:
    shares = rows.shared.all(schema.files, "", "path", **_SHARED)
    is_author = any(one.origin == places.SHARED_BY + rows.space.owner for one in shares)
    originals = {files.mark(rows, path): path for path in rows.column(schema.files, "path")} if is_author else {}
    return [_described(rows, one, originals) for one in shares]


def _file(rows: Rows, path: str) -> Record:
    """A passage stands for its whole file, and a skill's file for its whole folder."""
    if addresses.span(path):
        found = rows.visible(schema.files, "path", id=passages.require(rows, path, None)[0].file_id or 0)
        path = found[0].path if found else tree.SESSIONS
    if addresses.is_within(path, tree.SESSIONS):
        raise Invalid("Conversations stay private. Keep what matters in one with `kenning remember`, and share that.")
    path = "/".join(path.split("/")[:3]) if places.kind(path) == Kind.SKILL else path
    if file := places.holder(rows, path).first(schema.files, path=path):
        return file
    if path in places.FIXED:
        raise Invalid(f"{SCHEME}{path} holds many things. Name one memory, document or skill.")
    raise addresses.missing(path)


def _original(rows: Rows, path: str) -> Record:
    file = _file(rows, path)
    if not file.path.startswith("~"):
        raise Invalid(f"{SCHEME}{file.path} is the account's already.")
    if file.is_dir and (places.kind(file.path) == Kind.MEMORY or places.title(file.path) in ("", file.path)):
        raise Invalid(f"{SCHEME}{file.path} holds many things. Name one memory, document or skill.")
    if file.replaced_by is not None:
        raise Invalid(f"{SCHEME}{file.path} is outdated. Share what replaced it.")
    return file


def _destination(rows: Rows, file: Record, place: Place, general: bool) -> tuple[int, str]:
    """The scope and the path of its copy."""
    if places.kind(file.path) == Kind.SKILL:
        return GENERAL, f"{places.SHARED_SKILLS}/{places.title(file.path)}"
    peer = _EVERY if general or file.scope == GENERAL else _repository(rows, file.scope, place)
    scope = GENERAL if peer == _EVERY else projects.ensure(rows.shared, peer).id
    folder = f"{places.SHARES}/{peer}/{rows.space.owner}"
    if places.kind(file.path) == Kind.MEMORY:  # Its own name may repeat the opening of an earlier version.
        return scope, memories.path_for(rows, f"{folder}/memories", file.text)
    return scope, f"{folder}/resources/{places.title(file.path)}"


def _repository(rows: Rows, scope: int, place: Place) -> str:
    """The name by which every clone knows it. A project that has had several remotes goes by the caller's."""
    (project := projects.of_scope(rows, scope)).require(Mode.ON, Mode.READ_ONLY)
    known = projects.checkouts_of(rows, scope)
    here = projects.checkout_of(place)
    known += [here] if here and projects.find(rows, place).id == scope else []
    if remote := next((one for one in reversed(known) if one.origin), None):
        return remote.peer
    if known or project is projects.NO_PROJECT:
        raise Invalid(
            f"It belongs to {project.name}, which has no remote called origin for teammates to know it by. "
            "Add one, or share it for every repository with --general."
        )
    return project.peer


def _signed(content: Content, by: str) -> Content:
    """Teammates get no secret: a file that has one loses it, and its bytes."""
    text = redact(content.text)
    sections = [Section(files.HEADING_MARK.join(filter(None, [one.heading, by])), one.text) for one in content.sections]
    original = content.original if text == content.text else None
    return replace(content, text=text, sections=sections, original=original, source=None)


def _described(rows: Rows, copy: Record, originals: dict[bytes, str]) -> dict[str, Any]:
    author, original = copy.origin.removeprefix(places.SHARED_BY), originals.get(copy.digest)
    return {
        "uri": SCHEME + copy.path,
        "kind": _KINDS[places.kind(copy.path)],
        "author": author,
        "mine": author == rows.space.owner,
        "repository": copy.path.split("/")[2] if copy.scope != GENERAL else None,
        "summary": copy.summary,
        "original": original and SCHEME + original,
        "changed": original is not None and _state(rows, original) != _state(rows.shared, copy.path),
    }


def _state(rows: Rows, path: str) -> list[tuple[str, int]]:
    found = rows.all(schema.files, "path updated_at", path=path, is_dir=False)
    found += rows.all(schema.files, "path updated_at", "path", is_dir=False, **places.below(path))
    return [(row.path[len(path) :], row.updated_at) for row in found]
