"""`kenning setup` and `kenning uninstall`."""

import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, Progress, TextColumn

from kenning import client, settings
from kenning.cli import openviking, report
from kenning.cli.terminal import agrees, say
from kenning.errors import KenningError, Unavailable
from kenning.home import Home, write_private
from kenning.hosts import openviking as its_files
from kenning.hosts.dsh import install, upload
from kenning.hosts.dsh.install import Dsh, Profile

_NO_DSH = (
    "DeepSeek Harness was not found: there is no `dsh` on the PATH and no profile in {}. "
    "Start DSH once, or set DSH_HOME, then run `kenning setup` again."
)
_UPLOAD = (
    "By default DSH uploads its session log to DeepSeek along with its requests. That log includes the memories that "
    "Kenning gives the model."
)
_STAGES = {"downloading": "Downloading the embedding model", "building": "Building it", "calibrating": "Calibrating it"}


@dataclass(frozen=True)
class Asked:
    """A flag that is None was not given."""

    host: str | None
    profiles: tuple[str, ...]
    stop_log_upload: bool | None
    replace_openviking: bool | None
    workspace: Path | None


def set_up(home: Home, asked: Asked) -> bool:
    """Return whether everything that was asked for works."""
    home.create()
    settings.load(home.settings)
    if not home.settings.exists():
        write_private(home.settings, settings.TEMPLATE.encode())
    if client.stop(home):  # It may be an older release's.
        say("Stopped the running server, to start this release's.")
    client.connect(home).close()  # It fetches the embedding model meanwhile.
    complete = True
    if asked.host == "openviking":
        openviking.move_in(home, asked.workspace)
    else:
        complete = _set_up_dsh(home, asked)
    server = client.connect(home)
    say(f"Search uses {report.search(_await_embedder(server))}.")
    _try_it(server)
    say(f"Your memory is kept in {home.path}.")
    if asked.host is None and its_files.server_file().exists():
        say("OpenViking is here too. `kenning setup openviking` copies its data, and points its clients at Kenning.")
    return complete


def _set_up_dsh(home: Home, asked: Asked) -> bool:
    dsh = Dsh.locate()
    standard = install.STANDARD_PROFILES if dsh.program else ()
    names = asked.profiles or [*standard, *(one.name for one in dsh.profiles())]
    if not (wanted := [Profile(dsh, name) for name in dict.fromkeys(names)]):
        if asked.host:
            raise Unavailable(_NO_DSH.format(dsh.home))
        say(_NO_DSH.format(dsh.home))
    connected = [profile for profile in wanted if _connect(home, profile, asked.replace_openviking)]
    _offer_to_stop_upload(dsh, connected, asked.stop_log_upload)
    if connected:
        say("Start DSH, or restart it: it will remember from now on.")
    return len(connected) == len(wanted)


def _connect(home: Home, profile: Profile, replace: bool | None) -> bool:
    try:
        profile.create()
        if rivals := ", ".join(profile.rivals()):
            say(f"DSH {profile.name}: OpenViking's plugin ({rivals}) is there. Both together would recall twice.")
            if not agrees("Replace it with Kenning's?", replace, default=True):
                say(f"DSH {profile.name}: left as it is. Pass --replace-openviking to switch.")
                return False
        backup = profile.install(home)
        problem = profile.problem(home)
    except KenningError as error:
        say(f"DSH {profile.name}: not installed. {error}")
        return False
    outcome = (
        f"but {problem}"
        if problem
        else "and seen to load"
        if profile.can_be_run
        else "but not seen to load: DSH cannot be started from here"
    )
    say(f"DSH {profile.name}: installed, {outcome}." + (f" Backup: {backup}" if backup else ""))
    return not problem


def _offer_to_stop_upload(dsh: Dsh, profiles: list[Profile], flag: bool | None) -> None:
    if not any(map(upload.is_on, profiles)):
        return
    say(f"\n{_UPLOAD}")
    if agrees("Turn that upload off?", flag, default=True):
        say(f"Turned it off, in {upload.turn_off(dsh)}.\n")
    else:
        say("It is still on. `kenning setup dsh --stop-log-upload` turns it off.\n")


def _await_embedder(server: client.Client) -> dict[str, Any]:
    found: dict[str, Any] = server.call("status", quickly=True)
    with Progress(
        TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[size]}"), transient=True
    ) as bar:
        task = bar.add_task("", total=None, size="")
        while (state := found["embedder"])["stage"] not in ("ready", "failed", "off"):
            size = f"{state['done'] / 1e6:.0f} of {state['total'] / 1e6:.0f} MB" if state["total"] else ""
            description = _STAGES.get(state["stage"], "Loading the embedding model")
            bar.update(task, description=description, completed=state["done"], total=state["total"] or None, size=size)
            time.sleep(0.1)
            found = server.call("status", quickly=True)
    return found


def _try_it(server: client.Client) -> None:
    word = f"heron-{secrets.randbelow(9000) + 1000}"
    sentence, question = f"The code word for Kenning's setup check is {word}.", "What is the setup check's code word?"
    kept = server.call("remember", text=sentence)
    try:
        found = server.call("recall", query=question)
    finally:
        server.call("forget", uri=kept["uri"])
    if sentence not in found["rendered"]:
        raise Unavailable("A test sentence was stored but not recalled. Run `kenning doctor`.")
    say(f"\n  Stored:   {sentence}\n  Asked:    {question}\n  Recalled: {word}, and then forgot it.\n")


def take_down(home: Home, host: str | None, names: list[str]) -> bool:
    if host in (None, "openviking") and not names and not openviking.move_out(home) and host:
        say("OpenViking's clients were not pointed at Kenning.")
    complete = host == "openviking" or _take_down_dsh(home, names)
    say(f"Your memory is kept in {home.path}. To erase it, close DSH, run `kenning stop` and delete that folder.")
    return complete


def _take_down_dsh(home: Home, names: list[str]) -> bool:
    dsh, complete, removed = Dsh.locate(), True, 0
    for profile in dsh.profiles():
        try:
            if (not names or profile.name in names) and profile.uninstall():
                say(f"DSH {profile.name}: removed the plugin.")
                removed += 1
        except KenningError as error:
            say(f"DSH {profile.name}: not removed. {error}")
            complete = False
    if not removed and complete:
        say(f"The plugin was not in {'those' if names else 'any'} DSH profiles in {dsh.home}.")
    if not any(profile.copy.exists() for profile in dsh.profiles()):
        install.remove(dsh.master_copy)
        client.stop(home)
    return complete
