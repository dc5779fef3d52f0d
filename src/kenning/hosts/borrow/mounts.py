"""The declared MCP servers that the user chose for DSH. Only where each is declared is kept, never what is."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from kenning.errors import Conflict, Invalid, NotFound
from kenning.folders import Folder
from kenning.home import Home
from kenning.hosts.borrow import ledger
from kenning.hosts.borrow.declarations import CLAUDE_CODE, CODEX, Declaration, Reader, settings_file
from kenning.hosts.borrow.launch import Launch


class State(StrEnum):
    MOUNTED = "mounted"
    NEW = "not mounted"
    CHANGED = "changed"
    DISABLED = "disabled"
    UNUSABLE = "unusable"
    GONE = "gone"


@dataclass(frozen=True)
class Mount:
    name: str
    host: str
    key: str
    scope: str
    file: str
    project: str
    settings: str
    """The host's user-level file. DSH may be started without the variable that says where it is."""
    fingerprint: str = field(compare=False)

    @classmethod
    def of(cls, one: Declaration, settings: Path) -> "Mount":
        return cls(one.name, one.host, one.key, one.scope, str(one.file), one.project, str(settings), one.fingerprint)


@dataclass(frozen=True)
class Offer:
    mount: Mount
    state: State
    reason: str = ""
    launch: Launch | None = None

    def summary(self) -> dict[str, Any]:
        """It holds no secret."""
        from kenning.hosts.borrow.outline import outline

        mount, launch = self.mount, self.launch
        return {
            **{name: getattr(mount, name) for name in ("name", "host", "scope", "file", "project")},
            "state": self.state,
            "reason": self.reason,
            "runs": outline(launch, Path(mount.project or mount.file)) if launch else "",
            "sets": list(launch.env) if launch else [],
            "reads": launch.variables() if launch else [],
        }


def ledger_file(home: Home) -> Path:
    """The plugin's `mounts.js` does nothing unless this exists."""
    return home.path / "mounts.json"


class Mounts:
    """As they are seen from one folder."""

    def __init__(self, home: Home, folder: Folder) -> None:
        self._home, self._folder, self._reader = home, Path(folder.path), Reader(folder)
        self._all = ledger.load(ledger_file(home), Mount)
        self._declared: dict[tuple[str, Path], dict[Mount, Declaration]] = {}

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(self._reader.problems))

    def offers(self) -> list[Offer]:
        """What each host would use here, and whatever else is mounted."""
        strongest: dict[tuple[str, str], Mount] = {}
        for host in (CLAUDE_CODE, CODEX):
            for mount in self._read(host, settings_file(host)):
                strongest.setdefault((host, mount.key), mount)
        offered = dict.fromkeys([*strongest.values(), *self._here()])
        return sorted(map(self._offer, offered), key=lambda offer: offer.mount.name)

    def candidates(self, name: str, host: str | None = None) -> list[Offer]:
        """One for each host that declares the name."""
        found: dict[tuple[str, str], Offer] = {}
        for offer in self.offers():
            mount = offer.mount
            if name in (mount.name, mount.key) and host in (None, mount.host) and offer.state != State.GONE:
                found.setdefault((mount.host, mount.key), offer)
        if not found:
            raise NotFound(
                f"No server called {name} is declared here. `kenning mcp import --list` shows those that are."
            )
        return list(found.values())

    def mount(self, offers: list[Offer]) -> None:
        """All or none. Each replaces a mount of the same name and reach."""
        for offer in offers:
            if not offer.launch or offer.state == State.DISABLED:
                raise Conflict(f"{offer.mount.name} cannot be mounted. {offer.reason}")
        for new in (offer.mount for offer in offers):
            self._all = [*(one for one in self._all if (one.name, one.project) != (new.name, new.project)), new]
        self._save()

    def unmount(self, names: list[str]) -> list[Mount]:
        """Those of this project and those of every project. With no name, all mounts everywhere."""
        named = [one for one in self._here() if one.name in names or one.key in names]
        if unknown := set(names) - {name for one in named for name in (one.name, one.key)}:
            raise NotFound(f"No server called {min(unknown)} is mounted here.")
        removed = named if names else self._all
        self._all = [one for one in self._all if one not in removed]
        self._save()
        return removed

    def names(self) -> set[str]:
        return {one.name for one in self._here()}

    def for_dsh(self) -> dict[str, list[Any]]:
        """What a conversation here starts, secrets and all, and what the user should hear."""
        servers, remarks = [], []
        for name, mount in {one.name: one for one in self._here()}.items():
            offer = self._offer(mount)
            try:
                if offer.launch and offer.state == State.MOUNTED:
                    servers.append(offer.launch.for_dsh(self._folder))
                    remarks += [
                        f"the MCP server {name} wants ${one}, which is not set." for one in offer.launch.unset()
                    ]
                elif offer.state != State.DISABLED:
                    raise Invalid(offer.reason)
            except Invalid as error:
                remarks.append(f"the MCP server {name} was not started. {error}")
        return {"servers": servers, "remarks": self.problems + remarks if remarks else []}

    def _here(self) -> list[Mount]:
        """This project's last, since they hide the others."""
        return [one for project in ("", str(self._reader.top)) for one in self._all if one.project == project]

    def _read(self, host: str, settings: Path) -> dict[Mount, Declaration]:
        if (host, settings) not in self._declared:
            found = self._declared[host, settings] = {}
            for one in self._reader.read(host, settings):
                found.setdefault(Mount.of(one, settings), one)
        return self._declared[host, settings]

    def _offer(self, mount: Mount) -> Offer:
        chosen = next((one for one in self._all if one == mount), None)
        if not (declaration := self._read(mount.host, Path(mount.settings)).get(mount)):
            return Offer(mount, State.GONE, f"{mount.file} does not declare it for this folder.")
        mount = Mount.of(declaration, Path(mount.settings))
        try:
            launch = Launch(declaration)
        except Invalid as error:
            return Offer(mount, State.UNUSABLE, str(error))
        state, reason = State.MOUNTED if chosen else State.NEW, ""
        if not declaration.enabled:
            state, reason = State.DISABLED, f"It is switched off in {mount.host}."
        elif chosen and chosen.fingerprint != mount.fingerprint:
            state = State.CHANGED
            reason = (
                f"It has changed since you chose it. Read {mount.file}, then run `kenning mcp import {mount.name}`."
            )
        return Offer(mount, state, reason, launch)

    def _save(self) -> None:
        self._home.create()
        ledger.save(ledger_file(self._home), self._all)
