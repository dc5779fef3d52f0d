"""Sessions, their messages and their commits."""

import uuid
from typing import Any

from pydantic import Field

from kenning.memory import sessions, tombstones, tree
from kenning.memory.forgetting import forget
from kenning.server.call import Call
from kenning.server.routing import Input, Routes
from kenning.server.wire import tasks
from kenning.server.wire.messages import WireMessage, iso, written
from kenning.store.space import Record, Rows

routes = Routes()


class Create(Input):
    session_id: str | None = None


class Lookup(Input):
    auto_create: bool = False


class Batch(Input):
    messages: list[WireMessage] = Field(max_length=100)


class Commit(Input):
    keep_recent_count: int = Field(0, ge=0, le=1_000_000)


class Budget(Input):
    token_budget: int = Field(128_000, ge=0)


def _named(call: Call, name: str) -> dict[str, Any]:
    user = {"account_id": call.memory.space.account, "user_id": call.memory.space.owner}
    return {"session_id": name, "uri": call.uri(f"{tree.SESSIONS}/{name}"), "user": user}


def _counts(rows: Rows, session: Record) -> dict[str, Any]:
    pending = sessions.pending_tokens(rows, session)
    return {"session_id": session.name, "message_count": session.live_count, "pending_tokens": pending}


@routes.on("POST", "/sessions")
def create(call: Call, given: Create) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        return _named(call, sessions.create(rows, given.session_id or uuid.uuid4().hex).name)


@routes.on("GET", "/sessions")
def every_session(call: Call) -> list[dict[str, Any]]:
    with call.memory.space.read() as rows:
        return [
            _named(call, row.name) | {"is_dir": True, "mod_time": iso(row.updated_at)}
            for row in sessions.everything(rows)
        ]


@routes.on("GET", "/sessions/{id}")
def describe(call: Call, given: Lookup) -> dict[str, Any]:
    with call.memory.space.write() if given.auto_create else call.memory.space.read() as rows:
        session = (sessions.ensure if given.auto_create else sessions.get)(rows, call["id"])
        commits = list(sessions.archives(rows, session).values())
        extracted = tasks.extracted(rows, [row.id for row in commits])
        return {
            **_named(call, session.name),
            **_counts(rows, session),
            "created_at": iso(session.created_at),
            "updated_at": iso(session.updated_at),
            "total_message_count": session.total_count,
            "keep_recent_count": session.keep_recent,
            "commit_count": len(commits),
            "last_commit_at": iso(commits[-1].created_at) if commits else "",
            "last_message_at": iso(session.updated_at) if session.total_count else "",
            "memories_extracted": {"total": sum(extracted.values()), **extracted},
            "llm_token_usage": {"total_tokens": sum(row.tokens for row in commits)},
        }


@routes.on("DELETE", "/sessions/{id}")
def delete(call: Call) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        name = sessions.get(rows, call["id"]).name
    forget.forget(call.memory, f"{tree.SESSIONS}/{name}", recursive=True)
    return {"session_id": name}


@routes.on("POST", "/sessions/{id}/messages")
def add_message(call: Call, given: WireMessage) -> dict[str, Any]:
    return add(call, call["id"], [given])


@routes.on("POST", "/sessions/{id}/messages/batch")
def add_messages(call: Call, given: Batch) -> dict[str, Any]:
    return add(call, call["id"], given.messages)


def add(call: Call, name: str, given: list[WireMessage]) -> dict[str, Any]:
    secrets = call.memory.capture.secrets.of(name)
    cleaned = [
        sessions.clean(message.parsed(), secrets) for message in call.memory.indexer.priority.yielding(given, 10)
    ]
    with call.memory.space.write() as rows:
        said = list(zip((one.peer_id for one in given), cleaned, strict=True))
        added = sessions.add_by_peer(rows, name, tombstones.unforgotten(rows, name, said))
        return _counts(rows, sessions.get(rows, name)) | {"added": added}


@routes.on("POST", "/sessions/{id}/commit")
def commit(call: Call, given: Commit) -> dict[str, Any]:
    return close(call, call["id"], given.keep_recent_count)


def close(call: Call, name: str, keep_recent: int) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        session = sessions.get(rows, name)
        made = sessions.commit(rows, session, keep_recent)
    answer = {"session_id": session.name, "archived": made is not None}
    if made is None:
        reason = "all_within_keep_window" if session.live_count else "no_messages"
        return answer | {"status": "skipped", "task_id": None, "archive_uri": None, "reason": reason}
    call.distiller.wake(call.memory)
    uri = call.uri(f"{tree.SESSIONS}/{session.name}/history/{sessions.archive_name(made)}")
    return answer | {"status": "accepted", "task_id": f"commit-{made.id}", "archive_uri": uri}


@routes.on("GET", "/sessions/{id}/context")
def context(call: Call, given: Budget) -> dict[str, Any]:
    """The newest messages that fit, of those that the client has not committed itself."""
    with call.memory.space.read() as rows:
        session = sessions.get(rows, call["id"])
        live, archives = sessions.in_context(rows, session), len(sessions.archives(rows, session))
    tokens, first = sum(message.tokens for message in live), 0
    while tokens > given.token_budget:
        tokens, first = tokens - live[first].tokens, first + 1
    return {
        "latest_archive_overview": "",
        "pre_archive_abstracts": [],
        "messages": [written(message) for message in live[first:]],
        "estimatedTokens": tokens,
        "stats": {
            "totalArchives": archives,
            "includedArchives": 0,
            "droppedArchives": archives,
            "activeTokens": tokens,
        },
    }


@routes.on("GET", "/sessions/{id}/archives/{archive}")
def archive(call: Call) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        messages = sessions.transcript(rows, sessions.get(rows, call["id"]), call["archive"])
    return {"archive_id": call["archive"], "abstract": "", "overview": "", "messages": list(map(written, messages))}
