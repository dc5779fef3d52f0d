"""DSH's part in `setup`, `uninstall` and `doctor`."""

from collections.abc import Iterator, Sequence

from kenning import settings
from kenning.cli.findings import Finding
from kenning.cli.terminal import agrees, say
from kenning.cli.wiring import may_replace
from kenning.errors import KenningError, Unavailable
from kenning.home import Home
from kenning.hosts.dsh import install, upload
from kenning.hosts.dsh.install import PACKAGE, Dsh, Profile

_NO_DSH = (
    "DeepSeek Harness was not found: there is no `dsh` on the PATH and no profile in {}. "
    "Start DSH once, or set DSH_HOME, then run `kenning setup` again."
)
_UPLOAD = (
    "By default DSH uploads its session log to DeepSeek along with its requests. That log includes the memories that "
    "Kenning gives the model."
)


def is_present() -> bool:
    dsh = Dsh.locate()
    return bool(dsh.program or dsh.profiles())


def is_connected() -> bool:
    return any(profile.copy.exists() for profile in Dsh.locate().profiles())


def set_up(home: Home, profiles: Sequence[str], replace: bool | None, stop_upload: bool | None) -> bool:
    dsh = Dsh.locate()
    standard = install.STANDARD_PROFILES if dsh.program else ()
    names = profiles or [*standard, *(one.name for one in dsh.profiles())]
    if not (wanted := [Profile(dsh, name) for name in dict.fromkeys(names)]):
        raise Unavailable(_NO_DSH.format(dsh.home))
    connected = [profile for profile in wanted if _connect(home, profile, replace)]
    _offer_to_stop_upload(dsh, connected, stop_upload)
    if connected and (chosen := settings.load(home.settings)).borrows:
        say(settings.borrowing_notice(chosen, home.settings, "DSH's model"))
    if connected:
        say("Start DSH, or restart it: it will remember from now on.")
    return len(connected) == len(wanted)


def _connect(home: Home, profile: Profile, replace: bool | None) -> bool:
    try:
        profile.create()
        if not may_replace(f"DSH {profile.name}", profile.rivals(), replace):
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


def take_down(names: list[str]) -> bool:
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
    if not is_connected():
        install.remove(dsh.master_copy)
    return complete


def examine(home: Home) -> Iterator[Finding]:
    if is_present() and not Dsh.locate().profiles():
        yield Finding("note", "DSH has no memory.", "Run `kenning setup dsh`.")
    for profile in Dsh.locate().profiles():
        try:
            if PACKAGE in profile.bundles():
                yield from _profile(home, profile)
            else:
                yield Finding(
                    "note", f"DSH {profile.name} has no memory.", f"Run `kenning setup dsh --profile {profile.name}`."
                )
        except KenningError as error:
            yield Finding("problem", str(error), "Repair that file, or restore a .kenning-backup from beside it.")


def _profile(home: Home, profile: Profile) -> Iterator[Finding]:
    again = f"kenning setup dsh --profile {profile.name}"
    if problem := profile.problem(home):
        yield Finding("problem", f"DSH {profile.name}: {problem}.", f"Run `{again}`.")
    else:
        yield Finding("ok", f"DSH {profile.name} {'loads' if profile.can_be_run else 'has'} the plugin.")
    if profile.rivals():
        yield Finding(
            "problem", f"DSH {profile.name} also runs OpenViking's plugin.", f"Run `{again} --replace-openviking`."
        )
    if upload.is_on(profile):
        yield Finding(
            "note",
            f"DSH {profile.name} uploads its session log, memories included.",
            f"Run `{again} --stop-log-upload`.",
        )
