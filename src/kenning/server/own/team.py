"""What a linked home and its team server ask of each other."""

from collections import Counter
from typing import Any

from starlette.responses import Response, StreamingResponse

from kenning import __version__
from kenning.errors import Denied, Invalid
from kenning.memory import jobs
from kenning.memory.team import moving, parcels, unloading
from kenning.memory.team.cargo import Items
from kenning.memory.team.link import Link
from kenning.server.call import Call
from kenning.server.routing import Input, Routes

routes = Routes("/api/v1/kenning")


class Parcels(Input):
    items: list[parcels.Parcel]
    dry_run: bool = False


class Cargo(Input):
    items: Items


class Move(Input):
    leaving: bool = False
    """Send nothing new. If the store was moved before, forget here what has been forgotten there."""
    bring: bool = False


@routes.on("POST", "/link/hello", local=True)
def hello(call: Call) -> dict[str, Any]:
    space = call.memory.space
    if call.memory.link:
        raise Invalid("That server forwards to another. Link to the team server itself.")
    return {"user": f"{space.account}/{space.owner}", "space": space.epoch, "version": __version__}


@routes.on("POST", "/intake")
def intake(call: Call, given: Parcels) -> list[Counter[str]]:
    call.require_every_project()
    if not call.memory.settings().capture:
        raise Denied("The team server keeps no conversations now: its setting capture is off.")
    return parcels.receive(call.memory.space, call.memory.capture.secrets, given.items, given.dry_run)


@routes.on("POST", "/move/in")
def move_in(call: Call, given: Cargo) -> list[unloading.Outcome]:
    call.require_every_project()
    return unloading.receive(call.memory, given.items)


@routes.on("POST", "/move/out")
def move_out(call: Call) -> Response:
    call.require_every_project()
    return StreamingResponse(moving.lines(call.memory), media_type="application/octet-stream")


@routes.on("POST", "/move", local=True)
def move(call: Call, given: Move) -> dict[str, int]:
    link = _link(call)
    with call.memory.space.write() as rows:
        order = {"bring": given.bring, "send": not given.leaving or moving.has_moved(rows, link, moving.BEGUN)}
        id = jobs.add(rows, moving.KIND, link.team.url, order)
    call.service.jobs.wake(call.memory, moving.KIND)
    return {"job": id}


@routes.on("POST", "/link/leave", local=True)
def leave(call: Call, given: Move) -> None:
    moving.leave(call.memory, _link(call), given.bring)


def _link(call: Call) -> Link:
    call.require_local("move its store")
    if call.memory.link is None:
        raise Invalid("This home is not linked to a team server. `kenning setup --url URL` links it.")
    return call.memory.link
