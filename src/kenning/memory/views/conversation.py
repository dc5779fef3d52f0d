"""A session to read: its messages a page at a time, each with what its step was given; and the family that it is in."""

import json
from bisect import bisect_right
from collections import defaultdict
from typing import Any

from kenning.memory import earlier, given, sessions
from kenning.memory.passages import Scopes, within
from kenning.records import STEP, UNDATED, Kind, ToolCall
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text import markup

PAGE = 40
_SHOWN, _LONGEST_RENDERED = 2500, 100_000
_NEAR_MS = 600_000
_MOST_RELATIVES = 300


def page(rows: Rows, session: Record, scopes: Scopes, offset: int, message: int | None) -> dict[str, Any]:
    """With `message`, the page that holds it. An offset past the end gives the last page."""
    order = rows.all(schema.messages, "id time", "time id", session_id=session.id, **within(scopes))
    offset = next((at for at, row in enumerate(order) if row.id == message), min(offset, max(len(order) - 1, 0)))
    offset -= offset % PAGE
    found = rows.all(schema.messages, "", "time id", id=[row.id for row in order[offset : offset + PAGE]])
    steps = _steps(rows, session, found, order[offset + PAGE].time if order[offset + PAGE :] else None)
    said = [one(row) | {"given": [given.described(rows, step) for step in steps[row.id]]} for row in found]
    return {"messages": said, "offset": offset, "total": len(order), "page": PAGE}


def one(message: Record, whole: bool = False) -> dict[str, Any]:
    """Unless it is asked for whole, a long text is cut, and a tool call is one line."""
    text = message.text if whole else message.text[:_SHOWN]
    calls = [ToolCall(**call) for call in message.tools]
    is_markdown = message.role == "assistant" and len(text) <= _LONGEST_RENDERED
    return {
        "id": message.id,
        "role": message.role,
        "time": None if message.time == UNDATED else message.time,
        "commit": message.commit_id,
        **({"html": markup.html(text)} if is_markdown else {"text": text}),
        "cut": len(text) < len(message.text),
        "tools": [
            {"line": sessions.describe(call), "failed": call.status == "error"}
            | ({"input": json.dumps(call.input, ensure_ascii=False, indent=2), "output": call.output} if whole else {})
            for call in calls
        ],
    }


def _steps(rows: Rows, session: Record, found: list[Record], until: int | None) -> dict[int, list[Record]]:
    """A step goes with its prompt. One that had none goes with the message before it."""
    placed: dict[int, list[Record]] = defaultdict(list)
    if not found:
        return placed
    is_first = not rows.first(schema.passages, "id", session_id=session.id, time__lt=found[0].time)
    prompts = {given.asked(rows.space, row.text) for row in found if row.role == "user"}
    times = [row.time for row in found]
    period = {"time__ge": times[0] - _NEAR_MS, "time__le": times[-1] + _NEAR_MS}
    for step in reversed(given.steps(rows, session.name, **period)):
        if step.prompt is None and step.time < (until or step.time + 1):
            if (at := bisect_right(times, step.time)) or is_first:
                placed[found[max(at - 1, 0)].id].append(step)
        elif step.prompt in prompts and (message := prompt_of(rows, session, step)):
            placed[message.id].append(step)
    return placed


def prompt_of(rows: Rows, session: Record, step: Record) -> Record | None:
    """None if it is not stored, or no longer."""
    period = {"time__ge": step.time - _NEAR_MS, "time__le": step.time + _NEAR_MS}
    opening = {"session_id": session.id, "kind": Kind.USER, "part": 0}
    near = rows.all(schema.passages, "message_id time text", **opening, **period) if step.prompt else []
    for row in sorted(near, key=lambda row: abs(row.time - step.time)):
        if given.asked(rows.space, row.text) == step.prompt:
            return rows.first(schema.messages, "id text", id=row.message_id)
    return None


def family(rows: Rows, session: Record, scopes: Scopes, titled: bool) -> list[dict[str, Any]]:
    """From its first ancestor down, parents before their children."""
    every = {row.name: row for row in rows.all(schema.sessions, "id name parent", "id", **within(scopes))}
    children = defaultdict(list)
    for row in every.values():
        children[row.parent].append(row.name)
    line = [session.name]
    while (parent := every[line[-1]].parent) in every and parent not in line:
        line.append(parent)
    names = dict.fromkeys(reversed(line))
    for name in (queue := list(names)):
        new = [child for child in children[name] if child not in names][: max(_MOST_RELATIVES - len(names), 0)]
        names |= dict.fromkeys(new)
        queue += new
    return [_measured(rows, sessions.get(rows, name), titled) for name in names]


def _measured(rows: Rows, session: Record, titled: bool) -> dict[str, Any]:
    """Steps and tokens are the host's own count if it keeps one, and else those of the stored messages."""
    said = rows.all(schema.messages, "role time tokens", session_id=session.id)
    steps = rows.all(schema.marks, "tokens_in tokens_out", session_id=session.id, kind=STEP)
    times, turns = [row.time for row in said if row.time != UNDATED], sum(row.role == "user" for row in said)
    return earlier.summary(rows, session, titled) | {
        "relation": ("fork" if turns else "subagent") if session.parent else None,  # A subagent's brief is not stored.
        "turns": turns,
        "steps": len(steps) or sum(row.role == "assistant" for row in said),
        "tokens": sum(map(sum, steps)) or sum(row.tokens for row in said),
        "duration": max(times, default=0) - min(times, default=0),
    }
