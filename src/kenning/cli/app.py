"""The commands and their options. Each imports what it needs when it runs, so that the everyday ones start quickly."""

import sys
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from kenning import __version__, client
from kenning.cli import report
from kenning.cli.terminal import AsJson, here, say, show
from kenning.home import Home

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


class Host(StrEnum):
    DSH = "dsh"


class Auth(StrEnum):
    LOCAL = "local"
    NONE = "none"


class Mode(StrEnum):
    ON = "on"
    READ_ONLY = "read-only"
    OFF = "off"


Hosts = Annotated[Host | None, Argument(help="The agent. Without one, all that are found.", case_sensitive=False)]
Profiles = Annotated[list[str] | None, Option("--profile", help="Only this DSH profile. May be repeated.")]


def _version(asked: bool) -> None:
    if asked:
        say(f"kenning {__version__}")
        raise typer.Exit


def _text(words: list[str]) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace") if words == ["-"] else " ".join(words)


@app.callback()
def main(version: Annotated[bool, Option("--version", help="Print the version.", callback=_version)] = False) -> None:
    """Long-term memory for coding agents. Begin with `kenning setup`."""


@app.command()
def setup(
    host: Hosts = None,
    profile: Profiles = None,
    stop_upload: Annotated[
        bool | None, Option("--stop-log-upload/--keep-log-upload", help="Answer the question about DSH's session log.")
    ] = None,
    replace: Annotated[
        bool | None,
        Option("--replace-openviking/--keep-openviking", help="Answer the question about OpenViking's plugin."),
    ] = None,
) -> None:
    """Connect an agent to memory, and check that it works.

    Run it again after an upgrade. It backs up each file that it changes, and asks nothing without a terminal.
    """
    from kenning.cli.setup import set_up

    raise typer.Exit(0 if set_up(Home(), host is not None, profile or [], stop_upload, replace) else 1)


@app.command()
def remember(
    text: Annotated[list[str], Argument(help="What to keep, or - to read it from standard input.")],
    general: Annotated[bool, Option("--general", help="A personal preference, which every project sees.")] = False,
    as_json: AsJson = False,
) -> None:
    """Keep a note for the project in this folder."""
    kept = client.connect(Home()).call("remember", folder=here(), text=_text(text), general=general)
    show(kept, as_json, report.remembered(kept))


@app.command()
def recall(
    query: Annotated[list[str], Argument(help="What to look for, or - to read it from standard input.")],
    everywhere: Annotated[bool, Option("--all", help="Search every project.")] = False,
    tokens: Annotated[int | None, Option(min=64, max=32000, help="The budget, if not the setting's.")] = None,
    explain: Annotated[bool, Option("--explain", help="Show why each hit ranked as it did, or was dropped.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search this project's memory and the general memory."""
    asked = {"query": _text(query), "all_projects": everywhere, "max_tokens": tokens, "explain": explain}
    found = client.connect(Home()).call("recall", folder=here(), **asked)
    show(found, as_json, report.recalled(found))


@app.command()
def forget(
    uri: Annotated[str, Argument(help="A viking:// address, as `recall` prints.")],
    recursive: Annotated[bool, Option("--recursive", "-r", help="Needed for a whole session or directory.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete what an address names, for good."""
    receipt = client.connect(Home()).call("forget", uri=uri, recursive=recursive)
    show(receipt, as_json, receipt["summary"])


@app.command()
def project(
    mode: Annotated[Mode | None, Argument(help="Without one, print the present mode.", case_sensitive=False)] = None,
    as_json: AsJson = False,
) -> None:
    """Switch memory for this folder's project.

    Read-only recalls but keeps nothing new. Off does neither. Nothing stored is deleted, and what is said meanwhile is
    never kept later.
    """
    server = client.connect(Home())
    now = server.call("project", folder=here(), mode=mode) if mode else server.call("status", folder=here())["project"]
    show(now, as_json, f"Memory is {now['mode']} for {now['name']}.")


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show what is stored and how search is running."""
    server = client.connect(Home())
    found = server.call("status", folder=here()) | {"url": server.url, "pid": server.pid}
    show(found, as_json, report.status(found))


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check everything, and name a fix for each problem.

    Exits with 1 if there is a problem.
    """
    from kenning.cli.doctor import examine

    findings = list(examine(Home()))
    show([vars(finding) for finding in findings], as_json, "\n".join(map(str, findings)))
    raise typer.Exit(any(finding.level == "problem" for finding in findings))


@app.command()
def serve(
    port: Annotated[int | None, Option(min=0, max=65535, help="Insist on this port.")] = None,
    auth: Annotated[Auth, Option(help="With none, any program on this machine may connect.")] = Auth.LOCAL,
) -> None:
    """Run the server in the foreground.

    Rarely needed: clients start it on demand.
    """
    from kenning.server import run

    run.serve(Home(), port, auth is Auth.NONE, lambda url: say(f"Kenning is listening on {url}"))


@app.command()
def start() -> None:
    """Start the server in the background, and print its address."""
    say(client.connect(Home()).url)


@app.command()
def stop() -> None:
    """Stop the server. The next client starts it again."""
    say("Stopped the server." if client.stop(Home()) else "The server was not running.")


@app.command()
def bundle() -> None:
    """Print the folder of the DSH plugin, for `dsh plugin add`."""
    from kenning.hosts.dsh.install import BUNDLE

    say(str(BUNDLE))


@app.command()
def uninstall(host: Hosts = None, profile: Profiles = None) -> None:
    """Disconnect an agent. What is stored is kept."""
    from kenning.cli.setup import take_down

    raise typer.Exit(0 if take_down(Home(), profile or []) else 1)
