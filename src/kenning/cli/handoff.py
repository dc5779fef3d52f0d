"""Commands that hand a session's work on. Git and the inbox are dealt with here, since the server may be elsewhere."""

import os
from pathlib import Path
from typing import Any

import click

from kenning import client
from kenning.cli.options import json_option, text_of
from kenning.cli.terminal import here, show
from kenning.errors import Invalid
from kenning.home import Home

_force = click.option("--force", is_flag=True, help="Even if the card is from another repository.")


def _enter(context: click.Context, option: click.Parameter, folder: str | None) -> None:
    """For DSH's plugin, which never starts a program inside a project."""
    if folder:
        os.chdir(folder)


_folder = click.option("--folder", hidden=True, expose_value=False, callback=_enter)


@click.command()
@click.argument("session", required=False)
@click.option("--send", is_flag=True, help="Put the card in the inbox, with this checkout's uncommitted changes.")
@click.option("--output", "-o", type=click.Path(path_type=Path), help="The same, to this file or folder.")
@click.option("--no-patch", is_flag=True, help="Send the card alone.")
@click.option("--include", multiple=True, metavar="PATH", help="Send this file though it seems to hold a secret.")
@json_option
def handoff(
    session: str | None, send: bool, output: Path | None, no_patch: bool, include: tuple[str, ...], as_json: bool
) -> None:
    """Print a session's handoff card, or send it to another machine.

    SESSION is its id, the agent's own id for it, or a beginning of either that fits only one. With none, it is this
    project's latest.
    """
    if (send and output) or (no_patch and include) or ((no_patch or include) and not (send or output)):
        raise Invalid("Give --send or --output, and with it at most one of --no-patch and --include.")
    card = client.connect(Home()).call("handoff", folder=here(), session=session and text_of((session,)))
    if not (send or output):
        return show(card, as_json, card["text"])
    from kenning.cli import parcels

    return parcels.send(card, output, not no_patch, include, as_json)


@click.group(invoke_without_command=True)
@_folder
@json_option
@click.pass_context
def inbox(context: click.Context, /, as_json: bool) -> None:
    """List the handoff cards that wait in the inbox folder.

    The setting `inbox` names the folder. Sync it between your machines with any program.
    """
    if context.invoked_subcommand is None:
        from kenning.cli import parcels

        parcels.list_waiting(as_json)
    elif as_json:
        raise Invalid(f"Put the options after `{context.invoked_subcommand}`.")


@inbox.command("show")
@click.argument("card")
@click.option("--patch", "as_patch", is_flag=True, help="Print its patch instead.")
def show_card(**asked: Any) -> None:
    """Print a card without taking it.

    CARD is its id, a beginning of that, or the path of its file.
    """
    from kenning.cli import parcels

    parcels.look(**asked)


@inbox.command()
@click.argument("card")
@click.option("--apply", is_flag=True, help="Apply its patch too.")
@_folder
@_force
@json_option
def take(**asked: Any) -> None:
    """Take a card into this project, once, and print it.

    It becomes the session card-ID, which DSH can continue. Its file moves to the inbox's folder `taken`.
    """
    from kenning.cli import parcels

    parcels.take(**asked)


@inbox.command("apply")
@click.argument("card")
@_force
@json_option
def apply_patch(**asked: Any) -> None:
    """Apply a card's patch to this checkout: all of it, or none.

    Nothing is staged or committed.
    """
    from kenning.cli import parcels

    parcels.apply_patch(**asked)


COMMANDS = (handoff, inbox)
