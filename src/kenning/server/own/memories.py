"""A memory's history, and changing it."""

from typing import Any

from kenning.distil import ledger
from kenning.errors import Invalid
from kenning.memory import memories
from kenning.server.call import Call
from kenning.server.routing import Input, Numbered, Routes
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text import markup

routes = Routes("/api/v1/kenning")


class At(Input):
    uri: str

    def memory(self, call: Call, rows: Rows) -> Record:
        return memories.get(rows, call.path(self.uri), call.scopes(rows))


class Edit(At):
    text: str
    seen: str | None = None
    """The text that the edit began from. If the memory has changed since, that change is a version behind this one."""


class Pin(At):
    on: bool = True


@routes.on("POST", "/memory/history")
def history(call: Call, given: At) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        file = given.memory(call, rows)
        found: dict[str, Any] = memories.history(rows, file)
        found |= {"pinned": bool(file.pinned), "standing": file.standing}
    before = ""
    for version in found["versions"]:
        version["difference"], before = markup.difference(before, version["text"]), version["text"]
    return found


@routes.on("POST", "/memory/pin")
def pin(call: Call, given: Pin) -> None:
    """A pinned memory opens every conversation in its project, ahead of the other standing ones."""
    with call.memory.space.write() as rows:
        if (file := given.memory(call, rows)).replaced_by and given.on:
            raise Invalid("This memory is outdated. Pin the one that replaced it.")
        rows.update(schema.files, {"pinned": given.on or None}, id=file.id)


@routes.on("POST", "/memory/edit")
def edit(call: Call, given: Edit) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        old = given.memory(call, rows)
        overtaken = given.seen is not None and given.seen != old.text
        return memories.history(rows, memories.edit(rows, old, given.text)) | {"overtaken": overtaken}


@routes.on("POST", "/memory/undo")
def undo(call: Call, given: At) -> list[str]:
    with call.memory.space.write() as rows:
        return [memories.undo(rows, given.memory(call, rows))]


@routes.on("POST", "/commit/undo")
def undo_commit(call: Call, given: Numbered) -> list[str]:
    with call.memory.space.write() as rows:
        return memories.undo_commit(rows, ledger.get(rows, given.id).id)
