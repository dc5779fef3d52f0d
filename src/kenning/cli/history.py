"""Commands for agents' histories."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import click

from kenning import client
from kenning.cli import history_report, progress
from kenning.cli.options import json_option, moment_of, text_of, whole_path
from kenning.cli.sessions import sessions
from kenning.cli.terminal import agrees, say, show
from kenning.errors import Invalid
from kenning.home import Home

_PRIVACY = (
    "Importing copies what was said into Kenning's memory {}, with secrets removed, and keeps following\n"
    "these logs. Recalled text goes to the model provider of whichever agent recalls it."
)


@click.command("import")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--host", "hosts", multiple=True, help="Only this agent's, such as claude-code. May be repeated.")
@click.option("--project", metavar="FOLDER|NAME", help="Only this project's.")
@click.option("--since", metavar="DATE", help="Only what was said from this day on, as in 2026-02-10.")
@click.option("--until", metavar="DATE", help="Only what was said up to the end of this day.")
@click.option("--dry-run", is_flag=True, help="Count what would be imported, and store nothing.")
@json_option
def import_(
    paths: tuple[str, ...],
    hosts: tuple[str, ...],
    project: str | None,
    since: str | None,
    until: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Import the histories of your agents.

    With no PATH it reads each agent's default places, and follows them from then on. A PATH is a log, a database or a
    folder of them. Sources are only read. Exits with 1 if one was unreadable.
    """
    asked = {
        "paths": list(map(whole_path, paths)),
        "hosts": [host.lower() for host in hosts],
        "project": None if project is None else _project(project),
        "since": moment_of(since, "--since"),
        "until": moment_of(until, "--until", end=True),
    }
    result = _import(client.connect(Home()), dry_run=dry_run, **asked)
    show(result, as_json, history_report.imported(result))
    sys.exit(1 if result["problems"] or any(host["unreadable"] for host in result["hosts"]) else 0)


@click.command()
@click.argument("words", nargs=-1, metavar="[HOST] [on|off]")
@json_option
def follow(words: tuple[str, ...], as_json: bool) -> None:
    """Show or switch which agents' logs are followed.

    `kenning import` starts following an agent. With no HOST, on and off switch them all.
    """
    hosts = [word.lower() for word in words]
    on = hosts.pop() == "on" if hosts and hosts[-1] in ("on", "off") else None
    if hosts[1:]:
        raise Invalid("Name one host and then on or off, as in `kenning follow codex off`.")
    found = client.connect(Home()).call("follow", host=hosts[0] if hosts else None, on=on)
    nothing = f"{hosts[0] if hosts else 'Nothing'} is {'not ' * bool(hosts)}followed. `kenning import` starts that."
    show(found, as_json, "\n".join(map(history_report.followed, found)) or nothing)


COMMANDS: list[click.Command] = [import_, follow, sessions]


def offer(server: client.Client, flag: bool | None) -> None:
    """For `kenning setup`: show the histories that were found, and import them if the user or the flag agrees."""
    if not server.pid or not (found := server.call("histories", variables=_variables())):
        return
    where = "on the team server" if Home().team.exists() else "on this machine"
    say(f"{history_report.found(found)}\n{_PRIVACY.format(where)}")
    if agrees("Import them?", flag, default=True):
        say(history_report.imported(_import(server, hosts=[one["host"] for one in found])))
    else:
        say("Nothing was imported. `kenning import` does it later.")


def stop_following(server: client.Client, host: str | None) -> bool:
    """For `kenning uninstall`: one host, or with None all. Returns whether any was being followed."""
    was_on = bool(server.pid) and any(one["on"] for one in server.call("follow", host=host))
    if was_on:
        server.call("follow", host=host, on=False)
    return was_on


def _import(server: client.Client, **asked: Any) -> dict[str, Any]:
    begun = server.call("import", variables=_variables(), **asked)
    return dict(progress.follow(server, begun["job"], "Importing")["result"])


def _variables() -> dict[str, str]:
    """The server may have been started from another environment, which puts a host's logs elsewhere."""
    from kenning.hosts.reading.places import FOLDER_VARIABLES

    named = {name: value.strip() for name, value in os.environ.items() if name.endswith(FOLDER_VARIABLES)}
    return {name: whole_path(value) for name, value in named.items() if value and value.isprintable()}


def _project(name: str) -> str:
    return whole_path(name) if Path(name).is_dir() or re.search(r"[/\\]|^~", name) else text_of((name,))
