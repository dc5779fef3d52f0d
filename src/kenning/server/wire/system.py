"""Health, status and waiting."""

import os
from typing import Any

from pydantic import Field

from kenning import __version__
from kenning.errors import NotFound
from kenning.home import proof
from kenning.memory import jobs
from kenning.server.call import Call
from kenning.server.routing import Envelope, Input, Refusal, Routes, always
from kenning.store import schema

probes, routes = Routes(""), Routes()
_MODES = {"none": "dev", "trusted": "trusted"}


class Health(Input):
    challenge: str = Field("", max_length=200)


class Wait(Input):
    timeout: float | None = Field(None, ge=0, le=86_400)


@probes.on("GET", "/health", quick=always)
def health(call: Call, given: Health) -> Envelope:
    access, who = call.request.app.state.access, call.identity
    fields = {"healthy": True, "version": __version__, "auth_mode": _MODES.get(access.mode, "api_key")}
    if who and access.mode != "none":
        fields |= {"account_id": who.account, "user_id": who.user, "role": who.role}
    if given.challenge:
        port = call.request.scope["server"][1]
        fields |= {"proof": proof(access.home_key, given.challenge, port), "pid": os.getpid()}
    return Envelope(fields)


@routes.on("GET", "/system/status")
def status(call: Call) -> dict[str, Any]:
    return {"initialized": True, "user": call.memory.space.owner}


@routes.on("POST", "/system/wait")
def wait(call: Call, given: Wait) -> dict[str, Any]:
    if not call.service.settle(call.memory, given.timeout):
        raise Refusal(504, "DEADLINE_EXCEEDED", f"Work was still under way after {given.timeout} seconds.")
    return queues(call)


def queues(call: Call) -> dict[str, Any]:
    embedding = call.memory.embedding
    errors = [{"message": embedding.state.detail}] if embedding.state.stage == "failed" else []
    return {
        "Embedding": {"processed": embedding.embedded, "requeue_count": 0, "error_count": len(errors), "errors": errors}
    }


@routes.on("GET", "/observer/system")
def observe(call: Call) -> dict[str, Any]:
    components = _components(call)
    errors = [f"{name} has errors" for name, one in components.items() if one["has_errors"]]
    return {"is_healthy": not errors, "errors": errors, "components": components}


@routes.on("GET", "/observer/{name}")
def observe_one(call: Call) -> dict[str, Any]:
    if component := _components(call).get(call["name"]):
        return component
    raise NotFound(f"Kenning has no component called {call['name']}.")


def _components(call: Call) -> dict[str, dict[str, Any]]:
    """`ov status` reads its figures out of these tables."""
    found, state = call.memory.status(None), call.memory.embedding.state
    with call.memory.space.read() as rows:
        pending, running, done, failed = (
            rows.count(schema.jobs, status=s) for s in (*jobs.OPEN, "completed", "failed")
        )
    embedded, provider = found["passages"] - found["unembedded"], call.memory.settings().embedder
    waiting = found["unembedded"] * (state.stage != "off")
    work: dict[str, tuple[int, ...]] = {
        "Embedding": (waiting, 0, embedded, 0, int(state.stage == "failed")),
        "AddResource": (pending, running, done, 0, failed),
    }
    work["TOTAL"] = tuple(map(sum, zip(*work.values(), strict=True)))
    tables = {
        "queue": _table(
            ("Queue", "Pending", "In Progress", "Processed", "Requeued", "Errors", "Total"),
            *((name, *counts, sum(counts)) for name, counts in work.items()),
        ),
        "vikingdb": _table(
            ("Collection", "Index Count", "Vector Count", "Status"),
            *((name, 1, embedded, "OK") for name in ("passages", "TOTAL")),
        ),
        "models": "Embedding Models:\n"
        + _table(("Model", "Provider", "Calls", "State"), (state.detail or "none", provider, embedded, state.stage)),
    }
    broken = {name: name == "models" and state.stage == "failed" for name in tables}
    return {
        name: {"name": name, "is_healthy": not broken[name], "has_errors": broken[name], "status": text}
        for name, text in tables.items()
    }


def _table(head: tuple[str, ...], *rows: tuple[object, ...]) -> str:
    widths = [max(len(str(cell)) for cell in column) + 2 for column in zip(head, *rows, strict=True)]
    rule = f"+{'+'.join('-' * width for width in widths)}+"
    first, *rest = (f"|{'|'.join(map(str.center, map(str, row), widths))}|" for row in (head, *rows))
    return "\n".join([rule, first, rule, *rest, rule])
