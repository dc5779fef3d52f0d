"""Keyed hashes of what was forgotten. A host's own log still holds it, and these keep it from coming back."""

import json
from collections.abc import Iterable

from kenning.memory import files, provisional
from kenning.records import UNDATED, Message, now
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


def bury_title(rows: Rows, session: str) -> None:
    put(rows, [rows.space.identify(f"title {session}")])


def bury_files(rows: Rows, stored: list[Record]) -> None:
    """By path, and by text as well, since a file may have been moved. No copy that was shared outlives it."""
    files.withdraw(rows, [row.path for row in stored])
    put(rows, [mark for row in stored for mark in _file(rows, row.path, row.text)])


def has_file(rows: Rows, path: str, text: str = "") -> bool:
    return bool(among(rows, _file(rows, path, text)))


def bury_project(rows: Rows, names: Iterable[str]) -> None:
    """Under each of its roots, origins and peer names. The time follows the hash."""
    put(rows, [rows.space.identify(f"project {name}") + now().to_bytes(8) for name in names if name])


def project_forgotten_at(rows: Rows, names: Iterable[str]) -> int:
    """0 if it never was."""
    marks = (rows.space.identify(f"project {name}") for name in names if name)
    found = (rows.column(tombstones, "identity", identity__gt=mark, identity__lt=mark + b"\xff") for mark in marks)
    return max((int.from_bytes(one[-8:]) for some in found for one in some), default=0)


def bury_session(rows: Rows, session: str) -> None:
    put(rows, [rows.space.identify(f"session {session}")])


def has_session(rows: Rows, session: str) -> bool:
    return bool(among(rows, [rows.space.identify(f"session {session}")]))


def has_title(rows: Rows, session: str) -> bool:
    return bool(among(rows, [rows.space.identify(f"title {session}")]))


def survivors(rows: Rows, session: str, cleaned: list[Message]) -> list[Message]:
    """Without those whose content was forgotten, even if that was while a hook's word stood in for them."""
    if not rows.first(tombstones):
        return cleaned
    marks = [_content(rows, session, m.time, m.role, m.text, list(map(vars, m.tools))) for m in cleaned]
    heard = [rows.space.identify(provisional.key(session, m.role, m.text)) for m in cleaned]
    buried = among(rows, marks + heard)
    return [message for message, *own in zip(cleaned, marks, heard, strict=True) if buried.isdisjoint(own)]


def unforgotten(rows: Rows, session: str, said: list[tuple[str | None, Message]]) -> list[tuple[str | None, Message]]:
    """Like `survivors`, for messages that may name their project. One with no time is said anew."""
    if all(message.time is None for _, message in said):
        return said
    ends = {peer: project_forgotten_at(rows, [peer or ""]) for peer in {peer for peer, _ in said}}
    kept = set(map(id, survivors(rows, session, [message for _, message in said])))
    return [(peer, one) for peer, one in said if one.time is None or (id(one) in kept and one.time >= ends[peer])]


def _file(rows: Rows, path: str, text: str) -> list[bytes]:
    return [rows.space.identify(key) for key in [f"file {path}", *[f"text {text}"] * (len(text) >= _DISTINCTIVE)]]


def _content(rows: Rows, session: str, time: int | None, role: str, text: str, tools: object) -> bytes:
    is_common = time == UNDATED and len(text) < _DISTINCTIVE
    return rows.space.identify(json.dumps(["content", session if is_common else time, role, text, tools]))
