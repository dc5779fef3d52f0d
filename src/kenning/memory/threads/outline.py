"""A session's outline: what was asked, decided and done, and where it stopped."""

from dataclasses import dataclass

from kenning.memory.passages import Scopes
from kenning.memory.threads import record, titles, wording
from kenning.memory.threads.commands import edits
from kenning.memory.threads.lines import Command, Goal, Line, Todo, Touch, Turn
from kenning.records import LAST_TIME, Ending
from kenning.store.space import Record, Rows


@dataclass(frozen=True)
class Outline:
    """Lists are oldest first. Each part is worked out when it is asked for."""

    turns: list[Turn]
    title: str = ""
    kind: str = ""

    @property
    def requests(self) -> list[Line]:
        return [request for turn in self.turns for request in turn.requests]

    @property
    def goal(self) -> Goal | None:
        """The one that the host holds, or else the first request."""
        if self.turns and self.turns[-1].goal:
            return self.turns[-1].goal
        first = next((one for one in self.requests if not wording.is_idle(one.text)), None)
        return Goal(**vars(first), phase="") if first else None

    @property
    def requirements(self) -> list[Line]:
        return wording.requirements(self.requests)

    @property
    def decisions(self) -> list[Line]:
        return wording.decisions(line for turn in self.turns for line in (*turn.requests, *turn.replies))

    @property
    def files(self) -> list[Touch]:
        """Each file once: its last edit, or if it has none its last reading."""
        latest: dict[str, Touch] = {}
        for touch in (touch for turn in self.turns for touch in turn.touches):
            if touch.edited or not latest.get(touch.text, touch).edited:
                latest.pop(touch.text, None)
                latest[touch.text] = touch
        return list(latest.values())

    @property
    def edited_at(self) -> int:
        """When a file last changed, by a tool or in the shell. A check that passed before then shows nothing."""
        lasts = (next(filter(edits, reversed(turn.calls)), None) for turn in self.turns)
        return max((call.time for call in lasts if call), default=0)

    @property
    def commands(self) -> list[Command]:
        return [command for turn in self.turns for command in turn.commands]

    @property
    def todos(self) -> list[Todo]:
        return next((turn.todos for turn in reversed(self.turns) if turn.todos is not None), [])

    @property
    def open_todos(self) -> list[Todo]:
        return [todo for todo in self.todos if todo.status != "completed"]

    @property
    def last_request(self) -> Line | None:
        """The last that says more than to go on."""
        return next((one for one in reversed(self.requests) if not wording.is_idle(one.text)), None)

    @property
    def last_reply(self) -> Line | None:
        return next((turn.replies[-1] for turn in reversed(self.turns) if turn.replies), None)

    @property
    def ending(self) -> Ending:
        return self.turns[-1].ending if self.turns else Ending.UNKNOWN


def build(rows: Rows, session: Record, scopes: Scopes = None, since: int = 0, until: int = LAST_TIME) -> Outline:
    return Outline(record.turns(rows, session.id, scopes, since, until), *titles.of(rows, session, scopes))
