"""Links from DSH's skill folder to other agents' skills, and the user's choices about them."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from kenning.errors import Conflict, NotFound
from kenning.hosts.borrow import ledger, skills
from kenning.hosts.borrow.skills import Skill
from kenning.hosts.dsh.install import Dsh


class State(StrEnum):
    LINKED = "linked"
    NEW = "not linked"
    OFF = "off"
    CLASH = "choose a source"
    SEEN = "already in DSH"
    TAKEN = "name taken"
    UNUSABLE = "unusable"
    GONE = "gone"


@dataclass
class Choice:
    name: str
    on: bool = True
    source: str = ""
    """Where the chosen skill was found."""
    target: str = ""
    """What Kenning's link reads, while there is one. A link that reads otherwise is the user's."""


@dataclass(frozen=True)
class Offer:
    name: str
    state: State
    candidates: list[Skill]
    chosen: Skill | None = None
    reason: str = ""

    def summary(self) -> dict[str, Any]:
        sources = [
            {
                "agents": list(dict.fromkeys(one.sources.values())),
                "path": str(one.path),
                "description": one.description,
                "chosen": one is self.chosen,
            }
            for one in self.candidates
        ]
        return {"name": self.name, "state": self.state, "reason": self.reason, "sources": sources}


class Links:
    """`choose` and `switch_off` change nothing on disk until `apply`."""

    def __init__(self, dsh: Dsh) -> None:
        self._dsh, self._folder, self._ledger = dsh, dsh.home / "skills", dsh.home / "kenning-links.json"
        self._choices = {one.name: one for one in ledger.load(self._ledger, Choice)}
        self._found = skills.elsewhere()

    def offers(self) -> list[Offer]:
        ours = {self._folder / name for name in self._choices if self._is_ours(name)}
        theirs = {place: skill for place, skill in skills.in_dsh(self._dsh).items() if place not in ours}
        names = {one.name for one in self._found if not one.problem} | {link.name for link in ours}
        unusable = [Offer(one.name, State.UNUSABLE, [one], reason=one.problem) for one in self._found if one.problem]
        return sorted([*(self._offer(name, theirs) for name in names), *unusable], key=lambda offer: offer.name)

    def choose(self, name: str, source: str = "") -> None:
        """Switch a skill on, and with `source`, an agent or a path, say whose."""
        if not (candidates := self._candidates(name)):
            problem = next((one.problem for one in self._found if one.name == name), "")
            raise NotFound(f"DSH would drop {name}. {problem}" if problem else _unknown(name))
        choice = self._choices.setdefault(name, Choice(name))
        if source:
            if len(matching := [one for one in candidates if one.is_from(source)]) != 1:
                paths = " or ".join(str(one.path) for one in candidates)
                raise NotFound(f"{source} has {len(matching) or 'no'} skills called {name}. Give --from {paths}.")
            choice.source = next(iter(matching[0].sources))
        choice.on = True

    def switch_off(self, name: str) -> None:
        if name not in self._choices and not self._candidates(name):
            raise NotFound(_unknown(name))
        self._choices.setdefault(name, Choice(name)).on = False

    def apply(self, names: Iterable[str] = ()) -> list[Offer]:
        """Make the links agree with the choices: those named, or all. Returns what then holds for them."""
        names = set(names)
        before = [one for one in self.offers() if not names or one.name in names]
        try:
            for offer in before:
                if offer.state not in (State.LINKED, State.UNUSABLE):
                    self._remove(offer.name)
                if offer.state == State.NEW and offer.chosen:
                    self._add(offer.chosen)
        finally:
            self._save()
        gone = [Offer(one.name, one.state, [], reason="Its link was removed.") for one in before if not one.candidates]
        return [one for one in self.offers() if not names or one.name in names] + gone

    def remove_all(self, forget: bool = False) -> list[str]:
        """Return the names of the links that were removed."""
        removed = [name for name in self._choices if self._remove(name)]
        if forget:
            self._choices.clear()
        self._save()
        return removed

    def _candidates(self, name: str) -> list[Skill]:
        return [one for one in self._found if one.name == name and not one.problem]

    def _offer(self, name: str, theirs: dict[Path, Skill]) -> Offer:
        candidates, choice, link = self._candidates(name), self._choices.get(name, Choice(name)), self._folder / name
        if not candidates:
            return Offer(name, State.GONE, [], reason=f"No skill of this name is at {choice.source} any more.")
        for place, skill in theirs.items():
            if skill.name == name:
                if same := next((one for one in candidates if one.path == skill.path), None):
                    return Offer(name, State.SEEN, candidates, same, f"DSH finds it at {place}.")
                return Offer(name, State.TAKEN, candidates, reason=f"DSH has another of this name, at {place}.")
        if os.path.lexists(link) and not self._is_ours(name):
            return Offer(name, State.TAKEN, candidates, reason=f"{link} is there, and is not Kenning's.")
        matching = [one for one in candidates if not choice.source or one.is_from(choice.source)]
        matching = matching or [one for one in candidates if str(one.path) == choice.target]
        chosen = matching[0] if len(matching) == 1 else None
        if not choice.on:
            return Offer(name, State.OFF, candidates, chosen)
        if not chosen:
            reason = f"It is no longer at {choice.source}." if choice.source else "Several skills have this name."
            return Offer(name, State.CLASH, candidates, reason=reason)
        is_linked = Path(os.path.realpath(link)) == chosen.path and self._is_ours(name)
        return Offer(name, State.LINKED if is_linked else State.NEW, candidates, chosen)

    def _is_ours(self, name: str) -> bool:
        with suppress(OSError, KeyError):
            return str((self._folder / name).readlink()) == self._choices[name].target
        return False

    def _add(self, skill: Skill) -> None:
        for agent, root in skills.known_folders().items():
            if os.path.realpath(root) == os.path.realpath(self._folder):
                raise Conflict(f"{self._folder} is also {agent}'s skill folder, which Kenning does not change.")
        self._folder.mkdir(parents=True, exist_ok=True)
        _link(link := self._folder / skill.name, skill.path)
        self._choices[skill.name] = Choice(skill.name, True, next(iter(skill.sources)), str(link.readlink()))

    def _remove(self, name: str) -> bool:
        if ours := self._is_ours(name):
            (self._folder / name).unlink()
        if name in self._choices:
            self._choices[name].target = ""
        return ours

    def _save(self) -> None:
        ledger.save(self._ledger, self._choices.values())


def _unknown(name: str) -> str:
    return f"No other agent has a skill called {name}. `kenning skills link --list` shows what they have."


def _link(link: Path, target: Path) -> None:
    try:
        link.symlink_to(target, target_is_directory=True)
    except OSError:
        if sys.platform == "win32":  # Symbolic links need Developer Mode there. Junctions need nothing.
            import _winapi

            _winapi.CreateJunction(str(target), str(link))
        else:
            raise
