"""Forgetting."""

from typing import Any

from kenning.errors import Invalid
from kenning.memory import forget, tree
from kenning.server.call import Call
from kenning.server.routing import Input, Routes

routes = Routes("/api/v1/kenning")


class Forget(Input):
    uri: str
    recursive: bool = False
    every_project: bool = False


@routes.on("POST", "/forget")
def forget_address(call: Call, given: Forget) -> dict[str, Any]:
    if call.path(given.uri) in (tree.SESSIONS, "~/peers") and not given.every_project:
        raise Invalid(
            f"{given.uri} holds those of every project, not only this one. Add --every-project if you mean that."
        )
    receipt = forget.forget(call.memory, call.path(given.uri), given.recursive)
    return vars(receipt) | {"summary": receipt.summary()}
