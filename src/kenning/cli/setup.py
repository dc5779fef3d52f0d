"""`kenning setup` and `kenning uninstall`."""

import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, Progress, TextColumn

from kenning import client, settings
from kenning.cli import borrow, dsh, history, openviking, report, wiring
from kenning.cli.terminal import say
from kenning.errors import Invalid, KenningError, Unavailable
from kenning.home import Home, write_private
from kenning.hosts import openviking as its_files

_NO_HOST = (
    "No agent was found: not DeepSeek Harness, Claude Code or Codex. Start yours once, or set DSH_HOME, "
    "CLAUDE_CONFIG_DIR or CODEX_HOME, then run `kenning setup` again."
)
_STAGES = {"downloading": "Downloading the embedding model", "building": "Building it", "calibrating": "Calibrating it"}


@dataclass(frozen=True)
class Asked:
    """A flag that is None was not given."""

    host: str | None
    profiles: tuple[str, ...]
    stop_log_upload: bool | None
    replace_openviking: bool | None
    workspace: Path | None
    import_history: bool | None
    url: str | None = None
    key: str | None = None
    allow_http: bool = False
    local: bool = False
    no_copy: bool = False


def set_up(home: Home, asked: Asked) -> bool:
    """Return whether everything that was asked for works."""
    home.create()
    settings.load(home.settings)
    if not home.settings.exists():
        write_private(home.settings, settings.TEMPLATE.encode())
    _link(home, asked)
    if asked.local and not (asked.host or asked.profiles):  # It connects no agent, so it may follow an uninstall.
        client.stop(home)
        say(f"Your memory is kept in {home.path}.")
        return True
    if client.stop(home):  # It may be an older release's, or not know of the link.
        say("Stopped the running server, to start it anew.")
    client.connect(home).close()  # It fetches the embedding model meanwhile.
    complete = True
    if asked.host == "openviking":
        openviking.move_in(home, asked.workspace)
    else:
        complete = _connect(home, asked)
    server = client.connect(home)
    found = _await_embedder(server)
    say(f"Search uses {report.search(found)}.")
    _try_it(server)
    if asked.host != "openviking" or asked.import_history:
        history.offer(server, asked.import_history)
    link = found.get("link")
    say(f"Your memory is kept at {link['url']}." if link else f"Your memory is kept in {home.path}.")
    if link and link["unmoved"]:
        say(f"What was stored in {home.path} before is not recalled now. `kenning move` copies it there.")
    if asked.host is None and its_files.server_file().exists():
        say("OpenViking is here too. `kenning setup openviking` copies its data, and points its clients at Kenning.")
    return complete


def _link(home: Home, asked: Asked) -> None:
    if (asked.url is None and (asked.key or asked.allow_http)) or (asked.no_copy and not asked.local):
        raise Invalid("--key and --allow-http go with --url, and --no-copy with --local.")
    if asked.url is not None and asked.local:
        raise Invalid("Choose one: --url links this home to a team server, and --local unlinks it.")
    if asked.url is not None or asked.local:
        from kenning.cli import linking

        if asked.url is None:
            linking.unlink(home, bring=not asked.no_copy)
        else:
            linking.link(home, asked.url, asked.key, asked.allow_http)


def _connect(home: Home, asked: Asked) -> bool:
    host = asked.host or ("dsh" if asked.profiles else None)
    outcomes = []
    if host == "dsh" or (host is None and dsh.is_present()):
        outcomes.append(dsh.set_up(home, asked.profiles, asked.replace_openviking, asked.stop_log_upload))
    for name, kind in wiring.KINDS.items():
        if host == name or (host is None and kind.is_present()):
            outcomes.append(wiring.set_up(home, kind, asked.replace_openviking))
    if not outcomes:
        say(_NO_HOST)
    return all(outcomes)


def _await_embedder(server: client.Client) -> dict[str, Any]:
    found: dict[str, Any] = server.call("status", quickly=True)
    if problem := (found.get("link") or {}).get("problem"):
        raise Unavailable(problem)
    with Progress(
        TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[size]}"), transient=True
    ) as bar:
        task = bar.add_task("", total=None, size="")
        while (state := found["embedder"])["stage"] not in ("ready", "failed", "off"):
            size = f"{state['done'] / 1e6:.0f} of {state['total'] / 1e6:.0f} MB" if state["total"] else ""
            description = _STAGES.get(state["stage"], "Loading the embedding model")
            bar.update(task, description=description, completed=state["done"], total=state["total"] or None, size=size)
            time.sleep(0.1)
            found = server.call("status", quickly=True)
    return found


def _try_it(server: client.Client) -> None:
    word = f"heron-{secrets.randbelow(9000) + 1000}"
    sentence, question = f"The code word for Kenning's setup check is {word}.", "What is the setup check's code word?"
    kept = server.call("remember", text=sentence)
    try:
        found = server.call("recall", query=question)
    finally:
        server.call("forget", uri=kept["uri"])
    if sentence not in found["rendered"]:
        raise Unavailable("A test sentence was stored but not recalled. Run `kenning doctor`.")
    say(f"\n  Stored:   {sentence}\n  Asked:    {question}\n  Recalled: {word}, and then forgot it.\n")


def take_down(home: Home, host: str | None, names: list[str]) -> bool:
    host = host or ("dsh" if names else None)
    if host in (None, "openviking") and not openviking.move_out(home) and host:
        say("OpenViking's clients were not pointed at Kenning.")
    outcomes = []
    if host == "dsh" or (host is None and dsh.is_present()):
        outcomes.append(dsh.take_down(names))
    if host in (None, "dsh") and not (names and dsh.is_connected()):
        borrow.take_down(home)
    for name, kind in wiring.KINDS.items():
        if host == name or (host is None and kind.is_present()):
            outcomes.append(wiring.take_down(kind))
    if host != "openviking" and home.database.exists():
        try:
            if history.stop_following(client.connect(home), host):
                say("Its logs are no longer followed." if host else "No agent's logs are followed any more.")
        except KenningError as error:
            say(f"Logs that were followed still are: {error}")
    if host != "openviking" and not (dsh.is_connected() or wiring.any_connected()):
        client.stop(home)
    if home.team.exists():
        say("This home is still linked to a team server, and holds your key. `kenning setup --local` undoes that.")
    say(
        f"Your memory is kept in {home.path}. "
        "To erase it, close your agents, run `kenning stop` and delete that folder."
    )
    return all(outcomes)
