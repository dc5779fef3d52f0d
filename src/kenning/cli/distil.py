"""`kenning distil`."""

import sys

import click

from kenning import client
from kenning.cli import ledger
from kenning.cli.options import json_option
from kenning.cli.terminal import agrees, counted, here, say, show
from kenning.home import Home


@click.command()
@click.argument("session", required=False)
@click.option("--all", "everywhere", is_flag=True, help="Every project, not only this folder's.")
@click.option("--retry", is_flag=True, help="Try again now all that failed.")
@click.option("--imported", is_flag=True, help="Distil imported history, after an estimate of the cost.")
@click.option("--yes", is_flag=True, help="With --imported, do not ask.")
@json_option
def distil(session: str | None, everywhere: bool, retry: bool, imported: bool, yes: bool, as_json: bool) -> None:
    """Commit this project's pending turns, or one session's, for a model to sum up.

    This happens by itself when a conversation is long or idle. With an endpoint, the command waits for the result;
    DSH's model takes the job while DSH runs. Exits with 1 if a commit failed.
    """
    server, some = client.connect(Home()), {"folder": here(), "all_projects": everywhere}
    if imported:
        _imported(server, some | {"session": session}, yes, as_json)
        return
    failed = [one["id"] for one in server.call("status", quickly=True)["distillation"]["failures"]] if retry else []
    ids = server.call("commit", session=session, **some) if not retry else failed
    if retry:
        server.call("distil/retry")
    while not server.call("distil/wait", seconds=30):
        pass
    commits = [server.call("commits", id=id)[0] for id in ids]
    nothing = "Nothing had failed." if retry else "No turns are pending."
    show(commits, as_json, "\n\n".join(ledger.commit(one, in_full=False) for one in commits) or nothing)
    sys.exit(1 if any(one["state"] == "failed" for one in commits) else 0)


def _imported(server: client.Client, some: dict[str, object], yes: bool, as_json: bool) -> None:
    cost = server.call("distil/imported", **some)
    if not as_json:
        days = counted(cost["days"], "day")
        told = f"{counted(cost['sessions'], 'session')} would take about {counted(cost['calls'], 'call')}"
        say(
            f"{told} and {cost['tokens']:,} tokens: {days} under the cap."
            if cost["sessions"]
            else "No imported history is waiting."
        )
    go = bool(cost["sessions"]) and agrees("Send it to the model?", yes or None, default=False)
    if go:
        client.connect(Home()).call("distil/imported", go=True, **some)
    outcome = (
        "It is queued. `kenning status` shows how far it is." if go else "Nothing was queued. Pass --yes to go ahead."
    )
    if as_json or cost["sessions"]:
        show(cost | {"queued": go}, as_json, outcome)


COMMANDS: list[click.Command] = [distil]
