"""Pinned notes and the vault. They are on the server's disk, so only its own key reaches them."""

from pathlib import Path
from typing import Any

from pydantic import Field

from kenning.errors import Invalid
from kenning.memory.markdown import pins
from kenning.memory.markdown.vault import Vault
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Routes

routes = Routes("/api/v1/kenning", local=True)


class OnDisk(InFolder):
    path: str = Field(pattern=r"^[^\x00]+$", max_length=4096)


class Pin(OnDisk):
    general: bool = False


@routes.on("POST", "/pins")
def list_pins(call: Call, given: InFolder) -> list[dict[str, Any]]:
    call.require_local("see what is pinned from its disk")
    with call.memory.space.read() as rows:
        return pins.listing(rows, given.place)


@routes.on("POST", "/pin")
def pin(call: Call, given: Pin) -> list[dict[str, Any]]:
    path = _path(call, given)
    with call.memory.space.write() as rows:
        pins.pin(rows, path, given.place, given.general)
    return list_pins(call, given)


@routes.on("POST", "/unpin")
def unpin(call: Call, given: OnDisk) -> list[dict[str, Any]]:
    path = _path(call, given)
    with call.memory.space.write() as rows:
        pins.unpin(rows, path, given.place)
    return list_pins(call, given)


@routes.on("POST", "/vault")
def sync_vault(call: Call) -> dict[str, Any]:
    """Syncs first, so that the state is never stale."""
    _vault(call).sync()
    return _vault(call).state()


@routes.on("POST", "/vault/on")
def start_vault(call: Call, given: OnDisk) -> dict[str, Any]:
    _vault(call).keep_in(_path(call, given))
    return _vault(call).state()


@routes.on("POST", "/vault/off")
def stop_vault(call: Call) -> dict[str, Any]:
    _vault(call).stop()
    return _vault(call).state()


def _vault(call: Call) -> Vault:
    call.require_local("use the vault on its disk")
    if call.memory.link:
        raise Invalid(
            "The vault rests while this home is linked to a team server. `kenning export` writes plain files."
        )
    return call.service.vault


def _path(call: Call, given: OnDisk) -> Path:
    call.require_local("name a path on its disk")
    if not (path := Path(given.path)).is_absolute():
        raise Invalid(f"Give a whole path, not {given.path}.")
    return path
