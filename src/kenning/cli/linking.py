"""`kenning setup --url` and `--local`: link this home to a team server, and undo that."""

import os
import sys
from contextlib import suppress
from dataclasses import replace

import click

from kenning import client, team
from kenning.cli.options import text_of
from kenning.cli.team import moved, tally
from kenning.cli.terminal import say
from kenning.errors import Invalid, KenningError, Unavailable
from kenning.home import Home, remote_url
from kenning.memory.team.link import Link
from kenning.team import Team


def link(home: Home, url: str, key: str | None, allow_http: bool) -> None:
    """Nothing is changed unless the server knows the key."""
    _refuse_variable()
    asked = Team(url.strip().rstrip("/"), _key(key), allow_http)
    if asked.key == home.key():
        raise Invalid("That is this home's own key. Give the one that the team server's admin made for you.")
    try:
        hello = Link(asked).call("link/hello")
    except KenningError as error:
        raise KenningError(f"{error} Nothing was changed.") from None
    asked, old = replace(asked, user=hello["user"], space=hello["space"]), _current(home)
    if old and old.space != asked.space:
        client.connect(home).call("link/leave")
        say(f"What you stored as {old.user} stays at {old.url}.")
    team.save(home, asked)
    client.stop(home)  # It reads the link when it starts.
    say(f"Linked to {asked.url}, as {asked.user}. What is said from now on is kept there, with secrets removed.")


def unlink(home: Home, bring: bool) -> None:
    _refuse_variable()
    if old := _current(home):
        server = client.connect(home)
        with suppress(KenningError):  # It sends what is waiting. If that fails, the next step says why.
            server.send("POST", "system/wait", timeout=5)
        try:
            result = moved(server, leaving=True, bring=bring)
        except KenningError as error:
            if bring:
                raise Unavailable(f"{error} It is still linked. --no-copy unlinks it without your memory.") from None
            say("What you have forgotten on the team server may still be in this home's own store.")
        else:
            say(tally("Brought back", result["brought"]) if bring else "Nothing was brought back.")
        server.call("link/leave", bring=bring)
        say(f"Unlinked. What you stored as {old.user} stays at {old.url} until you forget it or an admin removes you.")
    elif not home.team.exists():
        say("This home was not linked to a team server.")
    home.team.unlink(missing_ok=True)
    client.stop(home)


def _current(home: Home) -> Team | None:
    with suppress(Invalid):  # A damaged file is replaced.
        return team.load(home)
    return None


def _key(given: str | None) -> str:
    if given is None and (key := os.environ.get("KENNING_API_KEY", "").strip()):
        return key
    if given in (None, "-") and sys.stdin.isatty():
        return str(click.prompt("Your key for the team server", hide_input=True, err=True)).strip()
    if given is None:
        raise Invalid("Give your key with --key. With `--key -` it is read from standard input, and is in no history.")
    return text_of((given,)).strip()


def _refuse_variable() -> None:
    if remote_url():
        raise Invalid(
            "KENNING_URL makes clients pass by this home's server, which does the forwarding. Unset it first."
        )
