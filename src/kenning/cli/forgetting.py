"""Commands that delete for good."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from kenning import client, folders
from kenning.cli.options import json_option, text_of
from kenning.cli.terminal import has_terminal, say, show
from kenning.errors import Invalid
from kenning.home import Home

_shared_option = click.option("--shared", is_flag=True, help="Look in what the account shares too.")


def consent_options(command: Callable[..., None]) -> Callable[..., None]:
    dry_run = click.option("--dry-run", is_flag=True, help="Only show what it would do.")
    return click.option("--yes", "-y", is_flag=True, help="Do not ask.")(dry_run(json_option(command)))


@click.command()
@click.argument("uri", required=False)
@click.option("--text", help="Everything that holds this text, in every project. - reads it from standard input.")
@click.option("--session", help="A session, by its id or the agent's own.")
@click.option("--project", help="A project, by its name or its folder.")
@click.option("--recursive", "-r", is_flag=True, help="Needed for the address of a whole session or directory.")
@click.option("--every-project", is_flag=True, help="Needed too for all sessions, or all projects' notes.")
@_shared_option
@consent_options
def forget(yes: bool, dry_run: bool, as_json: bool, **asked: Any) -> None:
    """Delete an address, a text, a session or a project, for good.

    URI is a viking:// address, as `recall` prints. On a terminal it shows what will go, and asks. Elsewhere, all but
    an address need --yes.
    """
    asked |= {name: text_of((value,)) for name, value in asked.items() if isinstance(value, str)}
    if asked["project"] and (folder := Path(asked["project"])).is_dir():
        # A bare word is a name: as a subfolder, it would stand for the project around it.
        is_path = asked["project"] != folder.name or asked["project"] == ".."
        asked["folder"] = vars(folders.inspect(folder.resolve())) if is_path else None
    carry_out("forget", asked, as_json, yes, dry_run, needs_yes=asked["uri"] is None)


@click.command()
@click.argument("secret", required=False)
@_shared_option
@consent_options
def redact(secret: str | None, shared: bool, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Strike secrets out of what is already stored.

    With no SECRET, it runs the redactor again. Give - to type one unseen, or to read it from standard input: an
    argument stays in your shell's history.
    """
    if secret == "-" and sys.stdin.isatty():
        secret = click.prompt("The secret", hide_input=True, err=True)
    elif secret is not None:
        secret = text_of((secret,))
    carry_out("redact", {"secret": secret, "shared": shared}, as_json, yes, dry_run, needs_yes=True)


def carry_out(route: str, asked: dict[str, Any], as_json: bool, yes: bool, dry_run: bool, needs_yes: bool) -> None:
    """Preview, ask where that can be done, act, and print the receipt."""
    server = client.connect(Home())
    can_ask = has_terminal() and not as_json
    if dry_run or (not yes and (can_ask or needs_yes)):
        preview = server.call(route, dry_run=True, **asked)
        show(preview, as_json, preview["summary"])
        if dry_run or not preview["found"]:
            return
        if not can_ask:
            raise Invalid("Nothing was changed. Add --yes to go ahead.")
        if not click.confirm("This cannot be undone. Go ahead?"):
            say("Nothing was changed.")
            return
    receipt = server.call(route, **asked)
    show(receipt, as_json, receipt["summary"])


COMMANDS: list[click.Command] = [forget, redact]
