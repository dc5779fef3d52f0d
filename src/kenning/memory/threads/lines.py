"""What an outline is made of. Texts are whole and unescaped."""

from dataclasses import dataclass, field
from enum import StrEnum

from kenning.records import Ending


class Evidence(StrEnum):
    USER = "user"
    """The user's own words."""
    RECORDED = "recorded"
    """The host logged the call and its outcome."""
    CLAIMED = "claimed"
    """The model said so."""


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Line:
    text: str
    address: str
    time: int
    evidence: Evidence


@dataclass(frozen=True)
class Command(Line):
    exit_code: int | None
    """Only where the host recorded it."""
    outcome: Verdict
    """Inconclusive for one that never ran, was killed, or went on in the background."""
    check: Verdict | None
    """For a test, build or lint: what it shows. A pipe can hide its failure from `outcome`."""


@dataclass(frozen=True)
class Touch(Line):
    """The text is the file's path."""

    edited: bool


@dataclass(frozen=True)
class Todo(Line):
    status: str
    """pending, in_progress or completed."""


@dataclass(frozen=True)
class Goal(Line):
    phase: str
    """The host's word. Empty for a goal that is only the user's first request."""


@dataclass
class Turn:
    number: int
    began: int
    ended: int
    address: str = ""
    lines: list[Line] = field(default_factory=list)
    """The next three together, in order."""
    requests: list[Line] = field(default_factory=list)
    replies: list[Line] = field(default_factory=list)
    calls: list[Line] = field(default_factory=list)
    """Every tool call, in order."""
    todos: list[Todo] | None = None
    """As the turn left them, if it wrote any."""
    goal: Goal | None = None
    """The one that the host held when the turn ended."""
    ending: Ending = Ending.UNKNOWN
    marked: bool = False
    """Whether its host marked its start, and so would have marked its end."""
    steps: int = 0
    tokens_in: int = 0
    tokens_out: int = 0

    @property
    def finished(self) -> bool:
        """Where a host marks no turns, one that ends with a reply is taken as finished."""
        if self.ending == Ending.UNKNOWN:
            return not self.marked and self.lines[-1:] == self.replies[-1:]
        return self.ending == Ending.COMPLETED

    @property
    def commands(self) -> list[Command]:
        return [call for call in self.calls if isinstance(call, Command)]

    @property
    def touches(self) -> list[Touch]:
        return [call for call in self.calls if isinstance(call, Touch)]
