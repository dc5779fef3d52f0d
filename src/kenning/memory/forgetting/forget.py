"""Delete what an address names, or a whole project, from every file of the home."""

from collections.abc import Callable
from contextlib import suppress

from kenning.errors import Denied, Invalid, NotFound
from kenning.memory import addresses, passages, places, projects, sessions, tombstones, tree
from kenning.memory.addresses import SCHEME
from kenning.memory.forgetting import cascade, needles, traces
from kenning.memory.forgetting.receipts import Receipt as Receipt
from kenning.memory.journal import notes
from kenning.memory.markdown import pins
from kenning.memory.passages import Scopes, within
from kenning.memory.projects import Mode, Project
from kenning.memory.user import Memory
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Rows

LOGICAL = (
    "PostgreSQL's own files. The rows are deleted and no server recalls them, but their bytes stay until its vacuum "
    "reuses the room, and in its write-ahead log and replicas."
)


class _OnlyLooking(Exception):
    """Rolls a dry run back."""


def forget(memory: Memory, path: str, recursive: bool = False, scopes: Scopes = None) -> Receipt:
    """A passage stands for the whole message or file that it is a piece of."""
    return carry_out(memory, lambda rows: delete(rows, path, recursive, scopes))


def carry_out(memory: Memory, change: Callable[[Rows], Receipt], dry_run: bool = False) -> Receipt:
    """Make a change, and clear what it removed from the disk. A preview is the same change, rolled back."""
    with suppress(_OnlyLooking), memory.space.write() as rows:
        receipt = change(rows)
        if receipt.counts() and rows.count(schema.users, account=rows.space.account, name__ne=rows.space.owner):
            receipt.beyond("Other users' own copies.")
        if receipt.counts() and rows.space.database.is_shared:
            receipt.beyond(LOGICAL)
        if dry_run:
            raise _OnlyLooking
        for part in (part for part in rows.reached if part.changed):
            part.update(schema.spaces, {"purged": part.version() + 1})
    if not dry_run:
        for indexer, part in memory.indexers(rows):
            if part.changed:
                indexer.purge()
        memory.space.database.scrub()
        for missed in filter(None, (clear() for clear in memory.copies)):
            receipt.beyond(missed)
    return receipt


def delete(rows: Rows, path: str, recursive: bool, scopes: Scopes) -> Receipt:
    receipt = Receipt()
    if addresses.span(path):
        _drop_span(rows, receipt, path, scopes)
        return receipt
    if path in ("", "user", "~", "agent", "system"):
        raise Denied(f"{SCHEME}{path} cannot be deleted. Name something inside it.")
    is_dir = tree.stat(rows, path, scopes).is_dir
    if is_dir and not recursive:
        raise Invalid(f"{SCHEME}{path} is a directory. Deleting all that it holds needs the recursive option.")
    if name := tree.session_name(path):
        _drop_from_session(rows, receipt, name, path.split("/")[3:], scopes)
    elif path == tree.SESSIONS:
        for session in rows.all(schema.sessions, "name", **within(scopes)):
            _drop_from_session(rows, receipt, session.name, [], scopes)
    else:
        for file in rows.all(schema.files, "id path", **places.below(path) if is_dir else {"path": path}):
            cascade.note_sources(rows, receipt, file)
        cascade.drop_tree(rows, receipt, path)
    return receipt


def project_named(rows: Rows, name: str, folder: projects.Place) -> Project:
    """By its name or its peer name, or else the one that a folder is in."""
    fitting = [one for one in projects.everything(rows) if name in (one.name, one.peer)]
    fitting = [one for one in fitting if one.peer == name] or fitting
    if fitting[1:]:
        peers = " or ".join(one.peer for one in fitting)
        raise Invalid(f"{len(fitting)} projects are called {name}. Give its folder, or its peer name: {peers}.")
    project = fitting[0] if fitting else projects.find(rows, folder)
    if project.id <= 0:
        raise NotFound(f"There is no project called or at {name!r}. `kenning status --json` lists them.")
    return project


def delete_project(rows: Rows, project: Project) -> Receipt:
    receipt, ids = Receipt(projects=1), [project.id, *project.absorbs]
    receipt.show("project", f"{project.name} ({project.peer})")
    cascade.drop_files(rows, receipt, rows.column(schema.files, "id", "-path", scope=ids))
    touched = {*rows.column(schema.messages, "session_id", scope=ids), *rows.column(schema.sessions, "id", scope=ids)}
    for session in rows.all(schema.sessions, id=sorted(touched)):
        cascade.drop_messages(rows, receipt, session.id, scope=ids)
        if other := rows.first(schema.messages, "scope", session_id=session.id):
            rows.update(schema.sessions, {"scope": other.scope}, id=session.id, scope=ids)
        else:
            cascade.drop_session(rows, receipt, session)
    cascade.drop_from_journal(rows, receipt, rows.all(schema.journal, peer=notes.peers_of(rows, project)))
    for path in pins.unpin_project(rows, project):
        receipt.beyond(f"{path}, which was pinned.")
    known = rows.all(schema.checkouts, "root origin", project_id=ids) + rows.all(schema.peers, "peer", project_id=ids)
    tombstones.bury_project(rows, names := set(needles.strings(known)) - {""})
    names.add(project.name)
    traces.drop_ended_jobs(rows, lambda job: not names.isdisjoint(needles.strings(job)))
    traces.name_bookmarks(rows, receipt, lambda cursor: not names.isdisjoint(needles.strings(cursor)))
    if project.mode != Mode.ON or any(rows.column(schema.projects, "choices", id=ids)):
        receipt.note("Its name, path and settings stay on record, so that what is switched off there stays off.")
    else:
        rows.delete(schema.peers, project_id=ids)
        rows.delete(schema.checkouts, project_id=ids)
        rows.delete(schema.projects, id=ids)
    return receipt


def _drop_span(rows: Rows, receipt: Receipt, path: str, scopes: Scopes) -> None:
    found = passages.require(rows, path, scopes)
    if ids := list({row.message_id for row in found if row.message_id}):
        if rows.count(schema.passages, message_id=ids) > len(found):
            receipt.note("The address names a part of a message, and the whole message goes with it.")
        cascade.drop_messages(rows, receipt, found[0].session_id, id=ids)
    for part in rows.both:
        if file := part.first(schema.files, "id path", id=found[0].file_id or 0):
            if places.kind(file.path) != Kind.MEMORY:
                receipt.note(f"The address names a passage, and the whole document goes with it: {SCHEME}{file.path}")
            cascade.note_sources(part, receipt, file)
            cascade.drop_files(part, receipt, [file.id])


def _drop_from_session(rows: Rows, receipt: Receipt, name: str, inside: list[str], scopes: Scopes) -> None:
    session = sessions.get(rows, name)
    if inside == [tree.TRANSCRIPT]:
        cascade.drop_messages(rows, receipt, session.id, commit_id=None, **within(scopes))
    elif inside:
        # The emptied archives stay, so that later ones keep their numbers.
        chosen = [row.id for archive, row in sessions.archives(rows, session).items() if inside[1:2] in ([], [archive])]
        cascade.drop_messages(rows, receipt, session.id, commit_id=chosen, **within(scopes))
    else:
        cascade.drop_session(rows, receipt, session)
        tombstones.bury_session(rows, name)
