"""Which project a folder or a peer name belongs to, and whether it is switched on."""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import PurePath
from typing import Any

from kenning.errors import Denied, Invalid
from kenning.folders import Folder, normalise_origin
from kenning.memory import choices
from kenning.records import GENERAL, UNASSIGNED, now
from kenning.store.schema import checkouts, files, messages, passages, peers, projects, sessions
from kenning.store.space import Record, Rows

_UNRECORDED = -2  # The id of a project that nothing was stored in yet. No row has this scope.


class Mode(StrEnum):
    ON = "on"
    READ_ONLY = "read-only"
    OFF = "off"


@dataclass(frozen=True)
class Project:
    id: int
    name: str
    peer: str
    mode: str = Mode.ON
    pauses: list[list[int | None]] = field(default_factory=list)
    absorbs: tuple[int, ...] = ()
    """Projects that have turned out to be this one. The next write merges them."""
    shared: tuple[int, ...] = ()
    """The scope in the account's space of what was shared for the same repository."""

    @property
    def scopes(self) -> list[int]:
        return [GENERAL, self.id, *self.absorbs, *self.shared]

    def summary(self) -> dict[str, str]:
        return {"name": self.name, "mode": self.mode, "peer": self.peer}

    def was_paused(self, time: int) -> bool:
        return any((start or 0) <= time and (end is None or time < end) for start, end in self.pauses)

    def require(self, *modes: Mode) -> None:
        if self.mode not in modes:
            raise Denied(f"Memory is {self.mode} for the project {self.name}. `kenning project on` there changes that.")


NO_PROJECT = Project(UNASSIGNED, "no project", "_unassigned")
_COLUMNS = "id name peer mode pauses"


@dataclass(frozen=True)
class Checkout:
    root: str
    born: str = ""
    origin: str = ""

    @property
    def name(self) -> str:
        return PurePath(self.origin or self.root).name.removesuffix(".git") or self.root

    @property
    def peer(self) -> str:
        """The name that OpenViking's plugins derive, so that they meet the same project."""
        if self.origin:
            return re.sub(r"[^a-z0-9._@-]", "-", self.origin.lower())
        return re.sub(r"[^A-Za-z0-9]", "-", self.root)

    def continues(self, known: Record) -> bool:
        """Whether this is what was at its root before, and not another repository put in its place."""
        if self.born and known.born:  # A restored backup has new inodes and the old times.
            same_remote = bool(self.origin) and known.origin == self.origin
            return same_remote or str(known.born).partition(":")[0] == self.born.partition(":")[0]
        return bool(known.origin == self.origin or not (known.born or known.origin))


Place = Folder | Checkout | str | None
"""Where a caller works or a log was written: a folder, a checkout that may be gone, a peer name, or nowhere."""


def checkout_of(folder: Place) -> Checkout | None:
    if not isinstance(folder, Folder):
        return folder if isinstance(folder, Checkout) else None
    git_dir = PurePath(folder.git_dir)
    root = str(git_dir.parent if git_dir.name == ".git" else git_dir)
    # A home folder kept in git for its dotfiles would otherwise make one project of everything below it.
    if folder.git_dir and root != folder.home:
        return Checkout(root, folder.born, normalise_origin(folder.origin))
    return None if folder.path == folder.home else Checkout(folder.path)


def everything(rows: Rows) -> list[Project]:
    return [Project(*row) for row in rows.all(projects, _COLUMNS, "name id")]


def names(rows: Rows) -> dict[int, str]:
    """By their ids, the oldest first."""
    return dict(map(tuple, rows.all(projects, "id name", "id")))


def checkouts_of(rows: Rows, id: int) -> list[Checkout]:
    return [Checkout(*row) for row in rows.all(checkouts, "root born origin", "root", project_id=id)]


def of_scope(rows: Rows, scope: int) -> Project:
    return _get(rows, scope) if scope > 0 else NO_PROJECT


def all_scopes(rows: Rows) -> list[int]:
    return [GENERAL, UNASSIGNED, *(row.id for row in rows.visible(projects, "id", mode__ne=Mode.OFF.value))]


def find(rows: Rows, place: Place) -> Project:
    """Writes nothing. A place that is not known yet gets a project that holds nothing."""
    project, checkout = _find(rows, place), checkout_of(place)
    peer = checkout.peer if checkout and checkout.origin else place
    shared = rows.shared.column(peers, "project_id", peer=peer) if isinstance(peer, str) else []
    return replace(project, shared=tuple(shared)) if shared else project


def _find(rows: Rows, place: Place) -> Project:
    if isinstance(place, str) and place != NO_PROJECT.peer:
        alias = rows.first(peers, "project_id", peer=place)
        return _get(rows, alias.project_id) if alias else Project(_UNRECORDED, place, place)
    if not (checkout := checkout_of(place)):
        return NO_PROJECT
    ids = _claimants(rows, checkout, rows.first(checkouts, root=checkout.root))
    if not ids:
        return Project(_UNRECORDED, checkout.name, checkout.peer)
    first, *others = (_get(rows, id) for id in ids)
    return replace(first, mode=_strictest([first, *others]), absorbs=tuple(ids[1:]))


def ensure(rows: Rows, place: Place) -> Project:
    """Like `find`, but records the project and what was learnt of it."""
    if not (checkout := checkout_of(place)):
        project = _find(rows, place)
        return _create(rows, project.name, project.peer) if project.id == _UNRECORDED else project
    known = rows.first(checkouts, root=checkout.root)
    if known and (known.born, known.origin) == (checkout.born, checkout.origin):
        return _get(rows, known.project_id)
    first, *others = _claimants(rows, checkout, known) or [_create(rows, checkout.name, checkout.peer).id]
    for other in others:
        _merge(rows, other, first)
    if known and not checkout.continues(known):  # What was here may turn up under another name.
        displaced = f"{known.root} ({known.born})"
        rows.delete(checkouts, root=displaced)
        rows.update(checkouts, {"root": displaced}, root=known.root)
    rows.delete(checkouts, root=checkout.root)
    if checkout.born:
        rows.delete(checkouts, born=checkout.born)
    rows.put(checkouts, [vars(checkout) | {"project_id": first}])
    if not rows.first(peers, peer=checkout.peer):
        rows.put(peers, [{"peer": checkout.peer, "project_id": first}])
    return _get(rows, first)


def switch(rows: Rows, place: Place, mode: Mode) -> Project:
    project = ensure(rows, place)
    if project is NO_PROJECT:
        raise Invalid(
            "The home folder is not a project. Run this in a project, or set capture = false in the settings."
        )
    pauses = project.pauses
    if mode == Mode.ON:
        pauses = [[start, end or now()] for start, end in pauses]
    elif project.mode == Mode.ON:
        pauses = [*pauses, [now(), None]]
    rows.update(projects, {"mode": mode.value, "pauses": pauses}, id=project.id)
    return _get(rows, project.id)


def rescope(rows: Rows, old: int, new: int, **filters: Any) -> None:
    """Move messages and passages to another scope."""
    rows.changed.update(rows.column(passages, "id", scope=old, **filters))
    for table in (messages, passages):
        rows.update(table, {"scope": new}, scope=old, **filters)


def _claimants(rows: Rows, checkout: Checkout, known: Record | None) -> list[int]:
    """The projects that a checkout belongs to. If there are several, they turn out to be one: the oldest."""
    if known and (known.born, known.origin) == (checkout.born, checkout.origin):
        return [known.project_id]
    ids = set(rows.column(checkouts, "project_id", origin=checkout.origin)) if checkout.origin else set()
    if not (known and checkout.continues(known)):
        known = rows.first(checkouts, born=checkout.born) if checkout.born else None  # It may have been moved.
    if known:
        # A checkout pointed at another remote joins that remote's project, or keeps its own if none shares it.
        shared = rows.count(checkouts, project_id=known.project_id, root__ne=known.root, born__ne="") > 0
        if not known.origin or not (ids or (shared and checkout.origin)):
            ids.add(known.project_id)
    # Peer names are lossy, so one is trusted only for a project that no folder has claimed.
    alias = rows.first(peers, "project_id", peer=checkout.peer)
    if alias and not rows.first(checkouts, project_id=alias.project_id):
        ids.add(alias.project_id)
    return sorted(ids)


def _get(rows: Rows, id: int) -> Project:
    return Project(*rows.all(projects, _COLUMNS, id=id)[0])


def _create(rows: Rows, name: str, peer: str) -> Project:
    id = rows.add(projects, name=name, peer=peer, mode=Mode.ON.value, pauses=[], choices={})
    while rows.first(peers, peer=peer):
        peer = f"{peer}-{id}"
        rows.update(projects, {"peer": peer}, id=id)
    rows.put(peers, [{"peer": peer, "project_id": id}])
    return _get(rows, id)


def _strictest(some: list[Project]) -> str:
    return max((Mode(project.mode) for project in some), key=list(Mode).index).value


def _merge(rows: Rows, old: int, new: int) -> None:
    both = [_get(rows, old), _get(rows, new)]
    rows.update(projects, {"mode": _strictest(both), "pauses": both[0].pauses + both[1].pauses}, id=new)
    rows.update(projects, {"choices": choices.of(rows, [old, new])}, id=new)
    rescope(rows, old, new)
    for table in (sessions, files):
        rows.update(table, {"scope": new}, scope=old)
    for table in (peers, checkouts):
        rows.update(table, {"project_id": new}, project_id=old)
    rows.delete(projects, id=old)
