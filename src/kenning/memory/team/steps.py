"""What to add before a step, in a linked home: the team server's answer, with this machine's pins."""

from dataclasses import replace
from typing import Any

from kenning.folders import Folder
from kenning.memory import projects, touches, turns
from kenning.memory.markdown import pins
from kenning.memory.team.link import Link, encoded
from kenning.memory.user import Memory
from kenning.text.tokens import count_tokens

_SECONDS = 8  # No host waits longer, and a hook holds its conversation meanwhile.


def ask(
    memory: Memory, link: Link, folder: Folder | None, context: turns.Context, manner: turns.Manner, **step: Any
) -> dict[str, Any]:
    """`step` holds the route's other fields. In a project that is off here, the prompt is not sent."""
    empty = vars(turns.Additions())
    with memory.space.read() as rows:
        project = projects.find(rows, folder)
        pinned = [] if context.has_policy else pins.paths(rows, project)
    if project.mode == projects.Mode.OFF or not memory.settings().recall:
        return empty
    notes = pins.render(pinned, min(pins.TOTAL_TOKENS, manner.room // 3)) if pinned else ""
    step["manner"] = replace(manner, room=manner.room - count_tokens(notes) - 1)
    step["files"] = [touches.relative(path, folder) for path in step["files"]]
    body = link.redacted(step | {"folder": folder, "context": context})
    added: dict[str, Any] = empty | link.post("step", encoded(body), _SECONDS)
    return added | {"profile": f"{added['profile']}\n{notes}".strip()} if added["policy"] else added
