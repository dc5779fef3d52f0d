"""Read a store as cargo, redacted. Projects that are switched off stay behind."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from kenning.documents.outline import suffix
from kenning.documents.packing import PACKED, Packer
from kenning.memory import addresses, likeness, places, projects, sessions
from kenning.memory.journal.notes import NOTE
from kenning.memory.projects import Checkout, Mode
from kenning.memory.sessions import Namer
from kenning.memory.team.cargo import File, Item, Note, Quote, Rule, Run, Switches, Version
from kenning.records import GENERAL, UNASSIGNED, Conversation, Kind, Mark, Message, ToolCall
from kenning.store import schema
from kenning.store.space import Record, Rows, Space
from kenning.text.redact import redact

_PAGE = 500
Places = dict[int, Checkout | str | None]


def items(space: Space, adder: str = "") -> Iterator[Item]:
    """No transaction is open between two. `adder` is the user on a team server, which names uploads after them.

    What a home's own account shares goes to that user alone: in the team's account it would be published.
    """
    with space.read() as rows:
        where = _places(rows)
        every = rows.column(schema.sessions, "id", "id")
    for id in every:
        yield from (run for _, run in runs(space, id, where))
    for part in (space, space.shared) if adder and space.shared else (space,):
        with part.read() as rows:
            order = _file_ids(rows, where)
        for id in order:
            with part.read() as rows:
                found = [_file(rows, row, where, adder) for row in rows.all(schema.files, id=id)]
            yield from found
    with space.read() as rows:
        switched = [row for row in rows.all(schema.projects, id=list(where)) if row.pauses or row.choices]
        owners = {"": GENERAL} | dict(map(tuple, rows.all(schema.peers, "peer project_id")))
        noted = [row for row in rows.all(schema.journal, "", "id", state=NOTE) if owners.get(row.peer) in where]
    for row in noted:
        times = (row.since, row.until, row.created_at, row.updated_at)
        yield Note(where[owners[row.peer]], row.name, redact(row.text), *times)
    for row in switched:
        rules = {kind: Rule(**rule) for kind, rule in row.choices.items()}
        yield Switches(where[row.id], Mode(row.mode), list(map(tuple, row.pauses)), rules)


def runs(space: Space, session_id: int, where: Places | None = None) -> Iterator[tuple[list[int], Run]]:
    """Each with the ids of its messages. The last has the session's marks."""
    with space.read() as rows:
        where = where or _places(rows)
        session = rows.first(schema.sessions, id=session_id)
        ids = rows.column(schema.messages, "id", "id", session_id=session_id, scope=list(where))
        states = dict(map(tuple, rows.all(schema.commits, "id state", session_id=session_id)))
        marks = rows.all(schema.marks, "identity kind time tokens_in tokens_out", "id", session_id=session_id)
    if session is None:
        return
    seen, secrets = Counter[str](), set[str]()
    about = Conversation(session.name, session.parent, [], title=redact(session.title), model=session.model)
    for start in range(0, len(ids), _PAGE):
        with space.read() as rows:
            page = rows.all(schema.messages, "", "id", id=ids[start : start + _PAGE])
        for (scope, commit_id), group in groupby(page, lambda row: (row.scope, row.commit_id)):
            stored = list(group)
            said = [likeness.keyed(session.name, sessions.clean(message(row), secrets), seen) for row in stored]
            marked = [
                Mark(key=f"moved:{one.identity.hex()}", **_facts(one)) for one in marks if stored[-1].id == ids[-1]
            ]
            conversation = replace(about, messages=said, marks=marked)
            run = Run(conversation, where[scope], states.get(commit_id), Namer(session.titled_by or 0))
            yield [row.id for row in stored], run


def message(row: Record) -> Message:
    return Message(
        row.role, row.text, row.time, None, [ToolCall(**one) for one in row.tools], row.attachments, row.imported
    )


def note_name(day: str, created_at: int) -> str:
    """The same in every store."""
    return f"note of {day} {created_at}"


def own_path(path: str) -> str:
    return path if path.startswith("~") else f"~/{path.removeprefix('agent/')}"


def _facts(mark: Record) -> dict[str, Any]:
    return {name: getattr(mark, name) for name in mark._fields[1:]}


def _places(rows: Rows) -> Places:
    where: Places = {GENERAL: None, UNASSIGNED: None}
    for project in (one for one in projects.everything(rows) if one.mode != Mode.OFF):
        known = projects.checkouts_of(rows, project.id)
        where[project.id] = max(known, key=lambda one: (bool(one.origin), one.born)) if known else project.peer
    return where


def _file_ids(rows: Rows, where: Places) -> list[int]:
    """Directories that say something, current files, and then history from the newest back."""
    found = rows.all(schema.files, "id path is_dir origin summary tags", "path", scope=list(where))
    outdated = dict(map(tuple, rows.all(schema.passages, "file_id outdated_at", replaced_by__gt=0)))
    wanted = [
        row
        for row in found
        if not addresses.is_within(row.path, places.SHARES)
        and (not row.is_dir or row.origin or row.summary or row.tags)
    ]
    wanted.sort(key=lambda row: (not row.is_dir, row.id in outdated, -(outdated.get(row.id) or 0)))
    return [row.id for row in wanted]


def _file(rows: Rows, row: Record, where: Places, adder: str) -> File:
    origin = row.origin and f"{adder}{':' * bool(adder)}{row.origin.removeprefix(f'{rows.space.owner}:')}"
    text = redact(row.summary if row.is_dir else row.text)
    about = (row.updated_at, row.created_at, list(map(redact, row.tags)), origin, (row.digest or b"").hex())
    file = File(own_path(row.path), where[row.scope], row.is_dir, text, *about)
    for data in rows.column(schema.originals, "data", file_id=row.id) if text == row.text else ():
        is_parsed = bool(text) and suffix(row.path) in PACKED
        if is_parsed or Packer(keeps_binaries=True).cleaned(row.path, data)[1] == data:
            file = replace(file, original=data.hex())
    if places.kind(row.path) != Kind.MEMORY:
        return file
    first = rows.first(schema.passages, "restates outdated_at", file_id=row.id)
    successor = rows.first(schema.files, "path text", id=row.replaced_by or 0, scope=list(where))
    outdates = rows.all(schema.passages, "id text", replaced_by=row.id, file_id=None)
    return replace(
        file,
        versions=[_version(rows, one, where) for one in rows.all(schema.versions, "", "id", file_id=row.id)],
        restates=bool(first and first.restates),
        pinned=bool(row.pinned),
        outdated_at=None if row.replaced_by is None else (first and first.outdated_at) or 0,
        successor=successor and (successor.path, successor.text),
        outdates=_quotes(rows, outdates, where),
    )


def _version(rows: Rows, version: Record, where: Places) -> Version:
    evidence = _quotes(rows, rows.all(schema.evidence, "passage_id quote", "id", version_id=version.id), where)
    opening = rows.column(schema.messages, "id", "id", 1, commit_id=version.commit_id or 0)
    commit = _quotes(rows, rows.all(schema.passages, "id text", "id", 1, message_id=opening), where)
    facts = (version.action, version.undone, version.time, version.created_at, redact(version.text))
    return Version(*facts, evidence, version.commit_id is not None, next(iter(commit + evidence), None))


def _quotes(rows: Rows, cited: list[Record], where: Places) -> list[Quote]:
    """Of passages, each given by its id and some of its words."""
    return [
        Quote(name, passage.time, redact(text))
        for id, text in cited
        for passage in rows.all(schema.passages, "session_id time", id=id, scope=list(where))
        for name in rows.column(schema.sessions, "name", id=passage.session_id or 0)
    ]
