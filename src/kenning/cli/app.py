"""The commands and their options. Each imports what it needs when it runs, so that the everyday ones start quickly."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from kenning import __version__, client
from kenning.cli import (
    admin,
    borrow,
    data,
    distil,
    forgetting,
    handoff,
    history,
    journal,
    library,
    memories,
    notebooks,
    receipt,
    report,
    team,
)
from kenning.cli.options import json_option, moment_of, text_of
from kenning.cli.studio import studio
from kenning.cli.terminal import here, say, show
from kenning.home import Home
from kenning.hook import HOSTS as HOOKED

_host = click.argument("host", required=False, type=click.Choice(["dsh", *HOOKED, "openviking"], case_sensitive=False))
_profiles = click.option("--profile", "profiles", multiple=True, help="Only this DSH profile. May be repeated.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="kenning %(version)s")
def app() -> None:
    """Long-term memory for coding agents. Begin with `kenning setup`."""


@app.command()
@_host
@_profiles
@click.option("--stop-log-upload/--keep-log-upload", default=None, help="Answer the question about DSH's session log.")
@click.option("--replace-openviking/--keep-openviking", default=None, help="Answer the one about OpenViking's plugin.")
@click.option("--workspace", type=click.Path(path_type=Path), help="OpenViking's data, if not where its ov.conf says.")
@click.option("--import/--no-import", "import_history", default=None, help="Answer the one about your agents' history.")
@click.option("--url", help="Keep your memory on the team server at this address.")
@click.option("--key", help="Your key for it. Leave this out to be asked, or give - for standard input.")
@click.option("--allow-http", is_flag=True, help="Let the key and your memory cross the network unencrypted.")
@click.option("--local", is_flag=True, help="Unlink from the team server, and bring a copy of your memory back.")
@click.option("--no-copy", is_flag=True, help="With --local, bring nothing back.")
def setup(**asked: Any) -> None:
    """Connect an agent to memory, and check that it works.

    With no agent named, it connects all that it finds. Run it again after an upgrade. It backs up each file that it
    changes, and asks nothing without a terminal.

    `setup openviking` copies OpenViking's data, and points its clients at Kenning.
    """
    from kenning.cli.setup import Asked, set_up

    sys.exit(0 if set_up(Home(), Asked(**asked)) else 1)


@app.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--general", is_flag=True, help="A personal preference, which every project sees.")
@click.option("--replaces", multiple=True, metavar="URI", help="A memory or a passage that this makes outdated.")
@json_option
def remember(text: tuple[str, ...], general: bool, replaces: tuple[str, ...], as_json: bool) -> None:
    """Keep a note for the project in this folder.

    A TEXT of - is read from standard input.
    """
    asked = {"text": text_of(text), "general": general, "replaces": replaces}
    kept = client.connect(Home()).call("remember", folder=here(), **asked)
    show(kept, as_json, report.remembered(kept))


@app.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--all", "everywhere", is_flag=True, help="Search every project.")
@click.option("--tokens", type=click.IntRange(64, 32000), help="The budget, if not the setting's.")
@click.option("--explain", is_flag=True, help="Show why each hit ranked as it did, or was dropped.")
@click.option("--as-of", metavar="DATE", help="Answer with what was known and true then, as in 2026-02-10.")
@json_option
def recall(
    query: tuple[str, ...], everywhere: bool, tokens: int | None, explain: bool, as_of: str | None, as_json: bool
) -> None:
    """Search this project's memory and the general memory.

    A QUERY of - is read from standard input.
    """
    asked = {"query": text_of(query), "all_projects": everywhere, "max_tokens": tokens, "explain": explain}
    until = moment_of(as_of, "--as-of", end=True)
    found = client.connect(Home()).call("recall", folder=here(), as_of=until and max(until - 1, 0), **asked)
    show(found, as_json, report.recalled(found))


@app.command()
@click.argument("mode", required=False, type=click.Choice(["on", "read-only", "off"], case_sensitive=False))
@json_option
def project(mode: str | None, as_json: bool) -> None:
    """Show or switch memory for this folder's project.

    Read-only recalls but keeps nothing new. Off does neither. Nothing stored is deleted, and what is said meanwhile is
    never kept later.
    """
    server = client.connect(Home())
    now = server.call("project", folder=here(), mode=mode) if mode else server.call("status", folder=here())["project"]
    show(now, as_json, f"Memory is {now['mode']} for {now['name']}.")


@app.command()
@json_option
def status(as_json: bool) -> None:
    """Show what is stored and how search is running."""
    server = client.connect(Home())
    found = server.call("status", folder=here()) | {"url": server.url, "pid": server.pid}
    show(found, as_json, report.status(found))


@app.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check everything, and name a fix for each problem.

    Exits with 1 if there is a problem.
    """
    from kenning.cli.doctor import examine

    findings = list(examine(Home()))
    show([vars(finding) for finding in findings], as_json, "\n".join(map(str, findings)))
    sys.exit(1 if any(finding.level == "problem" for finding in findings) else 0)


@app.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Insist on this port.")
@click.option("--auth", type=click.Choice(["local", "none", "keys", "trusted"]), help="If not the setting's.")
@click.option("--database", metavar="URL", help="A postgresql:// database, which other servers may share.")
def serve(port: int | None, auth: str | None, database: str | None) -> None:
    """Run the server in the foreground.

    Rarely needed: clients start it on demand. With --auth none, no key is asked for. keys and trusted read
    KENNING_ROOT_KEY.
    """
    from kenning.server import run

    if database:
        os.environ["KENNING_DATABASE"] = database
    run.serve(Home(), port, auth, lambda url: say(f"Kenning is listening on {url}"))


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
@click.argument("host", type=click.Choice(HOOKED))
@click.option("--home", type=click.Path(), help="If not KENNING_HOME.")
def hook(host: str, home: str | None) -> None:
    """Answer an agent's hook event, read from standard input.

    `kenning setup` installs it. It always exits with 0.
    """
    from kenning.hook import command

    command.main([host, *(["--home", home] if home else [])])


@app.command()
@_host
@_profiles
def uninstall(host: str | None, profiles: tuple[str, ...]) -> None:
    """Disconnect an agent. What is stored is kept."""
    from kenning.cli.setup import take_down

    sys.exit(0 if take_down(Home(), host, list(profiles)) else 1)


borrow.attach(library.skills, library.mcp, app)
_ADDED = (library.add, library.skills, library.mcp, data.backup, data.restore, data.export, admin.admin)
for command in (
    *forgetting.COMMANDS,
    *memories.COMMANDS,
    *distil.COMMANDS,
    *notebooks.COMMANDS,
    *history.COMMANDS,
    *handoff.COMMANDS,
    *team.COMMANDS,
    receipt.receipt,
    journal.journal,
    *_ADDED,
    studio,
):
    app.add_command(command)
