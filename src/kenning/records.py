"""What a conversation is made of, whichever host or route it came from. Times are milliseconds since 1970."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import IntEnum, StrEnum
from typing import Any

# A scope is one of these, or a project's id.
GENERAL = -1
UNASSIGNED = 0

UNDATED = 0
"""The time of a message whose log does not say when it was said."""
LAST_TIME = 221_845_392_000_000  # The year 9000, which leaves room for any time zone.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Distillation(StrEnum):
    """What has become of a commit. The words are stored."""

    HELD = "held"
    """Imported history, until the user asks."""
    WAITING = "waiting"
    RUNNING = "running"
    KEPT = "kept"
    NOTHING = "nothing"
    FAILED = "failed"
    UNDONE = "undone"


DISTILLED = (Distillation.KEPT, Distillation.NOTHING, Distillation.UNDONE)
"""The model has answered, so there is a record of what changed."""


class Kind(IntEnum):
    """Where a passage's text came from. The numbers are stored."""

    USER = 0
    ASSISTANT = 1
    TOOL = 2
    MEMORY = 3
    DOCUMENT = 4
    SKILL = 5


class Ending(StrEnum):
    """How a turn ended. The words are stored."""

    COMPLETED = "completed"
    STOPPED = "stopped"
    CUT_OFF = "cut_off"
    FAILED = "failed"
    CRASHED = "crashed"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"
    """The host did not say, or the turn is still running."""


START, STEP = "start", "step"
GOAL = "goal"
"""A change to the goal that a host holds is stored as a call of this tool, with a `description` and a `phase`."""
HANDOFF = "handoff"
"""The role of a message that stands for a handoff card. Its text names the card's session, and is nobody's speech."""


@dataclass(frozen=True)
class Mark:
    """The `START` of a turn, a `STEP` of the model in it, or its `Ending`. It holds nothing that was said."""

    kind: str
    key: str
    time: int
    tokens_in: int = 0
    """Those read from the provider's cache too."""
    tokens_out: int = 0


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    input: Any
    output: str
    status: str


@dataclass(frozen=True)
class Message:
    role: str
    text: str = ""
    time: int | None = None
    key: str | None = None
    """The host's own name for it. Two messages with one key are the same message."""
    tools: list[ToolCall] = field(default_factory=list)
    attachments: list[Any] = field(default_factory=list)
    imported: bool = False


@dataclass(frozen=True)
class Conversation:
    """Some of a host's session."""

    name: str
    parent: str | None
    messages: list[Message]
    cwd: str | None = None
    """The folder that the session began in, as the host recorded it. It may be gone, or on another machine."""
    origin: str | None = None
    """The repository's remote, without credentials."""
    title: str | None = None
    """None where this part of the session does not name it, which takes no earlier title away."""
    time: int | None = None
    """Roughly when the session was last written. It orders messages that have no time, and is not their date."""
    model: str | None = None
    """The one that last answered, as the host names it."""
    retracted: list[str] = field(default_factory=list)
    """The keys of messages in earlier parts that turned out not to be speech."""
    marks: list[Mark] = field(default_factory=list)
    named_by_user: bool = False


def now() -> int:
    return time.time_ns() // 1_000_000


def moment(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def milliseconds(when: datetime) -> int:
    """A time with no zone is taken as UTC."""
    return (when.replace(tzinfo=when.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
