"""`kenning setup openviking`: copy its workspace, and point its clients here."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kenning import client, settings, settings_form
from kenning.cli.progress import follow
from kenning.cli.terminal import counted, say
from kenning.errors import Invalid, KenningError
from kenning.home import Home, remote_url, write_private
from kenning.hosts import edits, openviking

_NOUNS = {
    "memory": "memory file",
    "document": "document",
    "skill": "skill file",
    "session": "session",
    "message": "message",
    "user": "user",
}
_OVERRIDES = ("OPENVIKING_URL", "OPENVIKING_BASE_URL", "OPENVIKING_API_KEY", "OPENVIKING_BEARER_TOKEN")
_UNDO = "openviking.json"


def move_in(home: Home, workspace: Path | None) -> None:
    if remote_url():
        raise Invalid("KENNING_URL names another server, which cannot read this disk. Run this there, or unset it.")
    old, clients = openviking.server(workspace), openviking.clients()
    server = client.connect(home)
    before = server.call("status", quickly=True)
    begun = server.call("workspace", path=str(old.workspace), root_key=old.root_key)
    _report(old.workspace, result := follow(server, begun["job"], "Copying the workspace")["result"])
    who, me = _user_of(server, old, clients, result["owners"]), before["user"]
    changes: dict[str, str | int] = {"auth": old.auth} if old.auth != "local" else {}
    if who != me and not before["passages"]:
        changes["identity"] = who
    elif who != me:
        say(f"OpenViking's memory is that of {who}, and this home already has one as {me}. They are kept apart.")
        say(f'To use the first from this home, set identity = "{who}" in {home.settings}, and run `kenning stop`.')
    if (port := urlsplit(server.url).port or 0) != settings.load(home.settings).port:
        changes["port"] = port  # The usual one is taken, and these clients cannot follow a server that moves.
    if (text := settings_form.changed(edits.read_text(home.settings), changes)) != edits.read_text(home.settings):
        edits.rewrite(home.settings, text)
        client.stop(home)
        server = client.connect(home)
    _point_clients(home, server, old, clients)


def _report(workspace: Path, result: dict[str, Any]) -> None:
    counts = [counted(number, noun) for name, noun in _NOUNS.items() if (number := result["carried"].get(name))]
    say(f"Copied from {workspace}, which was not changed: {', '.join(counts) or 'nothing'}.")
    for one in result["left"]:
        more = f", and {one['count'] - len(one['paths']):,} more" * (one["count"] > len(one["paths"]))
        say(f"Not carried, because {one['reason'].rstrip('.')}:\n  " + "\n  ".join(one["paths"]) + more)
    say("Never carried: tags, access lists, watches, tasks, empty folders, and the overviews of folders and archives.")


def _user_of(server: client.Client, old: openviking.Server, clients: dict[str, Any], owners: list[str]) -> str:
    """Whom the clients act as."""
    if old.auth == "keys" and clients.get("api_key"):
        try:
            return str(server.call("whose", key=str(clients["api_key"])))
        except KenningError:
            say(f"The key in {openviking.client_file()} is no user's. `kenning admin key` makes a new one.")
    named = f"{clients.get('account') or 'default'}/{clients.get('user') or 'default'}"
    return owners[0] if len(owners) == 1 and old.auth == "local" else named


def _point_clients(home: Home, server: client.Client, old: openviking.Server, clients: dict[str, Any]) -> None:
    path, address = openviking.client_file(), urlsplit(str(clients.get("url") or "http://localhost"))
    if address.hostname not in ("localhost", "127.0.0.1", "0.0.0.0", "::1"):
        say(f"{path} names a server on {address.hostname}, not this one, and was left as it is.")
        return
    changes = {"url": server.url} | ({"api_key": home.key()} if old.auth == "local" else {})
    if not (undo := home.path / _UNDO).exists():
        write_private(undo, json.dumps({name: clients.get(name) for name in changes}).encode())
    backup = openviking.point_clients(changes)
    say(f"`ov`, the SDK and the plugins now use {server.url}, by {path}." + f" Backup: {backup}" * bool(backup))
    if names := [name for name in _OVERRIDES if os.environ.get(name)]:
        say(f"The environment overrides that file. Unset {' and '.join(names)}.")
    say("They cannot start the server: after a reboot, run `kenning start`.")
    say(
        f"For a script that names the old address itself, set port = {old.port} in {home.settings}, and run this again."
    )


def move_out(home: Home) -> bool:
    """Point the clients back, and return whether they had been pointed here."""
    if not (undo := home.path / _UNDO).exists():
        return False
    if openviking.client_file().exists():
        openviking.point_clients(json.loads(undo.read_bytes()))
    undo.unlink()
    say(f"OpenViking's clients use their old server again, by {openviking.client_file()}.")
    return True
