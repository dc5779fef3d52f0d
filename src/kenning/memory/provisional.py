"""Messages that a hook told of before the host's log held them. Each stands in until the log's own record arrives.

A hook does not know the host's id for a message, so a stand-in is known by its session and its redacted words.
"""

from collections.abc import Sequence

from kenning.hosts.reading.values import digest
from kenning.memory import files, sessions
from kenning.records import Message
from kenning.store.schema import messages, passages
from kenning.store.schema import sessions as sessions_table
from kenning.store.space import Record, Rows

_RECENT = 50


def key(session: str, message: Message | Record) -> str:
    return f"heard:{digest(session, message.role, *message.text.split())}"


def give_way(rows: Rows, session: str, logged: Sequence[Message | Record]) -> None:
    """Delete the stand-ins for these cleaned messages."""
    if found := _standing_in(rows, session, logged):
        ids, stored = [row.id for row in found], sessions.get(rows, session)
        files.drop_passages(rows, rows.column(passages, "id", message_id=ids))
        rows.delete(messages, id=ids)
        rows.update(sessions_table, {"total_count": stored.total_count - len(ids)}, id=stored.id)
        sessions.recount(rows, stored.id)


def overtaken(rows: Rows, session: str) -> list[Record]:
    """The session's latest messages from its log, if any of them has a stand-in."""
    stored = rows.column(sessions_table, "id", name=session)
    recent = rows.all(messages, "role text identity", "-id", _RECENT, session_id=stored)
    logged = [row for row in recent if row.identity != rows.space.identify(key(session, row))]
    return logged if _standing_in(rows, session, logged) else []


def _standing_in(rows: Rows, session: str, logged: Sequence[Message | Record]) -> list[Record]:
    keys = {key(session, one) for one in logged if one.text} - {getattr(one, "key", None) for one in logged}
    return rows.all(messages, "id", identity=list(map(rows.space.identify, keys)))
