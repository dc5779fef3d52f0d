"""Read a stored session as turns. Passages say most of it; a tool's arguments and output are read only where needed."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from kenning.hosts.reading.values import obj, objects, string
from kenning.memory import addresses, earlier
from kenning.memory.passages import Scopes, within
from kenning.memory.threads import commands
from kenning.memory.threads.lines import Evidence, Goal, Line, Todo, Touch, Turn
from kenning.records import GOAL, LAST_TIME, START, STEP, Ending, Kind, ToolCall
from kenning.store import schema
from kenning.store.space import Record, Rows

_TOOLS = {
    "shell": r"bash|pwsh|(?:local_|power)?shell(?:_command)?|(?:exec(?:ute)?|run)_(?:terminal_)?(?:command|cmd)\w*",
    "plan": "todo_?write|update_plan",
    "task": "task(?:create|update)",
    "goal": GOAL,
    "editor": "str_replace_(?:editor|based_edit_tool)",
    "edit": r"(?:multi|notebook)?edit\w*|write(?:_?file|_to_file)?|(?:apply_?)?patch"
    r"|(?:search|str)_?replace|delete_?file",
    "read": r"read(?:_?file\w*|_image)?|view(?:_file)?",
}
_TOOL = re.compile(f"(?:{'|'.join(f'(?P<{use}>{names})' for use, names in _TOOLS.items())}) ", re.IGNORECASE)
_BY_PASSAGE = ("edit", "read", None)
_STATUSES = {"completed": "completed", "done": "completed", "in_progress": "in_progress"}
_DROPPED = ("cancelled", "deleted")
_TASK_NUMBER = re.compile(r"#(\d+)")


def turns(rows: Rows, session_id: int, scopes: Scopes = None, since: int = 0, until: int = LAST_TIME) -> list[Turn]:
    """Of what was said from `since` to `until`, both included."""
    period: dict[str, Any] = {"session_id": session_id, "time__ge": since, "time__le": until}
    passages = rows.all(schema.passages, "id message_id kind time text", "time id", **period, **within(scopes))
    uses = {row.id: found.lastgroup for row in passages if row.kind == Kind.TOOL and (found := _TOOL.match(row.text))}
    detailed = {row.message_id for row in passages if uses.get(row.id) not in _BY_PASSAGE}
    details = dict(map(tuple, rows.all(schema.messages, "id tools", id=list(detailed))))
    marks = deque(rows.all(schema.marks, "time kind tokens_in tokens_out", "time id", **period))
    reading = _Reading(earlier.host_of("".join(rows.column(schema.sessions, "name", id=session_id))), uses)
    for (message_id, kind), some in groupby(passages, attrgetter("message_id", "kind")):
        pieces = list(some)
        while marks and reading.comes_first(marks, pieces[0]):
            reading.mark(marks.popleft())
        reading.message(kind, pieces, details.get(message_id, []))
    for mark in marks:
        reading.mark(mark)
    return reading.turns


class _Reading:
    """Where a host marks its turns, what the user says in the middle of one is part of it. Elsewhere it begins one."""

    def __init__(self, host: str | None, uses: dict[int, str | None]) -> None:
        self.turns: list[Turn] = []
        self._host, self._uses = host, uses
        self._turn: Turn | None = None
        """The open one. It joins the others with its first message."""
        self._first = 0
        self._todos: dict[str, Todo] = {}
        self._goal: Goal | None = None

    def comes_first(self, marks: deque[Record], passage: Record) -> bool:
        """In one millisecond a turn can end with a reply, and the next begin with a request."""
        mark, turn = marks[0], self._turn
        if mark.time != passage.time:
            return bool(mark.time < passage.time)
        if mark.kind in (START, STEP) or not turn:
            return True
        begins_another = not turn.marked or (len(marks) > 1 and marks[1].time == mark.time)
        return passage.kind == Kind.USER and bool(turn.lines) and begins_another

    def mark(self, mark: Record) -> None:
        turn = self._turn
        if mark.kind == START:
            if turn and turn.marked:
                turn.ending = Ending.CRASHED
            if not turn or turn.marked or turn.replies or turn.calls:
                turn = self._open(mark.time)
            turn.marked = True
        elif mark.kind == STEP:
            if turn := turn or (self.turns[-1] if self.turns else None):
                turn.steps += 1
                turn.tokens_in += mark.tokens_in
                turn.tokens_out += mark.tokens_out
        elif turn:
            turn.ending, turn.ended, self._turn = Ending(mark.kind), mark.time, None

    def message(self, kind: int, pieces: list[Record], details: list[dict[str, Any]]) -> None:
        first, last, turn = pieces[0], pieces[-1], self._turn
        if self._uses.get(first.id) == "goal" and details:
            return self._set_goal(ToolCall(**details[0]), first)
        if turn is None or (kind == Kind.USER and not turn.marked and (turn.replies or turn.calls)):
            turn = self._open(first.time)
        if not turn.address:
            self.turns.append(turn)
            self._first = first.id
        turn.address, turn.ended, turn.goal = addresses.short(self._first, last.id), last.time, self._goal
        if kind == Kind.TOOL:
            said, lines = turn.calls, list(self._calls(turn, pieces, details))
        else:
            said, evidence = (turn.requests, Evidence.USER) if kind == Kind.USER else (turn.replies, Evidence.CLAIMED)
            text = "".join(piece.text for piece in pieces)
            lines = [Line(text, addresses.short(first.id, last.id), first.time, evidence)]
        said += lines
        turn.lines += lines
        return None

    def _open(self, time: int) -> Turn:
        self._turn = Turn(len(self.turns) + 1, time, time)
        return self._turn

    def _set_goal(self, call: ToolCall, passage: Record) -> None:
        text, phase = (string(obj(call.input).get(name)) for name in ("description", "phase"))
        self._goal = Goal(text, addresses.short(passage.id), passage.time, Evidence.RECORDED, phase) if text else None
        if self._turn:
            self._turn.goal = self._goal

    def _calls(self, turn: Turn, pieces: list[Record], details: list[dict[str, Any]]) -> Iterator[Line]:
        for at, piece in enumerate(pieces):
            use, address = self._uses.get(piece.id), addresses.short(piece.id)
            call = ToolCall(**details[at]) if at < len(details) else None
            if call and use == "shell":
                yield commands.read(call, self._host, address, piece.time)
                continue
            path, edited = "", use == "edit"
            if use in ("edit", "read") and " → failed: " not in piece.text:
                path = piece.text.rpartition(" → ")[0].partition(" ")[2]
            elif call and use == "editor" and call.status != "error":
                path, edited = string(obj(call.input).get("path")), obj(call.input).get("command") != "view"
            elif call and use in ("plan", "task") and call.status != "error":
                turn.todos = self._plan(use, call, address, piece.time)
            where = (address, piece.time, Evidence.RECORDED)
            yield Touch(path, *where, edited) if path else Line(piece.text, *where)

    def _plan(self, use: str, call: ToolCall, address: str, time: int) -> list[Todo]:
        """Most hosts write the whole list each time. Claude Code's tasks and Cursor's merges change it by id."""
        given = obj(call.input)
        items = objects(given.get("todos") or given.get("plan"))
        if use == "task":
            number = _TASK_NUMBER.search(call.output)
            items = [given | {"id": given.get("taskId") or (number and number[1]) or address}]
        elif not given.get("merge"):
            self._todos = {}
        for at, item in enumerate(items):
            old = self._todos.get(id := str(item.get("id") or f"at {at}"))
            text = string(item.get("content") or item.get("step") or item.get("subject"))
            status = string(item.get("status")) or (old.status if old else "")
            if status in _DROPPED:
                self._todos.pop(id, None)
            elif text:
                self._todos[id] = Todo(text, address, time, Evidence.CLAIMED, _STATUSES.get(status, "pending"))
            elif old:
                self._todos[id] = Todo(old.text, old.address, time, old.evidence, _STATUSES.get(status, "pending"))
        return list(self._todos.values())
