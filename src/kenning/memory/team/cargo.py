"""A user's memory on its way from one store to another. Nothing in it is named by an id or a keyed hash of either."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import Field

from kenning.memory.choices import Kind
from kenning.memory.projects import Checkout, Mode
from kenning.memory.sessions import Namer
from kenning.memory.team.parcels import Parcel
from kenning.records import LAST_TIME, Distillation

Time = Annotated[int, Field(ge=0, le=LAST_TIME)]


@dataclass(frozen=True)
class Run(Parcel):
    """Messages of one session, project and commit. Each is keyed by its likeness."""

    state: Distillation | None = None
    titled_by: Namer = Namer.HOST
    kind: Literal["messages"] = "messages"


@dataclass(frozen=True)
class Quote:
    session: str
    time: Time
    text: str


@dataclass(frozen=True)
class Version:
    action: Literal["add", "merge", "edit", "replaced", "undo"]
    undone: bool
    time: Time
    created_at: Time
    text: str
    evidence: list[Quote]
    by_model: bool
    commit: Quote | None
    """Where the commit that wrote it begins."""


@dataclass(frozen=True)
class File:
    path: str
    place: Checkout | str | None
    is_dir: bool
    text: str
    """Of a directory, its description."""
    time: Time
    created_at: Time
    tags: list[str]
    origin: str | None
    digest: Annotated[str, Field(pattern="^(?:[0-9a-f]{2}){0,32}$")]
    original: Annotated[str, Field(pattern="^(?:[0-9a-f]{2})*$")] = ""
    """Its bytes, if they are not its text."""
    versions: list[Version] = field(default_factory=list)
    restates: bool = False
    pinned: bool = False
    outdated_at: Time | None = None
    successor: tuple[str, str] | None = None
    """The path and text of the memory that replaced it, which is sent before it."""
    outdates: list[Quote] = field(default_factory=list)
    kind: Literal["files"] = "files"

    def smaller(self) -> list["File"]:
        return [replace(self, original="")] if self.original and self.text else []


@dataclass(frozen=True)
class Note:
    """Of the journal. Summaries stay behind, since what they drew on may not arrive."""

    place: Checkout | str | None
    day: Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
    text: str
    since: Time
    until: Time
    created_at: Time
    updated_at: Time
    kind: Literal["notes"] = "notes"

    def smaller(self) -> list["Note"]:
        return []


@dataclass(frozen=True)
class Rule:
    only: bool
    names: list[str]


@dataclass(frozen=True)
class Switches:
    """A project's. They go last, since one that is read-only takes nothing more."""

    place: Checkout | str | None
    mode: Mode
    pauses: list[tuple[Time, Time | None]]
    choices: dict[Kind, Rule]
    kind: Literal["projects"] = "projects"

    def smaller(self) -> list["Switches"]:
        return []


Item = Run | File | Note | Switches
Items = list[Annotated[Item, Field(discriminator="kind")]]
