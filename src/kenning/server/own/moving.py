"""Moving in from OpenViking, and taking everything out as plain files."""

import tempfile
from typing import Any

from starlette.responses import Response

from kenning.errors import NotFound
from kenning.memory import accounts, export, jobs
from kenning.server.call import Call
from kenning.server.routing import Input, Routes, attachment
from kenning.server.wire import workspace

routes = Routes("/api/v1/kenning")


class Workspace(Input):
    path: str
    root_key: str | None = None


class Key(Input):
    key: str


@routes.on("POST", "/workspace", local=True)
def copy_workspace(call: Call, given: Workspace) -> dict[str, Any]:
    call.require_local("copy a workspace")
    with call.memory.space.write() as rows:
        if given.root_key:
            accounts.keep_root_key(rows, given.root_key)
        id = jobs.add(rows, workspace.KIND, given.path, {})
    call.service.jobs.wake(call.memory, workspace.KIND)
    return {"job": id}


@routes.on("POST", "/whose", local=True)
def whose(call: Call, given: Key) -> str:
    call.require_local("ask whose a key is")
    with call.service.space.read() as rows:
        holder = accounts.holder(rows, given.key)
    if holder is None or holder == accounts.ROOT:
        raise NotFound("That key is no user's.")
    return f"{holder.account}/{holder.user}"


@routes.on("POST", "/export")
def export_all(call: Call) -> Response:
    file = tempfile.TemporaryFile(dir=call.service.home.path)  # noqa: SIM115  (the response closes it)
    with call.memory.space.read() as rows:
        export.write_zip(rows, file)
    return attachment(file, "kenning.zip")
