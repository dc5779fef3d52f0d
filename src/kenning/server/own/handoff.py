"""Handoff cards, and the sessions that one agent may continue for another. These need only the store."""

from typing import Any

from pydantic import Field

from kenning.errors import Denied, NotFound
from kenning.memory import earlier, projects
from kenning.memory.handoff import making
from kenning.memory.handoff.card import SWITCHED_OFF
from kenning.memory.handoff.inbox import Text
from kenning.memory.projects import Mode
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Routes

routes = Routes("/api/v1/kenning")


class Source(InFolder):
    session: Text | None = None
    """With none, the folder's latest."""
    title: Text = ""


class Relay(InFolder):
    host: str = "dsh"


class Received(InFolder, making.Held):
    id: str = Field(pattern="^[0-9a-f]{12}$")
    title: Text
    dry_run: bool = False


@routes.on("POST", "/handoff")
def card(call: Call, given: Source) -> dict[str, Any]:
    _require_on(call)
    call.memory.capture.catch_up(4)
    with call.memory.space.read() as rows:
        project, scopes = projects.find(rows, given.place), call.scopes(rows)
        if given.session is not None:
            session = earlier.named(rows, given.session, scopes)
        elif not (session := next(making.recent(rows, call.scopes_in(rows, project)), None)):
            raise NotFound(f"No session is stored for {project.name}. `kenning sessions --all` lists the others.")
        return making.card_of(rows, session, scopes, given.title) | {"is_here": session.scope in project.scopes}


@routes.on("POST", "/handoff/receive")
def receive(call: Call, given: Received) -> dict[str, Any] | None:
    _require_on(call)
    with call.memory.space.write() as rows:
        making.require_new(rows, projects.find(rows, given.place), given.id)
        if given.dry_run:
            return None
        project = projects.ensure(rows, given.place)
        session = making.receive(rows, project, given.id, given.title, given)
        return making.card_of(rows, session, None)


@routes.on("POST", "/relay")
def relay(call: Call, given: Relay) -> dict[str, Any]:
    call.memory.capture.catch_up(1)
    with call.memory.space.read() as rows:
        project, settings = projects.find(rows, given.place), call.memory.settings()
        on = settings.handoff and project.mode != Mode.OFF
        listed = making.others(rows, call.scopes_in(rows, project), given.host, settings.titles) if on else []
        return {"on": on, "sessions": listed}


def _require_on(call: Call) -> None:
    if not call.memory.settings().handoff:
        raise Denied(SWITCHED_OFF)
