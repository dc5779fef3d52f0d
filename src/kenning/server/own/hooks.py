"""What `kenning hook` calls."""

from typing import Any

from kenning.memory.history import hooks
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Patience, Routes

routes = Routes("/api/v1/kenning", local=True)


class Hook(InFolder):
    host: str
    event: hooks.Event
    patience: Patience = 0
    seconds_missed: float | None = None
    """For how long the hook has had no answer in this session."""


@routes.on("POST", "/hook")
def hook(call: Call, given: Hook) -> dict[str, Any]:
    """Without the home's own key, the caller describes its folder, and only what the events say is kept."""
    event = given.event
    if given.folder is None:
        call.require_local("name a path on its disk")
    elif not call.identity.local:
        event = event.model_copy(update={"transcript_path": None, "agent_transcript_path": None})
    return hooks.of(call.memory).answer(given.host, event, given.folder, given.patience, given.seconds_missed)
