"""The shape of the tree: which directories always exist, what may be written where, and whose it is."""

import re
from typing import Any

from kenning.errors import Invalid
from kenning.memory import addresses, projects
from kenning.memory.addresses import SCHEME
from kenning.memory.projects import Mode
from kenning.records import GENERAL, Kind
from kenning.store.space import Rows

OWN_SKILLS, SHARED_SKILLS = "~/skills", "agent/skills"
SHARES, SHARED_BY = "agent/shared", "shared by "
"""Where users' shared memories and documents are, by repository and author; and how the origin of each begins."""
FIXED: dict[str, tuple[str, ...]] = {
    "": addresses.ROOTS,
    "agent": ("skills",),
    SHARED_SKILLS: (),
    "resources": (),
    "system": (),
    "user": (),
    "~": addresses.HOME,
    **{f"~/{name}": () for name in addresses.HOME},
}
"""The directories that always exist, each with those of them that it holds."""

_WRITABLE = re.compile(
    r"(?:resources|agent/skills|~/memories|~/resources|~/skills)/.+"
    r"|~/peers/([\w.@-]+)(?:/(?:memories|resources)(?:/.+)?)?"
)
_STANDING = re.compile(r"~/(?:peers/[^/]+/)?memories/(?:profile\.md|(?:preferences|notes|decisions)/.+)")
_AREA = re.compile(r"(?:~/(?:peers/[^/]+/)?|agent/(?:shared/[^/]+/[^/]+/)?)?(memories|resources|skills)(?:/|$)")
_KINDS = {"memories": Kind.MEMORY, "resources": Kind.DOCUMENT, "skills": Kind.SKILL}


def holder(rows: Rows, path: str) -> Rows:
    """What is under `~` is the user's, and the rest the account's."""
    return rows if path.startswith("~") else rows.shared


def parts(rows: Rows, path: str) -> list[tuple[Rows, str]]:
    """The stored directories that a directory stands for. The root spans both spaces."""
    own = [(rows, "~")] if path in ("", "user") else []
    return ([] if path == "user" else [(holder(rows, path), path)]) + own


def kind(path: str) -> Kind:
    area = _AREA.match(path)
    return _KINDS[area[1]] if area else Kind.DOCUMENT


def is_standing(path: str) -> bool:
    """Whether it belongs in the profile."""
    return bool(_STANDING.fullmatch(path))


def is_writable(path: str) -> bool:
    return bool(_WRITABLE.fullmatch(path))


def title(path: str) -> str:
    """A file's name, from the top of its memories, resources or skills."""
    return _AREA.sub("", path, count=1)


def below(path: str) -> dict[str, Any]:
    """The filters that select everything under a directory."""
    return {"path__gt": f"{path}/", "path__lt": f"{path}0"} if path else {}


def scope(rows: Rows, path: str, is_file: bool = False) -> int:
    """Of something that is about to be written there."""
    place = _WRITABLE.fullmatch(path)
    if not place or (is_file and place[1] and path.count("/") < 4):
        raise Invalid(
            f"{SCHEME}{path} cannot be written. Files go under {SCHEME}resources, or under memories or resources "
            f"in {SCHEME}~ or {SCHEME}~/peers/NAME, or in a skill's folder."
        )
    if not place[1]:
        return GENERAL
    project = projects.ensure(rows, place[1])
    project.require(Mode.ON)
    return project.id
