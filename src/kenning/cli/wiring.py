"""The part of Claude Code and Codex in `setup`, `uninstall` and `doctor`."""

from collections.abc import Iterator
from contextlib import suppress

from kenning.cli.findings import Finding
from kenning.cli.terminal import agrees, say
from kenning.errors import KenningError
from kenning.home import Home
from kenning.hosts.claude_code.install import ClaudeCodeWiring
from kenning.hosts.codex.install import CodexWiring

Kind = type[ClaudeCodeWiring] | type[CodexWiring]
KINDS: dict[str, Kind] = {kind.host.name: kind for kind in (ClaudeCodeWiring, CodexWiring)}


def may_replace(subject: str, rivals: list[str], flag: bool | None) -> bool:
    """Whether nothing of OpenViking's is in the way, or the user agrees to switch it off."""
    if not rivals:
        return True
    say(f"{subject}: OpenViking's plugin ({', '.join(rivals)}) is there. Both together would recall twice.")
    if not (agreed := agrees("Replace it with Kenning's?", flag, default=True)):
        say(f"{subject}: left as it is. Pass --replace-openviking to switch.")
    return agreed


def set_up(home: Home, kind: Kind, replace: bool | None) -> bool:
    label = kind.host.reader.label
    try:
        if not may_replace(label, (wiring := kind()).rivals(), replace):
            return False
        backups = wiring.install(home)
        problem = wiring.problem(home)
    except (KenningError, OSError) as error:
        say(f"{label}: not installed. {error}")
        return False
    outcome = f"but {problem}" if problem else "and the hook was seen to run"
    say(f"{label}: installed, {outcome}." + "".join(f" Backup: {backup}" for backup in backups))
    if not problem:
        say(wiring.awaited() or f"Start {label}, or restart it: it will remember from now on.")
    return not problem


def take_down(kind: Kind) -> bool:
    label = kind.host.reader.label
    try:
        removed = kind().uninstall()
    except (KenningError, OSError) as error:
        say(f"{label}: not removed. {error}")
        return False
    say(f"{label}: removed the hooks and the MCP server." if removed else f"{label} was not connected to Kenning.")
    return True


def any_connected() -> bool:
    for kind in KINDS.values():
        with suppress(KenningError):
            if kind().is_installed():
                return True
    return False


def examine(home: Home, kind: Kind) -> Iterator[Finding]:
    label, again = kind.host.reader.label, f"kenning setup {kind.host.name}"
    try:
        if not (wiring := kind()).is_installed():
            if kind.is_present():
                yield Finding("note", f"{label} has no memory.", f"Run `{again}`.")
            return
        if obstacle := wiring.obstacle():
            yield Finding("problem", f"{label}: {obstacle}.", "Remove that setting.")
        elif problem := wiring.problem(home):
            yield Finding("problem", f"{label}: {problem}.", f"Run `{again}`.")
        else:
            yield Finding("ok", f"{label} has the hooks and the MCP server, and the hook runs.")
        if awaited := wiring.awaited():
            yield Finding("note", f"{label} does not yet run all of the hooks.", awaited)
        if wiring.rivals():
            yield Finding("problem", f"{label} also runs OpenViking's plugin.", f"Run `{again} --replace-openviking`.")
    except KenningError as error:
        yield Finding("problem", str(error), "Repair that file, or restore a .kenning-backup from beside it.")
