"""Health, status and waiting."""

import os
from typing import Any

from pydantic import Field

from kenning import __version__
from kenning.home import proof
from kenning.server.routing import Call, Envelope, Input, Refusal, Routes, always

probes, routes = Routes(""), Routes()


class Health(Input):
    challenge: str = Field("", max_length=200)


class Wait(Input):
    timeout: float | None = Field(None, ge=0, le=86_400)


@probes.on("GET", "/health", quick=always)
def health(call: Call, given: Health) -> Envelope:
    state, space = call.request.app.state, call.memory.space
    fields = {"healthy": True, "version": __version__, "auth_mode": state.auth_mode}
    if call.request.state.identified:
        fields |= {"account_id": space.account, "user_id": space.owner, "role": "admin"}
    if given.challenge:
        fields |= {"proof": proof(state.key, given.challenge, call.request.scope["server"][1]), "pid": os.getpid()}
    return Envelope(fields)


@probes.on("GET", "/ready")
def ready(call: Call) -> Envelope:
    with call.memory.space.read() as rows:
        rows.version()
    return Envelope({"status": "ready", "checks": {"database": "ok", "embedding": call.memory.embedding.state.stage}})


@routes.on("GET", "/system/status")
def status(call: Call) -> dict[str, Any]:
    return {"initialized": True, "user": call.memory.space.owner}


@routes.on("POST", "/system/wait")
def wait(call: Call, given: Wait) -> dict[str, Any]:
    if not call.memory.settle(given.timeout):
        raise Refusal(504, "DEADLINE_EXCEEDED", f"Work was still under way after {given.timeout} seconds.")
    return queues(call)


def queues(call: Call) -> dict[str, Any]:
    embedding = call.memory.embedding
    errors = [{"message": embedding.state.detail}] if embedding.state.stage == "failed" else []
    return {
        "Embedding": {"processed": embedding.embedded, "requeue_count": 0, "error_count": len(errors), "errors": errors}
    }
