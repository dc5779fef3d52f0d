"""A project's choices, set against what DSH has on this machine."""

import hashlib
import json
from pathlib import Path
from typing import Any

from kenning.folders import Folder
from kenning.home import Home, write_private
from kenning.hosts.borrow import skills
from kenning.hosts.borrow.mounts import Mounts
from kenning.hosts.dsh.install import Dsh


def overview(home: Home, folder: Folder, choices: dict[str, Any], stored_skills: list[str]) -> dict[str, Any]:
    """A rule may also name what only DSH knows of, such as a server in its own patch files."""
    on_disk = skills.in_dsh(Dsh.locate(), Path(folder.top or folder.path)).values()
    known = {"skills": {*stored_skills, *(one.name for one in on_disk)}, "servers": Mounts(home, folder).names()}
    return {kind: _sorted_out(names, **choices.get(kind, {})) for kind, names in known.items()}


def keep_choices(home: Home, folder: Folder, choices: dict[str, Any]) -> None:
    """The copy that the plugin's `offers.js` falls back on while the server does not answer."""
    place = folder.git_dir if folder.git_dir and folder.top != folder.home else folder.path
    name = hashlib.sha256(place.encode(errors="replace")).hexdigest()
    home.create()
    write_private(home.path / "choices" / f"{name}.json", json.dumps(choices).encode())


def _sorted_out(known: set[str], only: bool = False, names: list[str] | None = None) -> dict[str, Any]:
    named = set(names or [])
    allowed, denied = (named, known - named) if only else (known - named, named)
    return {"only": only, "allowed": sorted(allowed), "denied": sorted(denied), "unknown": sorted(named - known)}
