"""A session's outline, and the views of it: turn receipts, the welcome-back card and the index for a compaction."""

from typing import Any

from pydantic import Field

from kenning.errors import Invalid, NotFound
from kenning.memory import earlier, projects, sessions
from kenning.memory.threads import index, outline, record, render, verdicts, views
from kenning.records import now
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.own.history import Named
from kenning.server.routing import Patience, Routes
from kenning.store.space import Record, Rows

routes = Routes("/api/v1/kenning")


class Turns(Named):
    limit: int = Field(200, ge=1, le=100_000)


class Outlined(Named):
    last_turns: int = Field(0, ge=0, le=10**9)
    """List only what this many hold, with their receipts, in place of the outline as text."""


class Title(Named):
    title: str


class Compaction(InFolder):
    shadowed: index.Shadowed
    tokens: int = Field(ge=0, le=10**6)
    patience: Patience = 0


@routes.on("POST", "/sessions/outline")
def show_outline(call: Call, given: Outlined) -> dict[str, Any]:
    settings = call.memory.settings()
    with call.memory.space.read() as rows:
        session = earlier.named(rows, given.id, scopes := call.scopes(rows))
        about, found = earlier.summary(rows, session, settings.titles), outline.build(rows, session, scopes)
    if given.last_turns:
        last = found.turns[-given.last_turns :] if settings.turn_receipts else []
        return about | views.whole(found, given.last_turns) | {"receipts": list(map(verdicts.receipt, last))}
    return about | views.whole(found) | {"text": "\n".join(render.whole(found, settings.turn_receipts))}


@routes.on("POST", "/sessions/turns")
def turn_receipts(call: Call, given: Turns) -> dict[str, Any]:
    """A conversation that has only just begun is not stored yet, and has none."""
    is_on = call.memory.settings().turn_receipts
    with call.memory.space.read() as rows:
        session = _stored(call, rows, given.id)
        turns = record.turns(rows, session.id, call.scopes(rows)) if session else []
    shown = [verdicts.receipt(turn) | {"text": render.receipt(turn)} for turn in turns[-given.limit :] if is_on]
    about = {"on": is_on, "id": session and session.name, "total": len(turns)}
    return about | {"totals": views.totals(turns), "turns": shown}


@routes.on("POST", "/sessions/welcome")
def welcome_back(call: Call, given: Named) -> dict[str, Any] | None:
    settings = call.memory.settings()
    call.memory.capture.catch_up(1)
    with call.memory.space.read() as rows:
        session = _stored(call, rows, given.id) if settings.welcome_minutes else None
        if not (session and session.said_at) or (idle := now() - session.said_at) < 60_000 * settings.welcome_minutes:
            return None
        about, found = earlier.summary(rows, session, settings.titles), outline.build(rows, session, call.scopes(rows))
    if not found.turns:
        return None
    card = about | views.welcome(found) | {"idle": idle}
    card["can_continue"] &= settings.continue_command
    return card if settings.turn_receipts else card | {"turn": None}


@routes.on("POST", "/sessions/rename")
def rename(call: Call, given: Title) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        session = earlier.named(rows, given.id, call.scopes(rows))
        if not (title := sessions.clean_title(given.title, call.memory.capture.secrets.of(session.name))):
            raise Invalid("A title needs some text.")
        sessions.retitle(rows, session.name, title, sessions.Namer.USER)
    return {"id": session.name, "title": title}


@routes.on("POST", "/compaction")
def compaction(call: Call, given: Compaction) -> dict[str, Any]:
    call.memory.capture.catch_up(given.patience)
    with call.memory.space.read() as rows:
        text, is_whole = index.make(rows, projects.find(rows, given.place), given.shadowed, given.tokens)
    return {"text": text, "whole": is_whole}


def _stored(call: Call, rows: Rows, name: str) -> Record | None:
    try:
        return earlier.named(rows, name, call.scopes(rows))
    except NotFound:
        return None
