"""The `viking://` tree: one view over files and sessions."""

from collections.abc import Iterator
from typing import NamedTuple

from kenning.errors import Invalid
from kenning.memory import addresses, passages, places, sessions
from kenning.memory.addresses import SCHEME
from kenning.memory.block import Entry, Piece
from kenning.memory.passages import Scopes, within
from kenning.records import DISTILLED
from kenning.store import schema
from kenning.store.space import Record, Rows

SESSIONS = "~/sessions"
TRANSCRIPT, DIFF = "messages.jsonl", "memory_diff.json"


class Node(NamedTuple):
    path: str
    is_dir: bool
    size: int = 0
    time: int = 0
    summary: str = ""


_NODE = "path is_dir size updated_at summary"


def session_name(path: str) -> str | None:
    """The session that a path is, or is inside."""
    return path.split("/")[2] if path.startswith(f"{SESSIONS}/") else None


def stat(rows: Rows, path: str, scopes: Scopes = None) -> Node:
    if path in places.FIXED:
        return Node(path, True)
    if addresses.span(path):
        found = passages.require(rows, path, scopes)
        return Node(path, False, sum(len(row.text.encode()) for row in found), found[-1].time)
    if session_name(path):
        node = _session_nodes(rows, path, scopes).get(path)
    else:
        row = places.holder(rows, path).first(schema.files, _NODE, path=path, **within(scopes))
        node = Node(*row) if row else None
    if node is None:
        raise addresses.missing(path)
    return node


def children(rows: Rows, path: str, scopes: Scopes = None) -> list[Node]:
    if path == "user":
        return [Node("~", True)]
    if path == SESSIONS:
        found = rows.all(schema.sessions, "name updated_at", "name", **within(scopes))
        return [Node(f"{SESSIONS}/{name}", True, 0, time) for name, time in found]
    if session_name(path):
        nodes = sorted(n for n in _session_nodes(rows, path, scopes).values() if addresses.parent(n.path) == path)
    else:
        nodes = [Node(f"{path}/{name}".lstrip("/"), True) for name in places.FIXED.get(path, ())]
        stored = places.holder(rows, path).all(schema.files, _NODE, "path", parent=path, **within(scopes))
        nodes += map(Node._make, stored)
    if not nodes and not stat(rows, path, scopes).is_dir:
        raise Invalid(f"{SCHEME}{path} is a file, not a directory. Read it instead.")
    return nodes


def walk(rows: Rows, path: str, depth: int, scopes: Scopes = None) -> Iterator[Node]:
    for node in children(rows, path, scopes):
        yield node
        if node.is_dir and depth > 1:
            yield from walk(rows, node.path, depth - 1, scopes)


def read(rows: Rows, path: str, scopes: Scopes = None) -> str | list[Record]:
    """A file's text, or the messages of a transcript."""
    if row := places.holder(rows, path).first(schema.files, "text", path=path, is_dir=False, **within(scopes)):
        return str(row.text)
    if addresses.span(path):
        return Entry([Piece.of(row) for row in passages.require(rows, path, scopes)]).body
    if stat(rows, path, scopes).is_dir:
        raise Invalid(f"{SCHEME}{path} is a directory. List it, then read one of its files.")
    names = path.split("/")
    return sessions.transcript(rows, sessions.get(rows, names[2]), names[4] if len(names) > 4 else None)


def _session_nodes(rows: Rows, path: str, scopes: Scopes) -> dict[str, Node]:
    """A transcript's size is estimated from its tokens: it has no bytes until it is read."""
    session = rows.first(schema.sessions, name=session_name(path), **within(scopes))
    if session is None:
        return {}
    root, time = f"{SESSIONS}/{session.name}", session.updated_at
    nodes = [Node(root, True, 0, time), Node(f"{root}/{TRANSCRIPT}", False, 4 * session.live_tokens, time)]
    for name, commit in sessions.archives(rows, session).items():
        size = 4 * sum(rows.column(schema.messages, "tokens", commit_id=commit.id))
        nodes += [
            Node(f"{root}/history", True, 0, commit.created_at),
            Node(f"{root}/history/{name}", True, 0, commit.created_at),
            Node(f"{root}/history/{name}/{TRANSCRIPT}", False, size, commit.created_at),
        ]
        nodes += [Node(f"{root}/history/{name}/{DIFF}", False, 0, commit.updated_at)] * (commit.state in DISTILLED)
    return {node.path: node for node in nodes}
