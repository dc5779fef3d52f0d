"""Keyed hashes of what was forgotten. A host's own log still holds it, and these keep it from coming back."""

import json
from collections.abc import Iterable

from kenning.records import UNDATED, Message
from kenning.store.schema import tombstones
from kenning.store.space import Record, Rows

_DISTINCTIVE = 40  # Characters. A shorter text, such as "go on", is said in many sessions.


def put(rows: Rows, identities: Iterable[bytes]) -> None:
    fresh = set(identities)
    rows.put(tombstones, [{"identity": identity} for identity in fresh - among(rows, list(fresh))])


def among(rows: Rows, identities: list[bytes]) -> set[bytes]:
    return set(rows.column(tombstones, "identity", identity=identities))


def bury_messages(rows: Rows, session: str, stored: list[Record]) -> None:
    """By identity, and by content as well, since a rewritten log may give a message another position."""
    put(rows, [row.identity for row in stored if row.identity])
    put(rows, [_content(rows, session, row.time, row.role, row.text, row.tools) for row in stored])
    put(rows, [rows.space.identify(f"title {session}")])  # It may sum up what was forgotten.


def bury_session(rows: Rows, session: str) -> None:
    put(rows, [rows.space.identify(f"session {session}")])


def has_session(rows: Rows, session: str) -> bool:
    return bool(among(rows, [rows.space.identify(f"session {session}")]))


def has_title(rows: Rows, session: str) -> bool:
    return bool(among(rows, [rows.space.identify(f"title {session}")]))


def survivors(rows: Rows, session: str, cleaned: list[Message]) -> list[Message]:
    """Without those whose content was forgotten."""
    if not rows.first(tombstones):
        return cleaned
    marks = [_content(rows, session, m.time, m.role, m.text, list(map(vars, m.tools))) for m in cleaned]
    buried = among(rows, marks)
    return [message for message, mark in zip(cleaned, marks, strict=True) if mark not in buried]


def _content(rows: Rows, session: str, time: int | None, role: str, text: str, tools: object) -> bytes:
    is_common = time == UNDATED and len(text) < _DISTINCTIVE
    return rows.space.identify(json.dumps(["content", session if is_common else time, role, text, tools]))
