"""Delete what an address names, from every file of the home."""

from dataclasses import dataclass
from typing import Any

from kenning.errors import Denied, Invalid
from kenning.memory import addresses, files, passages, sessions, tombstones, tree
from kenning.memory.addresses import SCHEME
from kenning.memory.passages import Scopes, within
from kenning.memory.user import Memory
from kenning.store import schema
from kenning.store.space import Record, Rows

_BATCH = 2000


@dataclass
class Receipt:
    messages: int = 0
    files: int = 0
    sessions: int = 0
    directories: int = 0

    def count(self, dropped: list[Record]) -> None:
        self.directories += sum(row.is_dir for row in dropped)
        self.files += sum(not row.is_dir for row in dropped)

    def summary(self) -> str:
        names = {
            "session": self.sessions,
            "message": self.messages,
            "note or file": self.files,
            "folder": self.directories,
        }
        plural = {"note or file": "notes or files"}
        counts = [f"{n} {name if n == 1 else plural.get(name, f'{name}s')}" for name, n in names.items() if n]
        beyond = " The agent's own log of the conversation is out of reach." * bool(self.messages)
        return f"Forgot {', '.join(counts) or 'nothing'}.{beyond}"


def forget(memory: Memory, path: str, recursive: bool = False, scopes: Scopes = None, thorough: bool = True) -> Receipt:
    """A passage stands for the whole message or file that it is a piece of."""
    with memory.space.write() as rows:
        receipt = delete(rows, path, recursive, scopes)
    for indexer, part in memory.indexers(rows):
        if part.changed:
            indexer.purge()
    memory.space.database.scrub(rebuild=thorough)
    return receipt


def delete(rows: Rows, path: str, recursive: bool, scopes: Scopes) -> Receipt:
    receipt = Receipt()
    if addresses.span(path):
        found = passages.require(rows, path, scopes)
        if ids := list({row.message_id for row in found if row.message_id}):
            _drop_messages(rows, receipt, found[0].session_id, id=ids)
        for part in rows.both:
            receipt.count(files.drop(part, id=list({row.file_id for row in found if row.file_id})))
        return receipt
    if path in ("", "user", "~", "agent", "system"):
        raise Denied(f"{SCHEME}{path} cannot be deleted. Name something inside it.")
    is_dir = tree.stat(rows, path, scopes).is_dir
    if is_dir and not recursive:
        raise Invalid(f"{SCHEME}{path} is a directory. Deleting all that it holds needs the recursive option.")
    if name := tree.session_name(path):
        _drop_from_session(rows, receipt, name, path.split("/")[3:], scopes)
    elif path == tree.SESSIONS:
        for session in sessions.everything(rows):
            _drop_from_session(rows, receipt, session.name, [], scopes)
    else:
        receipt.count(files.drop_tree(rows, path))
    return receipt


def _drop_from_session(rows: Rows, receipt: Receipt, name: str, inside: list[str], scopes: Scopes) -> None:
    session = sessions.get(rows, name)
    if inside == [tree.TRANSCRIPT]:
        _drop_messages(rows, receipt, session.id, commit_id=None, **within(scopes))
    elif inside:
        # The emptied archives stay, so that later ones keep their numbers.
        chosen = [row.id for archive, row in sessions.archives(rows, session).items() if inside[1:2] in ([], [archive])]
        _drop_messages(rows, receipt, session.id, commit_id=chosen, **within(scopes))
    else:
        _drop_messages(rows, receipt, session.id)
        tombstones.bury_session(rows, name)
        rows.delete(schema.commits, session_id=session.id)
        rows.delete(schema.sessions, id=session.id)
        receipt.sessions += 1


def _drop_messages(rows: Rows, receipt: Receipt, session_id: int, **filters: Any) -> None:
    (name,) = rows.column(schema.sessions, "name", id=session_id)
    while found := rows.all(schema.messages, "", "", _BATCH, session_id=session_id, **filters):
        ids = [row.id for row in found]
        files.drop_passages(rows, rows.column(schema.passages, "id", message_id=ids))
        rows.delete(schema.messages, id=ids)
        tombstones.bury_messages(rows, name, found)
        rows.update(schema.sessions, {"title": ""}, id=session_id)
        receipt.messages += len(ids)
    sessions.recount(rows, session_id)
