"""An outline as text, for a model or a terminal. Each line opens with its address, and no stored text can break one."""

from typing import Any

from kenning.memory import block
from kenning.memory.threads import verdicts
from kenning.memory.threads.lines import Command, Evidence, Goal, Line, Todo, Touch, Turn, Verdict
from kenning.memory.threads.outline import Outline
from kenning.text.tokens import clip

_SPEAKERS = {Evidence.USER: "user", Evidence.CLAIMED: "assistant", Evidence.RECORDED: "tool"}
_OUTCOMES = {Verdict.PASS: "succeeded", Verdict.FAIL: "failed", Verdict.INCONCLUSIVE: "no result"}
_COMMANDS, _CHECKS = 10, 3


def line(one: Line, tokens: int = 60, about: str = "") -> str:
    label, end = _SPEAKERS[one.evidence], ""
    match one:
        case Command():
            label, end = "ran", f" → {_OUTCOMES[one.outcome] if one.exit_code is None else f'exit {one.exit_code}'}"
        case Touch():
            label = "edited" if one.edited else "read"
        case Todo():
            label = f"todo, {one.status.replace('_', ' ')}"
        case Goal():
            label = f"goal, {_short(one.phase, 5)}" if one.phase else "goal"
    return f"{one.address} {label}{f' ({about})' * bool(about)}: {_short(one.text, tokens)}{end}"


def folded(turn: Turn) -> str:
    return f"{turn.address} a turn with {len(turn.calls)} tool calls: {_short(turn.lines[0].text, 15)}"


def receipt(turn: Turn) -> str:
    found = verdicts.receipt(turn)
    todos, goal = found["todos"], turn.goal
    facts: list[Any] = [
        f"{turn.address} turn {turn.number}, {found['verdict']}: {found['why']}",
        f"ending: {turn.ending.replace('_', ' ')}",
        todos and f"todos: {todos['completed']} of {sum(todos.values())} done",
        goal and f"goal, {_short(goal.phase, 5)}: {_short(goal.text, 20)}",
        *(f"check, {one['check']}: {_short(one['text'], 20)}" for one in found["checks"][-_CHECKS:]),
        turn.requests and f"asked: {_short(turn.requests[0].text, 20)}",
    ]
    return "; ".join(filter(None, facts))


def whole(outline: Outline, with_receipt: bool) -> list[str]:
    goal, request, reply = outline.goal, outline.last_request, outline.last_reply
    stopped = [line(one, 100) for one in (request, reply) if one] + list(
        map(receipt, outline.turns[-1:] * with_receipt)
    )
    sections = {
        "Goal": [line(goal, 200)] if goal else [],
        "Where it stopped": stopped,
        "Open todos": map(line, outline.open_todos),
        "Requirements": (line(one, 3000) for one in outline.requirements),
        "Decisions": (line(one, 100) for one in outline.decisions),
        "Latest commands": map(line, outline.commands[-_COMMANDS:]),
        "Files": map(line, sorted(outline.files, key=lambda touch: not touch.edited)),
    }
    return [text for title, some in sections.items() if (lines := list(some)) for text in (f"# {title}", *lines)]


def _short(text: str, tokens: int) -> str:
    return block.escape(clip(" ".join(text[: 8 * tokens].split()), tokens))
