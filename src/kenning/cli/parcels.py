"""Sending and taking handoff cards as files."""

import os
import platform
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from kenning import client, folders
from kenning.cli.terminal import counted, day, say, show, when
from kenning.errors import Conflict, Denied, Invalid
from kenning.git import Repository
from kenning.home import Home, expanded
from kenning.memory.handoff import inbox, patch
from kenning.memory.handoff.card import SWITCHED_OFF, Item, Section, make
from kenning.memory.handoff.inbox import Parcel
from kenning.records import now
from kenning.settings import load


def send(card: dict[str, Any], output: Path | None, with_patch: bool, include: tuple[str, ...], as_json: bool) -> None:
    target, folder = output or _inbox(), folders.inspect(Path.cwd())
    if with_patch and not card["is_here"]:
        raise Invalid("That session is another project's. Run this in its checkout, or add --no-patch.")
    repository, changes = _checkout() if card["is_here"] else None, patch.Changes()
    if repository and with_patch:
        included = frozenset(Path(os.path.relpath(name, repository.top)).as_posix() for name in include)
        changes = patch.take(repository, included, target.resolve())
    parcel = Parcel(
        **{name: card[name] for name in ("title", "label", "lines", "left_out")},
        **{"machine": platform.node(), "time": now(), "branch": changes.branch, "commit": changes.commit},
        origin=folders.normalise_origin(folder.origin) if repository else "",
        files=[_printable(name) for name in changes.files],
        withheld={_printable(name): why for name, why in changes.left_out.items()},
    ).model_copy(update={"patch": changes.patch})
    path = inbox.write(parcel, target)
    said = [f"Wrote {path}, with {_patch_of(parcel)}.", *_withheld(parcel)]
    if patch.SECRET in parcel.withheld.values():
        said.append("If a file holds no secret, send again with --include PATH.")
    if changes.commit and not changes.pushed:
        said.append(f"Commit {changes.commit[:12]} is on no remote, and the card holds no commits. Push or copy it.")
    show(_summary(inbox.read(path)) | {"path": str(path), "withheld": parcel.withheld}, as_json, "\n".join(said))


def list_waiting(as_json: bool) -> None:
    if not _place():
        return show({"cards": [], "problems": []}, as_json, _how_to_name_it())
    cards, problems = inbox.waiting(place := _inbox())
    repository = _checkout()
    listed = [_summary(one) | {"fits_here": _belongs(one, repository)} for one in cards]
    lines = [f"{one.id}  {when(one.time)}  {one.machine}  {one.title}  ({_patch_of(one)})" for one in cards]
    text = "\n".join([*(" ".join(line.splitlines()) for line in lines), *problems])
    return show({"cards": listed, "problems": problems}, as_json, text or f"No card is waiting in {place}.")


def look(card: str, as_patch: bool) -> None:
    parcel = _open(card)
    if as_patch and not sys.stdout.isatty():
        sys.stdout.buffer.write(parcel.patch)
    elif as_patch:
        say(parcel.patch.decode(errors="replace"))
    else:
        say(make(f"card-{parcel.id}", _about(parcel), _lines(parcel, False), parcel.left_out).text)


def take(card: str, apply: bool, force: bool, as_json: bool) -> None:
    """What can be refused is tried first, so that a refusal changes nothing."""
    parcel, place, server = _open(card), _place(), client.connect(Home())
    if place and (place / inbox.TAKEN / f"{parcel.id}{inbox.SUFFIX}").exists():
        raise Conflict(f"This card was taken before: it is in {place / inbox.TAKEN}. Nothing was changed.")
    _require_belonging(parcel, force)
    applying = apply and bool(parcel.patch)
    given: dict[str, Any] = {
        "id": parcel.id,
        "title": parcel.title,
        "about": _about(parcel),
        "left_out": parcel.left_out,
    }
    given |= {"folder": vars(folders.inspect(Path.cwd())), "lines": [vars(one) for one in _lines(parcel, applying)]}
    server.call("handoff/receive", **given, dry_run=True)
    applied = _apply(parcel) if applying else []
    taken = server.call("handoff/receive", **given)
    if place:
        inbox.put_away(place, parcel.id)
    show(taken | {"applied": applied}, as_json, taken["text"])


def apply_patch(card: str, force: bool, as_json: bool) -> None:
    if not (parcel := _open(card)).patch:
        raise Invalid("This card has no patch. Nothing was changed.")
    _require_belonging(parcel, force)
    files = _apply(parcel)
    said = [f"Changed {counted(len(files), 'file')}:", *(f"  {name}" for name in files), *_withheld(parcel)]
    show({"applied": files, "withheld": parcel.withheld}, as_json, "\n".join(said))


def _apply(parcel: Parcel) -> list[str]:
    if not (repository := _checkout()):
        raise Invalid("A patch is applied in a git checkout, and this folder is in none. Nothing was changed.")
    return list(map(_printable, patch.apply(repository, parcel.patch, parcel.commit)))


def _checkout() -> Repository | None:
    """A home folder that is kept in git for its dotfiles is no project's checkout."""
    found = Repository.around(Path.cwd().resolve())
    return found if found and found.top != Path.home().resolve() else None


def _belongs(parcel: Parcel, repository: Repository | None) -> bool:
    """A fork has another remote and the same commits; a clone that is behind has the same remote."""
    if not (repository and (parcel.origin or parcel.commit)):
        return not (parcel.origin or parcel.commit)
    origin = folders.normalise_origin(repository.optional("config", "--get", "remote.origin.url"))
    return bool(origin and origin == parcel.origin) or patch.has_commit(repository, parcel.commit)


def _require_belonging(parcel: Parcel, force: bool) -> None:
    if not (force or _belongs(parcel, _checkout())):
        source = parcel.origin or f"a repository with the commit {parcel.commit[:12]}"
        raise Conflict(
            f"This card is from {source!r}. Run this in a checkout of it, or add --force. Nothing was changed."
        )


def _lines(parcel: Parcel, is_applied: bool) -> list[Item]:
    """The card's own, and what came with it."""
    state = "It was applied." if is_applied else f"If the user asks, `kenning inbox apply {parcel.id}` applies it."
    said = [f"It came with {_patch_of(parcel)}. {state}"] if parcel.patch else []
    said += [f"It was on the branch {parcel.branch or '(none)'}, at {parcel.commit[:12]}."] if parcel.commit else []
    said += [f"Changes that stayed behind: {', '.join(parcel.withheld)}"] if parcel.withheld else []
    own = [replace(one, uri="") for one in parcel.lines]
    return [*own, *(Item(Section.CHECKOUT, "recorded", one) for one in said)]


def _about(parcel: Parcel) -> str:
    source = f"{parcel.label[:40]} on {parcel.machine[:60]}, {day(parcel.time)}"
    return f"a card file, whose marks are its sender's and cannot be checked here ({source})"


def _summary(parcel: Parcel) -> dict[str, Any]:
    named = ("id", "title", "label", "machine", "time", "origin", "branch", "commit")
    return {name: getattr(parcel, name) for name in named} | {"files": len(parcel.files)}


def _patch_of(parcel: Parcel) -> str:
    return f"a patch of {counted(len(parcel.files), 'file')}" if parcel.files else "no patch"


def _withheld(parcel: Parcel) -> list[str]:
    return [f"Left out {name}: {why}." for name, why in parcel.withheld.items()]


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _open(card: str) -> Parcel:
    return inbox.read(inbox.find(_place(), card))


def _place() -> Path | None:
    settings = load(path := Home().settings)
    if not settings.handoff:
        raise Denied(SWITCHED_OFF)
    if settings.inbox and not expanded(settings.inbox).is_absolute():
        raise Invalid(f"{path}: inbox must be a whole path, such as ~/Sync/kenning, not {settings.inbox!r}.")
    return expanded(settings.inbox) if settings.inbox else None


def _how_to_name_it() -> str:
    return f'There is no inbox yet. Name a folder that you sync, in {Home().settings}: inbox = "~/Sync/kenning"'


def _inbox() -> Path:
    if not (place := _place()):
        raise Invalid(_how_to_name_it())
    if not place.is_dir():  # Making it would hide that a drive is not mounted.
        raise Invalid(f"The inbox {place} is not a folder. Create it, or mount its drive.")
    return place
