"""An outline as data, for Studio, DSH's cards and `--json`."""

from typing import Any

from kenning.memory.threads import verdicts
from kenning.memory.threads.lines import Line, Turn
from kenning.memory.threads.outline import Outline
from kenning.text.tokens import clip

_TOKENS, _ON_A_CARD = 500, 10


def whole(outline: Outline, last_turns: int = 0) -> dict[str, Any]:
    """With `last_turns`, the lists that grow with a session cover only those."""
    listed = Outline(outline.turns[-last_turns:])
    return {
        "goal": _shown(outline.goal),
        "requirements": list(map(vars, listed.requirements)),
        **{name: list(map(_shown, getattr(listed, name))) for name in ("decisions", "files", "commands")},
        "todos": list(map(_shown, outline.todos)),
        "stopped": {
            "ending": outline.ending,
            "request": _shown(outline.last_request),
            "reply": _shown(outline.last_reply),
        },
        "totals": totals(outline.turns),
    }


def totals(turns: list[Turn]) -> dict[str, int]:
    return {"turns": len(turns), **verdicts.cost(turns)}


def welcome(outline: Outline) -> dict[str, Any]:
    last = outline.turns[-1]
    return {
        "goal": _shown(outline.goal),
        "request": _shown(outline.last_request),
        "reply": _shown(outline.last_reply),
        "todos": list(map(_shown, outline.open_todos)),
        "edited": [touch.text for touch in outline.files if touch.edited][-_ON_A_CARD:],
        "turn": verdicts.receipt(last),
        "can_continue": not last.finished,
    }


def _shown(line: Line | None) -> dict[str, Any] | None:
    return vars(line) | {"text": clip(line.text, _TOKENS)} if line else None
