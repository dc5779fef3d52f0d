"""What became of every turn, and what it cost."""

from collections import Counter
from typing import Any

from kenning.distil import lending, prompt, queue, spending
from kenning.errors import NotFound
from kenning.memory import memories, sessions
from kenning.records import Distillation, now
from kenning.settings import Settings
from kenning.store import schema
from kenning.store.schema import commits
from kenning.store.space import Record, Rows
from kenning.text.tokens import count_tokens

_SHOWN = 5
_UNSETTLED = (Distillation.RUNNING, Distillation.FAILED, Distillation.WAITING)


def get(rows: Rows, id: int) -> Record:
    if commit := rows.first(commits, id=id):
        return commit
    raise NotFound(f"There is no commit {id}.")


def described(rows: Rows, settings: Settings, commit: Record) -> dict[str, Any]:
    session = rows.all(schema.sessions, id=commit.session_id)[0]
    return {
        "id": commit.id,
        "session": session.name,
        "number": commit.number,
        "archive": sessions.archive_name(commit),
        "time": commit.created_at,
        "messages": rows.count(schema.messages, commit_id=commit.id),
        "state": commit.state,
        "reason": commit.error or (_waits_for(settings, session) if commit.state == Distillation.WAITING else ""),
        "attempts": commit.attempts,
        "ended": commit.updated_at if "took" in commit.lease else None,
        "took": commit.lease.get("took"),
        "retry_at": commit.due_at if commit.state == Distillation.FAILED else None,
        "tokens": commit.tokens,
        "refused": commit.refused,
        "changes": memories.diff(rows, commit.id),
    }


def progress(rows: Rows, settings: Settings, name: str) -> dict[str, Any]:
    """How far one conversation has come. Its `state` is that of the commit that most needs telling, if any does."""
    session = rows.first(schema.sessions, name=name)
    made = rows.all(commits, "state updated_at", session_id=session.id) if session else []
    states = {commit.state for commit in made}
    return {
        "known": session is not None,
        "pending": session.live_tokens if session else 0,
        "threshold": settings.commit_tokens if settings.distil else None,
        "commits": len(made),
        "state": next((state for state in _UNSETTLED if state.value in states), None),
        "changed": max((commit.updated_at for commit in made), default=None),
    }


def _waits_for(settings: Settings, session: Record) -> str:
    if not settings.distil:
        return "distil is off in the settings"
    if settings.llm_url:
        return "it is in the queue"
    return "DSH lends its model while it runs" if lending.admits(settings, session) else "no model: set llm_url"


def overview(rows: Rows, settings: Settings) -> dict[str, Any]:
    failed = rows.all(commits, "id error due_at", "-updated_at", _SHOWN, state=Distillation.FAILED.value)
    model = settings.llm_model if settings.llm_url else "DSH's, borrowed" if settings.borrows else ""
    old = rows.count(schema.messages, commit_id=None, imported=True)
    return {
        "model": model if settings.distil else "",
        "pending": sum(rows.column(schema.sessions, "live_count", live_count__gt=0)) - old,
        "imported": old,
        "commits": {state.value: count for state in Distillation if (count := rows.count(commits, state=state.value))},
        "failures": [{"id": id, "reason": reason, "retry_at": due} for id, reason, due in failed],
        "capped": bool(rows.count(commits, state=Distillation.WAITING.value, error=queue.CAPPED)),
        "paused_until": until if (until := spending.paused_until(rows)) > now() else None,
        "cap": settings.daily_tokens,
        **spending.summary(rows),
    }


def imported(rows: Rows, among: list[int]) -> list[int]:
    """Those of the sessions with imported messages that were not distilled."""
    held = rows.column(commits, "session_id", state=Distillation.HELD.value)
    live = rows.column(schema.messages, "session_id", imported=True, commit_id=None)
    return rows.column(schema.sessions, "id", "said_at", id=list({*held, *live}.intersection(among)))


def estimate(rows: Rows, settings: Settings, session_ids: list[int]) -> dict[str, int]:
    """An upper bound, near enough: it counts small talk, and the middle of long messages, which are not sent."""
    tokens = Counter[int]()
    for id in session_ids:
        commit_ids = rows.column(commits, "id", session_id=id, state=Distillation.HELD.value)
        held = rows.column(schema.messages, "id", commit_id=commit_ids)
        held += rows.column(schema.messages, "id", session_id=id, commit_id=None, imported=True)
        tokens[id] = sum(count_tokens(text) + 10 for text in rows.column(schema.passages, "text", message_id=held))
    calls = sum(-(-count // settings.commit_tokens) for count in tokens.values())
    total = tokens.total() + calls * (queue.OVERHEAD - prompt.ANSWER_TOKENS * 3 // 4)
    return {
        "sessions": len(session_ids),
        "calls": calls,
        "tokens": total,
        "days": -(-total // max(settings.daily_tokens, 1)),
    }


def release(rows: Rows, session_ids: list[int]) -> None:
    """Queue imported history, the oldest first."""
    for order, id in enumerate(session_ids, -len(session_ids)):
        sessions.commit(rows, rows.all(schema.sessions, id=id)[0], 0, requested=False)
        waiting = {"state": Distillation.WAITING.value, "due_at": now() + order}
        rows.update(commits, waiting, session_id=id, state=Distillation.HELD.value)
