"""Turn receipts. A turn passes only on a recorded check: what the model says of its work counts for nothing."""

from collections import Counter
from typing import Any

from kenning.memory.threads import commands
from kenning.memory.threads.lines import Command, Turn, Verdict
from kenning.records import Ending
from kenning.text.tokens import clip

REASONS = {
    "turn_failed": (Verdict.FAIL, "the turn ended in an error"),
    "check_failed": (Verdict.FAIL, "a check failed"),
    "unfinished": (Verdict.INCONCLUSIVE, "the work did not finish"),
    "no_check": (Verdict.INCONCLUSIVE, "no test, build or lint was run"),
    "edited_since": (Verdict.INCONCLUSIVE, "files were edited after the last check"),
    "no_result": (Verdict.INCONCLUSIVE, "a check has no result for the files as they were left"),
    "open_todos": (Verdict.INCONCLUSIVE, "todos are still open"),
    "checks_passed": (Verdict.PASS, "the checks passed, after the last edit"),
}
_SHOWN_TOKENS, _MOST_SHOWN = 100, 50


def receipt(turn: Turn) -> dict[str, Any]:
    checks, fresh = _checks(turn)
    verdict, why = REASONS[reason := _reason(turn, checks, fresh)]
    counts = Counter(todo.status for todo in turn.todos or [])
    return {
        **{name: getattr(turn, name) for name in ("number", "address", "began", "ended", "ending")},
        "request": clip(turn.requests[0].text, _SHOWN_TOKENS) if turn.requests else "",
        **{"verdict": verdict, "reason": reason, "why": why},
        "todos": {name: counts[name] for name in ("pending", "in_progress", "completed")} if counts else None,
        "goal": turn.goal and {"text": clip(turn.goal.text, _SHOWN_TOKENS), "phase": turn.goal.phase},
        "checks": [vars(one) | {"text": clip(one.text, _SHOWN_TOKENS)} for one in checks[-_MOST_SHOWN:]],
        "edited": list(dict.fromkeys(touch.text for touch in turn.touches if touch.edited))[:_MOST_SHOWN],
        **cost([turn]),
    }


def cost(turns: list[Turn]) -> dict[str, int]:
    """Steps and tokens are 0 where the host records none."""
    return {
        **{name: sum(getattr(turn, name) for turn in turns) for name in ("steps", "tokens_in", "tokens_out")},
        "tool_calls": sum(len(turn.calls) for turn in turns),
        "duration": sum(turn.ended - turn.began for turn in turns if turn.began),
    }


def _checks(turn: Turn) -> tuple[list[Command], list[Command]]:
    """The last run of each check, and those of them that came after the last edit."""
    latest: dict[str, Command] = {}
    stale: set[str] = set()
    for call in turn.calls:
        if commands.edits(call):
            stale.update(latest)
        if isinstance(call, Command) and call.check:
            latest.pop(call.text, None)
            stale.discard(call.text)
            if call.check == Verdict.PASS:  # `pytest` answers for an earlier `pytest tests/one.py`.
                latest = {text: one for text, one in latest.items() if not text.startswith(f"{call.text} ")}
            latest[call.text] = call
    return list(latest.values()), [check for text, check in latest.items() if text not in stale]


def _reason(turn: Turn, checks: list[Command], fresh: list[Command]) -> str:
    holds = {
        "turn_failed": turn.ending == Ending.FAILED,
        "check_failed": any(one.check == Verdict.FAIL for one in fresh),
        "unfinished": not turn.finished
        or bool(turn.goal and turn.goal.phase == "blocked" and turn.goal.time >= turn.began),
        "no_check": not checks,
        "edited_since": not fresh,
        "no_result": any(one.check != Verdict.PASS for one in checks),
        "open_todos": any(todo.status != "completed" for todo in turn.todos or []),
    }
    return next((reason for reason, is_so in holds.items() if is_so), "checks_passed")
