"""Take cargo into a store. What is here already is not stored again, and what was forgotten here stays forgotten."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kenning.errors import Invalid
from kenning.memory import addresses, files, intake, likeness, places, projects, sessions, tombstones
from kenning.memory.addresses import SCHEME
from kenning.memory.files import Content
from kenning.memory.intake import CLOSED, FORGOTTEN, KNOWN, Prepared
from kenning.memory.journal import notes
from kenning.memory.projects import Mode
from kenning.memory.team import loading, parcels
from kenning.memory.team.cargo import File, Item, Note, Quote, Run, Switches
from kenning.memory.team.parcels import NEW
from kenning.memory.user import Memory
from kenning.records import DISTILLED, Kind, Message
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.redact import redact

_UNSOURCED, _CLASHING = "distilled from what was left out", "in the place of something else"
_FORGOTTEN_FILE = 2**31 - 1  # Stands for a memory that replaced another, and is not here.


@dataclass
class Outcome:
    counts: Counter[str]
    gone: list[str] = field(default_factory=list)
    """The keys of messages, or the path of a file, that were here and have been forgotten."""


def receive(memory: Memory, items: Sequence[Item], is_return: bool = False) -> list[Outcome]:
    """On a return from the team server, its titles and pins stand: while linked, they could only be changed there."""
    with memory.space.read() as rows:
        ready = {n: _prepare(rows, memory, one) for n, one in enumerate(items) if isinstance(one, Run)}
    outcomes = []
    with memory.space.write() as rows:
        for n, one in enumerate(items):
            if isinstance(one, Run):
                outcomes.append(Outcome(_store(rows, one, ready[n][0], is_return), ready[n][1]))
            elif isinstance(one, Note):
                outcomes.append(_note(rows, one))
            else:
                outcomes.append(_file(rows, one, is_return) if isinstance(one, File) else _switch(rows, one))
    return outcomes


def _prepare(rows: Rows, memory: Memory, run: Run) -> tuple[Prepared, list[str]]:
    """A host may have told this store of the same messages, under keys of its own."""
    name, said, marks = run.conversation.name, run.conversation.messages, run.conversation.marks
    session, seen = rows.column(schema.sessions, "id", name=name), Counter[str]()
    ids = rows.column(schema.messages, "id", session_id=session, time=list({one.time or 0 for one in said}))
    here = {likeness.keyed(name, loading.message(row), seen).key for row in rows.all(schema.messages, id=ids)}
    marked = set(map(tuple, rows.all(schema.marks, "kind time", session_id=session))) if marks else set()
    absent, marks = [one for one in said if one.key not in here], [m for m in marks if (m.kind, m.time) not in marked]
    parcel = replace(run, conversation=replace(run.conversation, messages=absent, marks=marks, title=None))
    prepared = parcels.prepare(rows, parcel, memory.capture.secrets)
    prepared.left_out[KNOWN] += len(said) - len(absent)
    return prepared, _buried(rows, name, absent) if prepared.left_out[FORGOTTEN] else []


def _buried(rows: Rows, name: str, said: list[Message]) -> list[str]:
    identities = {rows.space.identify(one.key or ""): one.key or "" for one in said}
    stored = set(rows.column(schema.messages, "identity", identity=list(identities)))  # Redacted since.
    alive = {one.key for one in tombstones.survivors(rows, name, said) if not tombstones.has_session(rows, name)}
    buried = tombstones.among(rows, list(identities))
    return [key for id, key in identities.items() if id not in stored and (id in buried or key not in alive)]


def _store(rows: Rows, run: Run, prepared: Prepared, is_return: bool) -> Counter[str]:
    counts, conversation = parcels.store(rows, prepared), run.conversation
    session = rows.first(schema.sessions, name=conversation.name)
    if not session or not (counts[NEW] or counts[KNOWN]):
        return counts
    stands = is_return or not session.title or run.titled_by > (session.titled_by or 0)
    if conversation.title and stands and not tombstones.has_title(rows, session.name):
        sessions.retitle(rows, session.name, sessions.clean_title(conversation.title, set()), run.titled_by)
    if counts[NEW] and run.state in DISTILLED:  # It is not paid for twice. The rest waits for a commit here.
        identities = [rows.space.identify(one.key or "") for one in prepared.conversation.messages]
        ids = rows.column(schema.messages, "id", identity=identities, session_id=session.id, commit_id=None)
        commit = sessions.archive(rows, session.id, ids, run.state, requested=True)
        rows.update(schema.commits, {"reached": max(ids, default=0)}, id=commit)
        sessions.recount(rows, session.id)
    return counts


def _file(rows: Rows, file: File, is_return: bool) -> Outcome:
    """Each text arrives once, so one that is missing afterwards was taken away here. Of two, the later stands."""
    arrived, project = rows.space.identify(f"arrived {file.path} {file.text}"), projects.find(rows, file.place)
    has_arrived, path = bool(tombstones.among(rows, [arrived])), _path(file.path, project.peer)
    stored, was_buried = _counterpart(rows, path, file.text), tombstones.has_file(rows, path, file.text)
    if not stored and rows.space.on_this_disk:  # It may have left from this home's account, and be back.
        stored = rows.shared.first(
            schema.files,
            path=[path[2:], f"agent/{path[2:]}"],
            is_dir=file.is_dir,
            text="" if file.is_dir else file.text,
        )
    if stored and stored.is_dir != file.is_dir:
        return Outcome(Counter([_CLASHING]))
    is_same = stored and (file.is_dir or stored.text == file.text)
    if not is_same and has_arrived and (was_buried or not stored):
        return Outcome(Counter([FORGOTTEN] * (not file.is_dir)), [file.path])
    if stored and (is_same or has_arrived or stored.updated_at >= file.time):
        reason = KNOWN
        if is_return and bool(stored.pinned) != file.pinned:
            rows.update(schema.files, {"pinned": file.pinned or None}, id=stored.id)
    elif was_buried or file.time < intake.forgotten_at(rows, file.place):
        reason = FORGOTTEN
    elif project.mode != Mode.ON:
        reason = CLOSED
    elif not all(_passage(rows, quote) for version in file.versions for quote in version.evidence):
        reason = _UNSOURCED
    else:
        reason = _write(rows, file, _path(file.path, projects.ensure(rows, file.place).peer), is_new=not stored)
    tombstones.put(rows, [arrived] * (reason in (NEW, KNOWN)))
    return Outcome(Counter([reason] * (not file.is_dir)))


def _note(rows: Rows, note: Note) -> Outcome:
    """Like a file, it arrives once, and of two wordings the later stands."""
    name, text = loading.note_name(note.day, note.created_at), notes.clean(note.text)
    arrived = [rows.space.identify(f"arrived {name}")]
    rows.space.quota.admit(rows, [len(text)])
    if stored := rows.first(schema.journal, state=notes.NOTE, name=note.day, created_at=note.created_at):
        later = {"text": text, "updated_at": note.updated_at}
        rows.update(schema.journal, later, id=stored.id, updated_at__lt=note.updated_at)
    elif tombstones.among(rows, arrived):
        return Outcome(Counter([FORGOTTEN]), [name])
    elif note.created_at < intake.forgotten_at(rows, note.place):
        return Outcome(Counter([FORGOTTEN]))
    elif note.place and projects.find(rows, note.place).mode != Mode.ON:
        return Outcome(Counter([CLOSED]))
    else:
        times = {key: getattr(note, key) for key in ("since", "until", "created_at", "updated_at")}
        peer = projects.ensure(rows, note.place).peer if note.place else ""
        rows.add(schema.journal, state=notes.NOTE, name=note.day, peer=peer, text=text, task={}, **times)
    tombstones.put(rows, arrived)
    return Outcome(Counter([KNOWN if stored else NEW]))


def _path(path: str, peer: str) -> str:
    """A project may have another name here."""
    names = addresses.parse(SCHEME + path, "").split("/")
    if names[0] != "~":
        raise Invalid(f"Only what is under {SCHEME}~ can be moved, unlike {SCHEME}{path}.")
    return "/".join([*names[:2], peer, *names[3:]] if names[:2] == ["~", "peers"] else names)


def _counterpart(rows: Rows, path: str, text: str) -> Record | None:
    """The same words, remembered in two stores, get two names that begin alike."""
    stem = path.rpartition("-")[0]
    alike = (
        {"path__gt": stem, "path__lt": f"{stem}.", "text": text} if places.kind(path) == Kind.MEMORY and stem else {}
    )
    return rows.first(schema.files, path=path) or (rows.first(schema.files, **alike, is_dir=False) if alike else None)


def _write(rows: Rows, file: File, path: str, is_new: bool) -> str:
    above = [path.rsplit("/", count)[0] for count in range(1, path.count("/"))]
    if rows.first(schema.files, "id", path=above, is_dir=False):
        return _CLASHING
    about = {
        "tags": file.tags,
        "origin": file.origin,
        "pinned": file.pinned or None,
        "digest": bytes.fromhex(file.digest) or None,
    }
    if file.is_dir:
        files.make_directory(rows, path, file.text)
    else:
        original = bytes.fromhex(file.original) if file.original and places.kind(path) != Kind.MEMORY else None
        files.put(rows, [replace(Content.of(path, file.text, file.time), original=original)])
    rows.update(schema.files, about | ({"created_at": file.created_at} if is_new else {}), path=path)
    if places.kind(path) == Kind.MEMORY and not file.is_dir:
        _history(rows, file, rows.all(schema.files, "id path scope", path=path)[0], is_new)
    return NEW


def _history(rows: Rows, file: File, stored: Record, is_new: bool) -> None:
    """With its evidence, a memory still goes when the conversation that it came from is forgotten."""
    latest = rows.column(schema.versions, "id", "-id", 1, file_id=stored.id)
    for version in file.versions if is_new else [one for one in file.versions if one.text == file.text]:
        source = version.commit and _passage(rows, version.commit)
        commit = source and rows.column(schema.messages, "commit_id", id=source.message_id)[0]
        by = (commit or 0) if version.by_model else None
        id = (
            files.record(rows, stored.id, redact(version.text), version.time, version.action, by)
            if is_new
            else latest[0]
        )
        rows.update(
            schema.versions, {"undone": version.undone, "created_at": version.created_at, "commit_id": by}, id=id
        )
        for quote in version.evidence:
            if cited := _passage(rows, quote):
                rows.add(
                    schema.evidence, file_id=stored.id, version_id=id, passage_id=cited.id, quote=redact(quote.text)
                )
    rows.update(schema.passages, {"restates": file.restates or None}, file_id=stored.id)
    outdated = [found.id for quote in file.outdates if (found := _passage(rows, quote))]
    rows.update(schema.passages, {"replaced_by": stored.id, "outdated_at": file.time}, id=outdated)
    rows.changed.update(outdated)
    if file.outdated_at is not None:
        path, text = file.successor or ("~/memories/none", "")
        successor = _counterpart(rows, _path(path, projects.of_scope(rows, stored.scope).peer), text)
        id = successor.id if successor else _FORGOTTEN_FILE
        rows.update(schema.files, {"replaced_by": id, "standing": False}, id=stored.id)
        rows.update(schema.passages, {"replaced_by": id, "outdated_at": file.outdated_at}, file_id=stored.id)


def _passage(rows: Rows, quote: Quote) -> Record | None:
    session, words = rows.column(schema.sessions, "id", name=quote.session), quote.text.split()
    found = rows.all(schema.passages, "id message_id text", "id", session_id=session, time=quote.time)
    return max(found, key=lambda row: (quote.text in row.text, sum(map(row.text.__contains__, words))), default=None)


def _switch(rows: Rows, switches: Switches) -> Outcome:
    """A project that has been switched here keeps that."""
    for row in rows.all(schema.projects, id=projects.find(rows, switches.place).id):
        if not row.pauses:
            rows.update(schema.projects, {"mode": switches.mode.value, "pauses": switches.pauses}, id=row.id)
        if not row.choices:
            rows.update(
                schema.projects, {"choices": {k: vars(rule) for k, rule in switches.choices.items()}}, id=row.id
            )
    return Outcome(Counter())
