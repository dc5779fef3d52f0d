"""Earlier sessions, of every host: listing them, searching them, and finding one by any of its names."""

from typing import Any
from urllib.parse import quote, unquote

from kenning.errors import Invalid, NotFound
from kenning.hosts import registry
from kenning.memory import projects, recall, sessions, tree
from kenning.memory.addresses import SCHEME
from kenning.memory.passages import Scopes, within
from kenning.memory.projects import Project
from kenning.memory.threads import titles
from kenning.memory.user import Memory
from kenning.records import UNDATED, Kind, ToolCall
from kenning.store import schema
from kenning.store.space import Record, Rows

_SHORTEST_PREFIX = 4
_HITS = 200
_SHOWN = 200


def host_of(name: str) -> str | None:
    """None for a session that a program stored through the API."""
    return next((one.name for one in registry.readers().values() if name.startswith(f"{one.prefix}-")), None)


def label_of(name: str) -> str | None:
    """Its host's name, as the makers write it."""
    return registry.host(host).label if (host := host_of(name)) else None


def newest(rows: Rows, scopes: Scopes, host: str | None = None) -> list[Record]:
    found = rows.all(schema.sessions, "", "-said_at -id", **within(scopes))
    prefix = f"{registry.host(host).prefix}-" if host else ""
    return [session for session in found if session.name.startswith(prefix)]


def search(memory: Memory, rows: Rows, query: str, project: Project, among: list[Record]) -> list[tuple[Record, str]]:
    """The likeliest first, each with its best passage."""
    by_id = {session.id: session for session in among}
    ask = recall.Ask(query, project, everywhere=True, searching=True, narrowing=recall.Narrowing(list(by_id)))
    pieces = sorted(recall.recall(memory, rows, ask, 100 * _HITS).fitted, key=lambda piece: -piece.share)
    owners = dict(map(tuple, rows.all(schema.passages, "id session_id", id=[piece.id for piece in pieces])))
    best: dict[int, str] = {}
    for piece in pieces:
        best.setdefault(owners.get(piece.id, 0), piece.text)
    for session in among:
        if session.title and all(word in session.title.casefold() for word in query.casefold().split()):
            best.setdefault(session.id, "")
    return [(by_id[id], _one_line(text)) for id, text in best.items() if id in by_id]


def named(rows: Rows, name: str, scopes: Scopes = None) -> Record:
    """By our id or its address, by the host's own id, or by a beginning of either that fits only one."""
    name = name.strip().removeprefix(f"{SCHEME}{tree.SESSIONS}/").rstrip("/")
    if session := rows.first(schema.sessions, name=name, **within(scopes)):
        return session
    names, own = rows.column(schema.sessions, "name", **within(scopes)), quote(name, safe="", errors="replace")
    ours = [name, *(f"{reader.prefix}-{own}" for reader in registry.readers().values())]
    fitting = [one for one in names if one in ours]
    if not fitting and len(name) >= _SHORTEST_PREFIX:
        fitting = [one for one in names if one.startswith(tuple(ours))]
    if not fitting:
        raise NotFound(
            f"There is no session called {name!r}. Give an id, or at least {_SHORTEST_PREFIX} characters of its "
            "beginning. `kenning sessions --all` lists them."
        )
    if fitting[1:]:
        raise Invalid(f"{name!r} fits {len(fitting)} sessions, such as {' and '.join(fitting[:2])}. Give more of it.")
    return sessions.get(rows, fitting[0])


def heading(rows: Rows, session: Record, scopes: Scopes = None) -> str:
    """The host's title, or else how the session opens."""
    if session.title:
        return str(session.title)
    mine = {"session_id": session.id, **within(scopes)}
    first = rows.first(schema.passages, "text", "time id", kind=Kind.USER, **mine)
    first = first or rows.first(schema.passages, "text", "time id", **mine)
    return _one_line(first.text) if first else ""


def summary(rows: Rows, session: Record, titled: bool = True) -> dict[str, Any]:
    """`titled` is the setting `titles`."""
    host = host_of(session.name)
    title, kind = titles.of(rows, session) if titled else (heading(rows, session), None)
    return {
        "id": session.name,
        "uri": f"{SCHEME}{tree.SESSIONS}/{session.name}",
        "host": host,
        "host_id": unquote(session.name.removeprefix(f"{registry.host(host).prefix}-")) if host else None,
        "parent": session.parent,
        "project": projects.of_scope(rows, session.scope).name,
        "time": None if session.said_at == UNDATED else session.said_at,
        "title": title,
        "kind": kind,
        "messages": rows.count(schema.messages, session_id=session.id),
    }


def said(rows: Rows, session: Record, scopes: Scopes = None) -> list[dict[str, Any]]:
    """Of a tool call, what is indexed of it."""
    found = rows.all(schema.messages, "role time text tools", "time id", session_id=session.id, **within(scopes))
    return [
        {
            "role": role,
            "time": None if time == UNDATED else time,
            "text": text,
            "tools": [sessions.describe(ToolCall(**call)) for call in tools],
        }
        for role, time, text, tools in found
    ]


def _one_line(text: str) -> str:
    return " ".join(text[: 2 * _SHOWN].split())[:_SHOWN]
