"""Sharing with the account, and taking back."""

from typing import Any

from kenning.memory import tree
from kenning.memory.addresses import SCHEME
from kenning.memory.forgetting import forget
from kenning.memory.team import sharing
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Routes
from kenning.store.space import Rows

routes = Routes("/api/v1/kenning")


class Share(InFolder):
    uri: str
    general: bool = False


@routes.on("POST", "/share")
def share(call: Call, given: Share) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        return sharing.share(rows, _seen(call, rows, given.uri), given.place, given.general)


@routes.on("POST", "/unshare")
def unshare(call: Call, given: Share) -> list[str]:
    gone: list[str] = []

    def change(rows: Rows) -> forget.Receipt:
        gone.extend(sharing.unshare(rows, _seen(call, rows, given.uri)))
        return forget.Receipt()

    forget.carry_out(call.memory, change)
    return [SCHEME + path for path in gone]


@routes.on("POST", "/shares")
def shares(call: Call) -> list[dict[str, Any]]:
    with call.memory.space.read() as rows:
        return sharing.listing(rows)


def _seen(call: Call, rows: Rows, uri: str) -> str:
    return tree.stat(rows, call.path(uri), call.scopes(rows)).path
