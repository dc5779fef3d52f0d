"""Messages that a hook told of before the host's log held them. Each stands in until the log's own record arrives.

A hook does not know the host's id for a message, so a stand-in is known by its session and its redacted words.
"""

from kenning.hosts.reading.values import digest
from kenning.store.schema import messages, sessions
from kenning.store.space import Rows

_RECENT = 50


def key(session: str, role: str, text: str) -> str:
    return f"heard:{digest(session, role, *text.split())}"


def overtaken(rows: Rows, session: str, latest: int = _RECENT) -> list[str]:
    """The keys of the session's stand-ins whose own records are among its latest messages."""
    stored = rows.column(sessions, "id", name=session)
    recent = rows.all(messages, "role text identity", "-id", latest, session_id=stored)
    keys = ((key(session, row.role, row.text), row.identity) for row in recent if row.text)
    wanted = {standing: one for one, identity in keys if (standing := rows.space.identify(one)) != identity}
    return [wanted[identity] for identity in rows.column(messages, "identity", identity=list(wanted))]
