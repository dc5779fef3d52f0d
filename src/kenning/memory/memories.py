"""A memory's life: remembering, editing, replacing and undoing. Every change is a version."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kenning.errors import Invalid, NotFound, TooLarge
from kenning.memory import addresses, files, passages, places, projects, staleness
from kenning.memory.addresses import SCHEME
from kenning.memory.files import Content
from kenning.memory.passages import Scopes, within
from kenning.memory.projects import Place
from kenning.records import Distillation, Kind
from kenning.search.terms import term_ids
from kenning.store import schema
from kenning.store.schema import evidence, versions
from kenning.store.space import Record, Rows
from kenning.text.redact import redact

MAX_MEMORY = 10_000


def remember(
    rows: Rows, text: str, place: Place, general: bool, replaces: Sequence[str] = (), scopes: Scopes = None
) -> Record:
    """Keep a statement in a project, or as a personal preference. Saying it again keeps it once, as the newest word.

    `replaces` are the paths of memories, or of passages, that it makes history.
    """
    text = _checked(text)
    old = [passages.require(rows, path, scopes) if addresses.span(path) else [] for path in replaces]
    replaced = [
        get(rows, path, scopes) for path, said in zip(replaces, old, strict=True) if not said or said[0].file_id
    ]
    folder = "~/memories/preferences" if general else f"~/peers/{projects.ensure(rows, place).peer}/memories/notes"
    path = path_for(rows, folder, text)
    known = rows.first(schema.files, path=path)
    file = write(rows, replace(Content.of(path, text), change=("edit" if known else "add", None)))
    if file.replaced_by:
        _revive(rows, file)
    for one in replaced:
        if one.id != file.id:
            supersede(rows, one, file, None)
    _outdate(rows, file, id=[row.id for said in old for row in said if not row.file_id])
    return file


def path_for(rows: Rows, folder: str, text: str) -> str:
    title = "-".join(re.findall(r"[^\W_]+", text.casefold()))[:32].rstrip("-") or "note"
    return f"{folder}/{title}-{rows.space.identify(' '.join(text.split())).hex()[:8]}.md"


def write(rows: Rows, content: Content) -> Record:
    files.put(rows, [content])
    file = rows.all(schema.files, path=content.path)[0]
    staleness.note_named_files(rows, file)
    return file


def get(rows: Rows, path: str, scopes: Scopes = None) -> Record:
    """By its path, or by a short address that a recall gave it, before an edit or since."""
    where: dict[str, Any] = {"path": path}
    if span := addresses.span(path):
        edited = None if rows.count(schema.passages, id=span[0]) else rows.first(versions, "file_id", displaced=span[0])
        where = {"id": (edited or passages.require(rows, path, scopes)[0]).file_id or 0}
    file = rows.first(schema.files, is_dir=False, **where, **within(scopes))
    if file and places.kind(file.path) == Kind.MEMORY:
        return file
    if file or addresses.span(path):
        raise Invalid(f"{SCHEME}{path} is not a memory, but a part of a conversation or a document.")
    raise NotFound(f"There is no memory at {SCHEME}{path}.")


def everything(rows: Rows, columns: str, scopes: Scopes = None) -> list[Record]:
    folders = [f"{path}/memories" for path in ("~", *rows.column(schema.files, "path", parent="~/peers"))]
    wanted = {"is_dir": False, **within(scopes)}
    return [row for folder in folders for row in rows.all(schema.files, columns, **places.below(folder), **wanted)]


def edit(rows: Rows, file: Record, text: str) -> Record:
    return write(rows, Content.of(file.path, _checked(text)))


def supersede(rows: Rows, old: Record, new: Record, commit_id: int | None) -> None:
    """The old memory and its evidence become history, from the time when the new one became true."""
    files.withdraw(rows, [old.path])
    files.record_first(rows, old)
    files.record(rows, old.id, old.text, new.updated_at, "replaced", commit_id)
    rows.update(schema.files, {"replaced_by": new.id, "standing": False}, id=old.id)
    _outdate(rows, new, file_id=old.id)
    # One passage may tell both of how it was and of the change.
    _outdate(
        rows, new, id=list(_sources(rows, old, new.text) - set(rows.column(evidence, "passage_id", file_id=new.id)))
    )


def hand_over(rows: Rows, old: Record, path: str) -> None:
    """A memory that has been moved keeps its versions, its evidence and its place in time."""
    new = rows.all(schema.files, "id standing", path=path)[0]
    for table in (evidence, versions):
        rows.delete(table, file_id=new.id)
    for table in (evidence, versions):
        rows.update(table, {"file_id": new.id}, file_id=old.id)
    for table in (schema.files, schema.passages):
        rows.update(table, {"replaced_by": new.id}, replaced_by=old.id)
    kept = {"replaced_by": old.replaced_by, "standing": new.standing and not old.replaced_by, "named": old.named}
    rows.update(schema.files, kept | {"pinned": old.pinned}, id=new.id)
    for outdated in rows.all(schema.passages, "replaced_by outdated_at", "", 1, file_id=old.id):
        rows.update(schema.passages, outdated._asdict(), file_id=new.id)


def is_the_users(rows: Rows, file: Record) -> bool:
    """Whether its present words are the user's, or a tool's that the user asked for, and not distilled."""
    latest = rows.all(versions, "commit_id text action", "-id", file_id=file.id, undone=False, action__ne="replaced")
    return not latest or any(one.commit_id is None and one.text == file.text for one in latest)


def history(rows: Rows, file: Record) -> dict[str, Any]:
    changes = [_change(rows, one) for one in rows.all(versions, "", "id", file_id=file.id)]
    first = {"action": "add", "by": "user", "commit": None, "undone": False, "evidence": [], "text": file.text}
    successor = rows.first(schema.files, "path", id=file.replaced_by or 0)
    return {
        "uri": SCHEME + file.path,
        "text": file.text,
        "outdated": file.replaced_by is not None,
        "replaced_by": successor and SCHEME + successor.path,
        "replaces": [SCHEME + path for path in rows.column(schema.files, "path", replaced_by=file.id)],
        "versions": changes or [first | {"time": file.updated_at, "written": file.updated_at}],
    }


def diff(rows: Rows, commit_id: int) -> list[dict[str, Any]]:
    """What a commit wrote. It is read from the versions themselves, so it cannot disagree with them."""
    changes = []
    for one in rows.all(versions, "", "id", commit_id=commit_id):
        before = rows.first(versions, "text", "-id", file_id=one.file_id, id__lt=one.id)
        (path,) = rows.column(schema.files, "path", id=one.file_id)
        changes.append(_change(rows, one) | {"uri": SCHEME + path, "before": before and before.text})
    return changes


def undo(rows: Rows, file: Record) -> str:
    """Take back the latest change, and say what that did. A memory that was only added is deleted."""
    files.record_first(rows, file)
    return _undo(rows, file, _standing_changes(rows, file.id)[-1])


def undo_commit(rows: Rows, commit_id: int) -> list[str]:
    """A memory that was changed again since is left as it is, and what it replaced stays history."""
    done = []
    for id in rows.column(versions, "id", "-id", commit_id=commit_id, undone=False):
        if one := rows.first(versions, id=id, undone=False):
            file = rows.all(schema.files, id=one.file_id)[0]
            later = _standing_changes(rows, file.replaced_by) if one.action == "replaced" else []
            if _standing_changes(rows, file.id)[-1].id != id:
                done.append(f"Left {SCHEME}{file.path}, which has changed since.")
            elif later and later[-1].commit_id != commit_id and later[-1].id > id:
                done.append(f"Left {SCHEME}{file.path} outdated, since what replaced it stays.")
            else:
                done.append(_undo(rows, file, one))
    rows.update(schema.commits, {"state": Distillation.UNDONE.value}, id=commit_id, state=Distillation.KEPT.value)
    return done


def _standing_changes(rows: Rows, file_id: int) -> list[Record]:
    return rows.all(versions, "", "id", file_id=file_id, undone=False, action__ne="undo")


def _undo(rows: Rows, file: Record, change: Record) -> str:
    uri = SCHEME + file.path
    if change.action == "replaced":
        _revive(rows, file)
        return f"{uri} is current again: {file.text}"
    if change.action == "add":
        for old in rows.all(schema.files, replaced_by=file.id):
            _revive(rows, old)
        _current(rows, replaced_by=file.id)
        files.drop(rows, id=file.id)
        return f"Removed {uri}: {file.text}"
    before = [one for one in _standing_changes(rows, file.id) if one.id < change.id and one.action != "replaced"][-1]
    rows.update(versions, {"undone": True}, id=change.id)
    rows.delete(evidence, version_id=change.id)
    write(rows, replace(Content.of(file.path, before.text, before.time), change=("undo", None)))
    return f"{uri} reads as before: {before.text}"


def _revive(rows: Rows, file: Record) -> None:
    rows.update(versions, {"undone": True}, file_id=file.id, action="replaced")
    rows.update(schema.files, {"replaced_by": None, "standing": places.is_standing(file.path)}, id=file.id)
    _current(rows, file_id=file.id)
    _current(rows, id=list(_sources(rows, file, "")), replaced_by=file.replaced_by)


def _sources(rows: Rows, file: Record, new_text: str) -> set[int]:
    """A memory's evidence, and the replies to it that repeat what has changed."""
    cited = rows.all(schema.passages, passages.COLUMNS, id=rows.column(evidence, "passage_id", file_id=file.id))
    changed = set(term_ids(file.text)) - set(term_ids(new_text))
    replies = (passages.around(rows, [row], 1, None)[-1] for row in cited)
    echoes = {row.id for row in replies if row.kind == Kind.ASSISTANT and changed & set(term_ids(row.text))}
    return echoes | {row.id for row in cited}


def _outdate(rows: Rows, new: Record, **filters: Any) -> None:
    rows.update(schema.passages, {"replaced_by": new.id, "outdated_at": new.updated_at}, **filters)
    rows.changed.update(rows.column(schema.passages, "id", **filters))


def _current(rows: Rows, **filters: Any) -> None:
    rows.changed.update(rows.column(schema.passages, "id", **filters))
    rows.update(schema.passages, {"replaced_by": None, "outdated_at": None}, **filters)


def _change(rows: Rows, version: Record) -> dict[str, Any]:
    cited = rows.all(evidence, "passage_id quote", "id", version_id=version.id)
    return {
        "action": version.action,
        "by": "user" if version.commit_id is None else "model",
        "commit": version.commit_id,
        "undone": version.undone,
        "time": version.time,
        "written": version.created_at,
        "text": version.text,
        "evidence": [{"uri": addresses.short(id), "quote": quote} for id, quote in cited],
    }


def _checked(text: str) -> str:
    if len(text) > MAX_MEMORY:
        raise TooLarge(f"A memory may hold {MAX_MEMORY:,} characters; this one has {len(text):,}.")
    if not (text := redact(text).strip()):
        raise Invalid("There is nothing to remember: the text is empty.")
    return text
