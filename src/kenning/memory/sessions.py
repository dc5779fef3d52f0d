"""Conversations: storing their messages once, and closing runs of them into archives."""

import json
import re
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import takewhile
from typing import Any

from kenning.errors import AlreadyExists, Invalid, NotFound, TooLarge
from kenning.memory import projects
from kenning.records import UNASSIGNED, Distillation, Kind, Message, ToolCall, now
from kenning.store.schema import commits, messages, passages, sessions, tombstones
from kenning.store.space import Record, Rows
from kenning.text.redact import redact, redact_value
from kenning.text.speech import spoken
from kenning.text.split import split
from kenning.text.tokens import count_tokens

MAX_TEXT = 4 * 1024 * 1024
MAX_TOOL_TEXT = 20_000
_TAIL = 1000
"""Of a tool's longer output, this much is its end, which says how a command ended."""
_LONGEST_TITLE = 200
_SESSIONS_WITH_SECRETS = 200
_SPEAKERS = {"user": Kind.USER, "assistant": Kind.ASSISTANT}
_MAIN_ARGUMENTS = ("command", "cmd", "pattern", "file_path", "path", "query", "url", "name", "description")
_WORD = re.compile("[A-Za-z_]{0,12}")  # Most names of tools and arguments. No secret is recognised in so little.
_CUT = re.compile(r"\n\[cut from [\d,]{1,20} characters\]")  # A team server cleans what was cleaned before.
_NAME = re.compile(r"(?!\.\.?$)[^/\\\x00-\x1f\x7f]{1,255}")


class Namer(IntEnum):
    """Who gave a session its title. None replaces the title of one with a higher number. The numbers are stored."""

    HOST = 0
    USER_IN_HOST = 1
    USER = 2


class Secrets:
    """What was redacted from each recent session, held in memory only: an assistant often repeats it with no label."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, set[str]] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, session: str) -> set[str]:
        with self._lock:
            self._recent[session] = found = self._recent.pop(session, set())
            if len(self._recent) > _SESSIONS_WITH_SECRETS:
                self._recent.popitem(last=False)
            return found

    def everywhere(self) -> set[str]:
        with self._lock:
            return set().union(*self._recent.values())


def clean(message: Message, secrets: set[str]) -> Message:
    """Redact a message, and cap what its tools printed. Everything passes through here before `add`."""
    if len(message.text) > MAX_TEXT:
        raise TooLarge(f"A message may hold {MAX_TEXT:,} characters; this one has {len(message.text):,}.")

    def capped(text: str) -> str:
        if _WORD.fullmatch(text):
            return text
        # Redact past the cut, or a secret that spans it would not be recognised.
        safe = redact(text[: 2 * MAX_TOOL_TEXT], secrets)
        if len(text) <= MAX_TOOL_TEXT or _CUT.fullmatch(text[max(text.rfind("\n", 0, MAX_TOOL_TEXT + 1), 0) :]):
            return safe
        whole = safe if len(text) <= 2 * MAX_TOOL_TEXT else redact(text[-MAX_TOOL_TEXT:], secrets)
        end = f"\n[cut from {len(text):,} characters]\n{whole[-_TAIL:]}"
        return safe[: min(MAX_TOOL_TEXT - len(end), max(len(safe) - _TAIL, 0))] + end

    tools = [
        ToolCall(redact(call.id), capped(call.name), redact_value(call.input, capped), capped(call.output), call.status)
        for call in message.tools
    ]
    attachments = redact_value(message.attachments, capped)
    return replace(message, text=redact(message.text, secrets), tools=tools, attachments=attachments)


def clean_title(title: str, secrets: set[str]) -> str:
    return " ".join(redact(title[:MAX_TOOL_TEXT], secrets).split())[:_LONGEST_TITLE]


def retitle(rows: Rows, name: str, cleaned: str, by: Namer) -> None:
    if by >= (next(iter(rows.column(sessions, "titled_by", name=name)), None) or Namer.HOST):
        rows.update(sessions, {"title": cleaned, "titled_by": by.value or None}, name=name)


def get(rows: Rows, name: str) -> Record:
    if session := rows.first(sessions, name=name):
        return session
    raise NotFound(f"There is no session called {name}.")


def create(rows: Rows, name: str, parent: str | None = None) -> Record:
    if not _NAME.fullmatch(name):
        raise Invalid("A session id has 1 to 255 characters, with no slash, backslash or control character.")
    if rows.first(sessions, "id", name=name):
        raise AlreadyExists(f"The session {name} already exists.")
    counts = dict.fromkeys(("total_count", "live_count", "live_tokens", "keep_recent", "said_at"), 0)
    rows.add(
        sessions,
        name=name,
        parent=parent,
        title="",
        model="",
        scope=UNASSIGNED,
        created_at=now(),
        updated_at=now(),
        **counts,
    )
    return get(rows, name)


def ensure(rows: Rows, name: str, parent: str | None = None) -> Record:
    return rows.first(sessions, name=name) or create(rows, name, parent)


def everything(rows: Rows) -> list[Record]:
    return rows.all(sessions, order="name")


def add(rows: Rows, session: Record, scoped: Sequence[tuple[int | None, Message]]) -> int:
    """Store cleaned messages, each in its scope or else the session's, and return how many were new."""
    home = session.scope or next((scope for scope, _ in scoped if scope), UNASSIGNED)
    if home != session.scope:
        projects.rescope(rows, UNASSIGNED, home, session_id=session.id)
    identities = [_identity(rows, session, message) for _, message in scoped]
    asked = [identity for identity in identities if identity]
    taken = {*rows.column(messages, "identity", identity=asked), *rows.column(tombstones, "identity", identity=asked)}
    new: list[tuple[Message, dict[str, Any]]] = []
    for (scope, message), identity in zip(scoped, identities, strict=True):
        if identity is None or identity not in taken:
            taken.add(identity)
            new.append(
                (message, _row(message) | {"session_id": session.id, "scope": scope or home, "identity": identity})
            )
    rows.space.quota.admit(rows, (len(f"{row['text']}{row['tools']}{row['attachments']}") for _, row in new))
    ids = rows.add_all(messages, [row for _, row in new])
    pieces = [
        {"message_id": id, "session_id": session.id, "scope": row["scope"], "time": row["time"], **piece}
        for id, (message, row) in zip(ids, new, strict=True)
        for piece in _pieces(message)
    ]
    rows.changed.update(rows.add_all(passages, pieces))
    counts = {
        "total_count": session.total_count + len(new),
        "live_count": session.live_count + len(new),
        "live_tokens": session.live_tokens + sum(row["tokens"] for _, row in new),
        "said_at": max([session.said_at, *(row["time"] for _, row in new)]),
    }
    rows.update(sessions, counts | {"scope": home, "updated_at": now() if new else session.updated_at}, id=session.id)
    return len(new)


def add_by_peer(rows: Rows, name: str, said: Sequence[tuple[str | None, Message]]) -> int:
    """Like `add`, for messages that may name their project."""
    session = ensure(rows, name)
    named = {peer: projects.ensure(rows, peer) for peer in dict.fromkeys(peer for peer, _ in said) if peer}
    for project in (*named.values(), projects.of_scope(rows, session.scope)):
        project.require(projects.Mode.ON)
    return add(rows, session, [(named[peer].id if peer else None, message) for peer, message in said])


def _identity(rows: Rows, session: Record, message: Message) -> bytes | None:
    """Two equal messages with no key and no time are two messages."""
    if message.key:
        return rows.space.identify(message.key)
    if message.time is None:
        return None
    return rows.space.identify(json.dumps([session.id, message.time, message.role, message.text, _calls(message)]))


def _calls(message: Message) -> list[dict[str, Any]]:
    return [vars(call) for call in message.tools]


def _row(message: Message) -> dict[str, Any]:
    return {
        "role": message.role,
        "imported": message.imported,
        "time": now() if message.time is None else message.time,
        "tokens": count_tokens(message.text) + sum(count_tokens(call.output) for call in message.tools),
        "text": message.text,
        "tools": _calls(message),
        "attachments": message.attachments,
    }


def _pieces(message: Message) -> list[dict[str, Any]]:
    kind = _SPEAKERS.get(message.role)
    speech = split(spoken(message.text)) if kind is not None else []
    return [{"kind": kind, "part": part, "text": text} for part, text in enumerate(speech)] + [
        {"kind": Kind.TOOL, "part": 0, "text": describe(call)} for call in message.tools
    ]


def describe(call: ToolCall) -> str:
    """What is indexed of a tool call: its name, its main argument, its outcome and the head of an error."""
    arguments = call.input if isinstance(call.input, dict) else {"command": call.input}
    main = next((value for name in _MAIN_ARGUMENTS if isinstance(value := arguments.get(name), str)), "")
    outcome = f"failed: {call.output.strip()[:300]}" if call.status == "error" else call.status
    return f"{call.name[:100]} {main[:300]}".strip() + f" → {outcome}"


def pending_tokens(rows: Rows, session: Record) -> int:
    """What the next commit would take, if it keeps as many messages as the last one did."""
    if not session.keep_recent:
        return int(session.live_tokens)
    kept = rows.column(messages, "tokens", "-id", session.keep_recent, session_id=session.id, commit_id=None)
    return int(session.live_tokens - sum(kept))


def commit(rows: Rows, session: Record, keep_recent: int, requested: bool = True) -> Record | None:
    """Archive all but the newest live messages, and queue their distillation. None if that leaves nothing.

    Imported ones get a commit of their own, which is held.
    """
    live = rows.all(messages, "id imported", "id", session_id=session.id, commit_id=None)
    if requested:
        rows.update(sessions, {"keep_recent": keep_recent}, id=session.id)
    taken, id = live[: max(len(live) - keep_recent, 0)], None
    for imported, state in ((True, Distillation.HELD), (False, Distillation.WAITING)):
        if ids := [row.id for row in taken if row.imported == imported]:
            id = archive(rows, session.id, ids, state, requested)
    if id is None:
        if requested and not keep_recent:  # The client has caught up with the server's own commits.
            rows.update(commits, {"requested": True}, session_id=session.id)
        return None
    recount(rows, session.id)
    return rows.first(commits, id=id)


def archive(rows: Rows, session_id: int, ids: list[int], state: Distillation, requested: bool) -> int:
    """Make a commit of these messages. The caller recounts."""
    place = {"session_id": session_id, "number": rows.count(commits, session_id=session_id) + 1}
    fresh = {"reached": 0, "attempts": 0, "lease": {}, "error": "", "refused": {}, "tokens": 0}
    times = {"due_at": now(), "created_at": now(), "updated_at": now()}
    id = rows.add(commits, requested=requested, state=state.value, **place, **fresh, **times)
    rows.update(messages, {"commit_id": id}, id=ids)
    return id


def recount(rows: Rows, session_id: int) -> None:
    live = rows.column(messages, "tokens", session_id=session_id, commit_id=None)
    rows.update(sessions, {"live_count": len(live), "live_tokens": sum(live), "updated_at": now()}, id=session_id)


def archives(rows: Rows, session: Record) -> dict[str, Record]:
    return {archive_name(row): row for row in rows.all(commits, order="number", session_id=session.id)}


def archive_name(commit: Record) -> str:
    return f"archive_{commit.number:03}"


def transcript(rows: Rows, session: Record, archive: str | None = None) -> list[Record]:
    """The messages of one archive, or the live ones."""
    commit = archives(rows, session).get(archive) if archive else None
    if archive and not commit:
        raise NotFound(f"The session {session.name} has no {archive}.")
    return rows.all(messages, order="time id", session_id=session.id, commit_id=commit.id if commit else None)


def unrequested(rows: Rows, session_id: int) -> list[int]:
    """The commits that the server has made of its own accord since the client's last. To the client they are live."""
    newest = rows.all(commits, "id requested", "-id", session_id=session_id)
    return [row.id for row in takewhile(lambda row: not row.requested, newest)]


def in_context(rows: Rows, session: Record) -> list[Record]:
    taken = rows.all(messages, order="time id", commit_id=unrequested(rows, session.id))
    return taken + transcript(rows, session)


def recent_commits(rows: Rows, limit: int, session: str | None = None, **filters: Any) -> list[tuple[Record, str]]:
    """Newest first, each with its session's name."""
    if session:
        filters["session_id"] = rows.column(sessions, "id", name=session)
    found = rows.all(commits, "", "-id", limit, **filters)
    names = {row.id: row.name for row in rows.all(sessions, "id name", id=[row.session_id for row in found])}
    return [(row, names[row.session_id]) for row in found]
