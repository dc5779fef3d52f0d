"""Commands for the user's own Markdown: pinned notes and the vault."""

from typing import Any

import click

from kenning import client
from kenning.cli.options import json_option, whole_path
from kenning.cli.terminal import counted, day, here, show
from kenning.errors import Invalid
from kenning.home import Home

_MOST_SHOWN = 30


@click.command()
@click.argument("paths", nargs=-1, metavar="[FILE|DIR]...")
@click.option("--general", is_flag=True, help="For every project, not only this folder's.")
@json_option
def pin(paths: tuple[str, ...], general: bool, as_json: bool) -> None:
    """Put your notes at the start of every conversation.

    They are read afresh each time, and never changed or copied. With no argument, it lists what is pinned.
    """
    server = client.connect(Home())
    answers = [server.call("pin", path=whole_path(path), general=general, folder=here()) for path in paths]
    _show_pins(answers[-1] if answers else server.call("pins", folder=here()), as_json)


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="FILE|DIR...")
@json_option
def unpin(paths: tuple[str, ...], as_json: bool) -> None:
    """Take pinned notes out of the profile. The files stay as they are."""
    server = client.connect(Home())
    answers = [server.call("unpin", path=whole_path(path), folder=here()) for path in paths]
    _show_pins(answers[-1], as_json)


@click.command()
@click.argument("folder", required=False, metavar="[DIR]")
@click.option("--off", is_flag=True, help="Stop syncing. No card and no memory is deleted.")
@json_option
def vault(folder: str | None, off: bool, as_json: bool) -> None:
    """Keep your memories as Markdown cards in a folder.

    An edit to a card comes back as a new version of its memory. With no argument, it syncs now and shows the state.
    """
    if off and folder is not None:
        raise Invalid("Give a folder or --off, not both.")
    server = client.connect(Home())
    if folder is None:
        state = server.call("vault/off" if off else "vault")
    else:
        state = server.call("vault/on", path=whole_path(folder))
    none = "The vault is off, and nothing was deleted." if off else "There is no vault. `kenning vault DIR` starts one."
    show(state, as_json, _vault_lines(state) if state["path"] else none)


def _show_pins(pins: list[dict[str, Any]], as_json: bool) -> None:
    lines = []
    for one in pins:
        title = f"{one['path']} ({one['project'] or 'every project'})"
        if [file["path"] for file in one["files"]] == [one["path"]]:
            lines.append(f"{title}: {one['files'][0]['state']}")
        else:
            lines.append(f"{title}: {one['problem']}" if one["problem"] else title)
            lines += _some([f"  {file['path'][len(one['path']) + 1 :]}: {file['state']}" for file in one["files"]])
    show(pins, as_json, "\n".join(lines) or "Nothing is pinned. `kenning pin FILE|DIR` pins a note.")


def _vault_lines(state: dict[str, Any]) -> str:
    summary = state["problem"] or f"The vault at {state['path']} has {counted(state['memories'], 'card')}."
    files = [f"  {one['path']}: {one['problem']}." for one in state["files"]]
    remarks = [f"  {day(one['time'])} {one['message']} {one['uri'] or ''}".rstrip() for one in state["remarks"]]
    return "\n".join([summary, *_some(files), *_some(remarks)])


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_SHOWN
    return [*lines[:_MOST_SHOWN], f"  and {more:,} more, which --json lists"] if more > 0 else lines


COMMANDS: list[click.Command] = [pin, unpin, vault]
