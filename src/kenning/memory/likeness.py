"""Know a message that was moved from another store, which kept only its own keyed hash of the host's id for it."""

from collections import Counter
from dataclasses import replace

from kenning.hosts.reading.values import digest
from kenning.memory import tombstones
from kenning.records import Message
from kenning.store.schema import messages, sessions
from kenning.store.space import Rows

_MOVED = "moved:"


def keyed(session: str, cleaned: Message, seen: Counter[str]) -> Message:
    """`seen` counts the session's earlier messages, since two may be alike."""
    seen[key := _key(session, cleaned)] += 1
    return replace(cleaned, key=f"{key}:{seen[key]}")


def unmoved(rows: Rows, session: str, cleaned: list[Message]) -> list[Message]:
    """A host's messages, without those that came here by a move, even if they have since been forgotten."""
    if not cleaned or (cleaned[0].key or "").startswith(_MOVED) or not rows.first(sessions, "id", name=session):
        return cleaned
    firsts = [rows.space.identify(f"{_key(session, message)}:1") for message in cleaned]
    moved = {*rows.column(messages, "identity", identity=firsts), *tombstones.among(rows, firsts)}
    return [message for message, first in zip(cleaned, firsts, strict=True) if first not in moved]


def _key(session: str, message: Message) -> str:
    return _MOVED + digest(session, str(message.time), message.role, message.text, *(call.id for call in message.tools))
