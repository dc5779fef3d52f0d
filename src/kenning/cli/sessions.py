"""Commands for the stored sessions of every host."""

from collections.abc import Callable
from typing import Any

import click

from kenning import client
from kenning.cli import history_report
from kenning.cli.forgetting import carry_out, consent_options
from kenning.cli.options import json_option, text_of
from kenning.cli.terminal import here, show
from kenning.errors import Invalid, NotFound
from kenning.home import Home


def _listing_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option("--limit", "-n", type=click.IntRange(1, 100_000), default=20, help="How many, if not 20."),
        click.option("--host", help="Only this agent's, such as claude-code."),
        click.option("--all", "all_projects", is_flag=True, help="Those of every project."),
    ):
        command = option(command)
    return command


@click.group(invoke_without_command=True)
@_listing_options
@click.pass_context
def sessions(context: click.Context, /, **asked: Any) -> None:
    """List this project's sessions, of every agent, the newest first."""
    if context.invoked_subcommand is None:
        _list(**asked)
    elif any(context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT for name in asked):
        raise Invalid(f"Put the options after `{context.invoked_subcommand}`.")


@sessions.command("list")
@_listing_options
def list_sessions(**asked: Any) -> None:
    """The same as `kenning sessions`."""
    _list(**asked)


@sessions.command()
@click.argument("query", nargs=-1, required=True)
@_listing_options
def search(query: tuple[str, ...], **asked: Any) -> None:
    """Find sessions by what was said in them, or by their titles."""
    _list(query=text_of(query), **asked)


@sessions.command("show")
@click.argument("session")
@json_option
def show_session(session: str, as_json: bool) -> None:
    """Print a session.

    SESSION is its id, the agent's own id for it, or a beginning of either that fits only one.
    """
    found = client.connect(Home()).call("sessions/show", id=text_of((session,)))
    show(found, as_json, history_report.transcript(found))


@sessions.command()
@click.argument("session")
@json_option
def outline(session: str, as_json: bool) -> None:
    """Print a session's goal, requirements, decisions, todos, commands and files."""
    found = client.connect(Home()).call("sessions/outline", id=text_of((session,)))
    show(found, as_json, history_report.outline(found))


@sessions.command()
@click.argument("session")
@click.option("--limit", "-n", type=click.IntRange(1, 100_000), default=20, help="How many of the latest, if not 20.")
@json_option
def turns(session: str, limit: int, as_json: bool) -> None:
    """Print how each turn of a session ended, and whether it passed."""
    found = client.connect(Home()).call("sessions/turns", id=text_of((session,)), limit=limit)
    if not found["id"]:
        raise NotFound(f"There is no session called {session!r}. `kenning sessions --all` lists them.")
    if not found["on"]:
        raise Invalid("Turn receipts are switched off. Set turn_receipts = true in the settings.")
    show(found, as_json, history_report.turns(found))


@sessions.command()
@click.argument("session")
@click.argument("title", nargs=-1, required=True)
@json_option
def rename(session: str, title: tuple[str, ...], as_json: bool) -> None:
    """Give a session a title, which no agent or import changes."""
    found = client.connect(Home()).call("sessions/rename", id=text_of((session,)), title=text_of(title))
    show(found, as_json, f"{found['id']} is now called: {found['title']}")


@sessions.command()
@click.argument("session")
@consent_options
def delete(session: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Delete a session for good.

    No import brings it back, and nothing that is said in it later is kept. The agent's own log stays.
    """
    carry_out("forget", {"session": text_of((session,))}, as_json, yes, dry_run, needs_yes=False)


def _list(as_json: bool, host: str | None, **asked: Any) -> None:
    found = client.connect(Home()).call("sessions", folder=here(), host=host and host.lower(), **asked)
    show(found, as_json, history_report.listed(found, asked["all_projects"]))
