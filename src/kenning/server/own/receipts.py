"""Delivery receipts. No route runs a command."""

from pathlib import Path
from typing import Any

from kenning.delivery import lines, page, receipt
from kenning.errors import Invalid
from kenning.folders import Folder
from kenning.memory import deliveries, turns
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Input, Routes

routes = Routes("/api/v1/kenning")


class Which(InFolder):
    session: str | None = None
    no_session: bool = False
    context: turns.Context | None = None


class OfSession(Input):
    session: str
    worktree: str | None = None
    """One of the answer's `worktrees`, if not the first."""
    ask_remote: bool = False


@routes.on("POST", "/receipt/recorded", local=True)
def recorded(call: Call, given: Which) -> dict[str, Any]:
    return deliveries.recorded(call.memory, given.folder, given.session, given.context, given.no_session)


@routes.on("POST", "/receipt", local=True)
def whole(call: Call, given: OfSession) -> dict[str, Any]:
    """The disk is read only for the holder of the server's own key."""
    found = deliveries.recorded(call.memory, None, given.session)
    worktrees = receipt.worktrees(found["roots"]) if call.identity.local else []
    if given.worktree and given.worktree not in worktrees:
        raise Invalid("That folder is not one of this project's worktrees.")
    folder = Folder(given.worktree or worktrees[0], str(Path.home())) if worktrees else None
    made = receipt.make(found, folder, receipt.Asked(ask_remote=given.ask_remote))
    words = {kind: wording for kind, (_, *wording) in lines.KINDS.items()}
    return made | {"worktrees": worktrees, "words": words, "markdown": page.markdown(made)}
