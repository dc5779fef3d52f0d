"""OpenViking's two settings files: its server's, and its clients'."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kenning.errors import Invalid, NotFound
from kenning.home import expanded
from kenning.hosts import edits
from kenning.hosts.reading.values import obj


def server_file() -> Path:
    return expanded(os.environ.get("OPENVIKING_CONFIG_FILE") or "~/.openviking/ov.conf")


def client_file() -> Path:
    return expanded(os.environ.get("OPENVIKING_CLI_CONFIG_FILE") or "~/.openviking/ovcli.conf")


@dataclass(frozen=True)
class Server:
    workspace: Path
    auth: str
    """In Kenning's words: `local`, `keys` or `trusted`."""
    root_key: str | None
    port: int


def server(workspace: Path | None) -> Server:
    path = server_file()
    if not (workspace or path.exists()):
        raise NotFound(f"OpenViking's settings are not at {path}. Set OPENVIKING_CONFIG_FILE, or pass --workspace.")
    config = edits.read_table(path)
    storage, listening = obj(config, "storage"), obj(config, "server")
    if obj(config, "encryption").get("enabled") or obj(storage, "agfs").get("backend", "local") != "local":
        raise Invalid(
            "OpenViking's files are encrypted, or not on this disk. While it runs, make a pack with `ov backup`; "
            "then point `ov` at Kenning and run `ov restore`."
        )
    root_key = os.path.expandvars(str(listening.get("root_api_key") or "")) or None
    root_key = None if root_key and root_key.startswith("$") else root_key  # The variable is not set here.
    auth = "trusted" if listening.get("auth_mode") == "trusted" else "keys"
    try:
        port = TypeAdapter(int).validate_python(listening.get("port", 1933))
    except ValidationError:
        raise Invalid(f"server.port in {path} must be a whole number. Nothing was changed.") from None
    return Server(_workspace(workspace, storage, path), auth if root_key else "local", root_key, port)


def _workspace(given: Path | None, storage: dict[str, Any], config: Path) -> Path:
    """A relative path depends on where the server was started, so the likely places are tried."""
    named = given or expanded(os.path.expandvars(str(storage.get("workspace") or "./data")))
    bases = [Path.cwd()] if given else [config.parent, Path.cwd(), Path.home()]
    found = {(base / named).resolve() for base in bases if (base / named / "viking").is_dir()}
    if len(found) != 1:
        trouble = f"could be {' or '.join(sorted(map(str, found)))}" if found else "was not found"
        raise NotFound(f"OpenViking's workspace, {named}, {trouble}. Name it with --workspace.")
    return found.pop()


def clients() -> dict[str, Any]:
    return edits.read_table(client_file())


def point_clients(changes: Mapping[str, str | None]) -> Path | None:
    """None removes a setting. Returns where the old file went."""
    path, old = client_file(), clients()
    new = {name: value for name, value in {**old, **changes}.items() if changes.get(name, "") is not None}
    if path.exists():
        path.chmod(0o600)  # It is about to hold a key.
    return edits.rewrite(path, json.dumps(new, indent=2, ensure_ascii=False) + "\n") if new != old else None
