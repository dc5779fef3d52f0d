"""`kenning receipt`. It is the only place that runs a command, and the server cannot import it."""

import subprocess
import sys
import time
from pathlib import Path

import click

from kenning import client, folders
from kenning.cli.options import json_option, text_of
from kenning.cli.terminal import show
from kenning.errors import Invalid
from kenning.home import Home


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--run", "commands", multiple=True, metavar="COMMAND", help="Run this in the shell. May be repeated.")
@click.option("--claim", "claims", multiple=True, metavar="TEXT", help="Something that is only said. May be repeated.")
@click.option("--session", help="The session whose record is used, if not this project's latest.")
@click.option("--no-session", is_flag=True, help="Use no session's record.")
@click.option("--offline", is_flag=True, help="Do not ask the remote whether it has the commit.")
@json_option
def receipt(
    files: tuple[str, ...],
    commands: tuple[str, ...],
    claims: tuple[str, ...],
    session: str | None,
    no_session: bool,
    offline: bool,
    as_json: bool,
) -> None:
    """Sort the work in this folder by its evidence: verified, local only or unverified.

    Each FILE, or folder, is measured along with what the session and the latest commits changed. The receipt is
    Markdown, and what the commands print goes to standard error. Exits with 1 if a line failed and is not out of date.
    """
    from kenning.delivery import page
    from kenning.delivery.lines import Line
    from kenning.delivery.receipt import Asked, make
    from kenning.memory.threads.commands import hides_failure

    if session is not None and no_session:
        raise Invalid("Give --session or --no-session, and not both.")
    if not all(command.strip() for command in commands):
        raise Invalid("--run needs a command. An empty one would pass, and show nothing.")
    folder, ran = folders.inspect(Path.cwd()), []
    which = {"session": session and text_of((session,)), "no_session": no_session}
    recorded = client.connect(Home()).call("receipt/recorded", folder=vars(folder), **which)
    for command in commands:
        began = time.monotonic()
        code = subprocess.run(command, shell=True, stdout=sys.stderr).returncode
        facts = {"command": command, "exit_code": code, "seconds": round(time.monotonic() - began, 1)}
        ran.append(Line("no_outcome" if code == 0 and hides_failure(command) else "ran", facts, failed=code != 0))
    made = make(recorded, folder, Asked(files, claims, ran, ask_remote=not offline, by_hand=True))
    show(made, as_json, page.markdown(made))
    sys.exit(any(line["failed"] and not line["facts"].get("stale") for line in made["verified"]))
