"""Commands for a team: sharing with the account, and moving this home's store to the team server."""

from typing import Any

import click

from kenning import client
from kenning.cli.options import json_option, text_of
from kenning.cli.progress import follow
from kenning.cli.terminal import counted, here, show
from kenning.home import Home

_TARGET = "URI|SKILL"


@click.command()
@click.argument("target", required=False, metavar=f"[{_TARGET}]")
@click.option("--general", is_flag=True, help="For every repository, not only its own.")
@json_option
def share(target: str | None, general: bool, as_json: bool) -> None:
    """Share a memory, a document or a skill with your account.

    Teammates recall a copy of it, with your name, in the same repository. Share it again after you change it. With no
    argument, it lists what is shared.
    """
    server = client.connect(Home())
    if target is None:
        found = server.call("shares")
        show(found, as_json, "\n".join(map(_line, found)) or "Nothing is shared. `kenning share URI` shares a memory.")
    else:
        made = server.call("share", uri=_address(target), general=general, folder=here())
        show(made, as_json, f"Shared for {made['repository'] or 'every repository'}: {made['uri']}")


@click.command()
@click.argument("target", metavar=_TARGET)
@json_option
def unshare(target: str, as_json: bool) -> None:
    """Take back what you shared. Your own stays."""
    gone = client.connect(Home()).call("unshare", uri=_address(target))
    show(gone, as_json, "\n".join(f"Took back {uri}" for uri in gone))


@click.command()
@json_option
def move(as_json: bool) -> None:
    """Copy what this home stored to its team server.

    All of it stays private to you, and projects that are off stay behind. It is safe to run again: nothing is stored
    twice, and what you have forgotten there since is forgotten here too.
    """
    result = moved(client.connect(Home()))
    show(result["sent"], as_json, tally("Moved", result["sent"]))


def moved(server: client.Client, **order: bool) -> dict[str, Any]:
    return dict(follow(server, server.call("move", **order)["job"], "Moving")["result"])


def tally(verb: str, counts: dict[str, dict[str, int]]) -> str:
    kinds = {"message": counts.get("messages", {}), "file": counts.get("files", {})}
    kinds |= {"journal note": counts["notes"]} if "notes" in counts else {}
    lines = [f"{verb} {' and '.join(counted(some.get('new', 0), noun) for noun, some in kinds.items())}."]
    for noun, some in kinds.items():
        lines += [f"  Left out {counted(number, noun)}: {why}." for why, number in some.items() if why != "new"]
    return "\n".join(lines)


def _address(target: str) -> str:
    target = text_of((target,))
    return target if "/" in target else f"viking://~/skills/{target}"


def _line(one: dict[str, Any]) -> str:
    about = f"{one['kind']} by {one['author']}, for {one['repository'] or 'every repository'}"
    changed = f"\n  Yours has changed since. `kenning share {one['original']}` updates this." * one["changed"]
    return f"{one['uri']}\n  {about}{': ' * bool(one['summary'])}{one['summary']}{changed}"


COMMANDS: list[click.Command] = [share, unshare, move]
