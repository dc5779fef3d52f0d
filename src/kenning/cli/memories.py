"""Commands that show and change a memory, or all that a commit wrote."""

import re
from typing import Any

import click

from kenning import client
from kenning.cli import ledger
from kenning.cli.options import json_option, text_of
from kenning.cli.terminal import has_terminal, here, say, show
from kenning.errors import Invalid
from kenning.home import Home

_TARGET = "URI|COMMIT"


def _commit(target: str) -> int | None:
    number = re.fullmatch(r"(?:commit-)?([0-9]{1,15})", target.strip(), re.IGNORECASE)
    return int(number[1]) if number else None


@click.command()
@click.argument("target", required=False, metavar=f"[{_TARGET}]")
@click.option("--all", "everywhere", is_flag=True, help="With no argument, the commits of every project.")
@json_option
def history(target: str | None, everywhere: bool, as_json: bool) -> None:
    """Show a memory's versions and evidence, or what a commit wrote.

    With no argument, it lists this project's latest commits. COMMIT is a number from that list.
    """
    server = client.connect(Home())
    if target is not None and _commit(target) is None:
        found = server.call("memory/history", uri=target)
        show(found, as_json, ledger.memory(found))
        return
    commits = server.call("commits", id=_commit(target or ""), folder=here(), all_projects=everywhere)
    show(
        commits, as_json, "\n\n".join(ledger.commit(one, in_full=bool(target)) for one in commits) or "No commits yet."
    )


@click.command()
@click.argument("target", metavar=_TARGET)
@click.argument("text", nargs=-1)
@json_option
def edit(target: str, text: tuple[str, ...], as_json: bool) -> None:
    """Change a memory's words. No model rewrites them afterwards.

    With no TEXT, it opens your editor: for a commit, on each memory that it wrote. A TEXT of - is read from
    standard input.
    """
    server = client.connect(Home())
    if (id := _commit(target)) is not None and text:
        raise Invalid("A commit may have written several memories. Name one, or leave the text out to use your editor.")
    uris = [target] if id is None else [one["uri"] for one in server.call("commits", id=id)[0]["changes"]]
    edited = [_edit(server, uri, text_of(text) if text else None) for uri in dict.fromkeys(uris)]
    said = [
        f"{one['uri']} now reads: {one['text']}"
        + "\nIt changed meanwhile; `kenning history` has that." * one["overtaken"]
        for one in edited
    ]
    show(edited if id is not None else edited[0], as_json, "\n".join(said) or "That commit wrote no memory.")


def _edit(server: client.Client, uri: str, text: str | None) -> Any:
    seen = None
    if text is None:
        if not has_terminal():
            raise Invalid("Give the new text: there is no terminal for an editor.")
        seen = server.call("memory/history", uri=uri)["text"]
        say(f"Editing {uri}")
        text = click.edit(seen, extension=".md") or seen
        server = client.connect(Home())  # The connection may have lapsed meanwhile.
    return server.call("memory/edit", uri=uri, text=text, seen=seen)


@click.command()
@click.argument("target", metavar=_TARGET)
@json_option
def undo(target: str, as_json: bool) -> None:
    """Take back a memory's latest change, or all that a commit wrote.

    A memory that was only ever added is removed, and what it replaced is current again.
    """
    server, id = client.connect(Home()), _commit(target)
    done = server.call("memory/undo", uri=target) if id is None else server.call("commit/undo", id=id)
    show(done, as_json, "\n".join(done) or "That commit has nothing to undo.")


COMMANDS: list[click.Command] = [history, edit, undo]
