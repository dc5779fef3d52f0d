"""Tasks: the jobs, and the commits."""

import re
from typing import Any

from pydantic import Field

from kenning.errors import NotFound
from kenning.memory import jobs, resources, sessions, tree
from kenning.server.call import Call
from kenning.server.routing import Input, Routes
from kenning.server.wire.messages import iso
from kenning.store import schema
from kenning.store.space import Record

routes = Routes()
_COMMIT, _ADD = "session_commit", "add_resource"


class Tasks(Input):
    task_type: str | None = None
    status: str | None = None
    resource_id: str | None = None
    limit: int = Field(50, ge=1, le=200)


@routes.on("GET", "/tasks")
def tasks(call: Call, given: Tasks) -> list[dict[str, Any]]:
    with call.memory.space.read() as rows:
        found = [of_commit(call, *one) for one in sessions.recent_commits(rows, given.limit, given.resource_id)]
        found += [of_job(call, job) for job in rows.all(schema.jobs, "", "-id", jobs.MAX_OPEN)]
    wanted = given.model_dump(exclude={"limit"}, exclude_none=True).items()
    return sorted((one for one in found if wanted <= one.items()), key=lambda one: -one["created_at"])[: given.limit]


@routes.on("GET", "/tasks/{id}")
def task(call: Call) -> dict[str, Any]:
    if named := re.fullmatch(r"(commit|job)-([0-9]{1,15})", call["id"]):
        with call.memory.space.read() as rows:
            if named[1] == "job":
                return of_job(call, jobs.get(rows, int(named[2])))
            for one in sessions.recent_commits(rows, 1, id=int(named[2])):
                return of_commit(call, *one)
    raise NotFound(f"There is no task {call['id']}.")


@routes.on("POST", "/tasks/{id}/cancel")
def cancel(call: Call) -> dict[str, Any]:
    if task(call)["status"] in jobs.OPEN:
        call.service.jobs.cancel(call.memory, int(call["id"].removeprefix("job-")))
    return task(call)


def of_commit(call: Call, commit: Record, session: str) -> dict[str, Any]:
    """A commit is complete when it returns: its messages could be recalled before it, and no model is run on them."""
    uri = call.uri(f"{tree.SESSIONS}/{session}/history/{sessions.archive_name(commit)}")
    result = {"session_id": session, "archive_uri": uri, "memories_extracted": {}}
    named = {"task_id": f"commit-{commit.id}", "task_type": _COMMIT, "resource_id": session}
    return named | _state("completed", commit.created_at, commit.created_at) | {"result": result}


def of_job(call: Call, job: Record) -> dict[str, Any]:
    is_add = job.kind == resources.KIND
    return {
        "task_id": f"job-{job.id}",
        "task_type": _ADD if is_add else job.kind,
        "resource_id": call.uri(job.subject) if is_add else job.subject,
        **_state(job.status, job.created_at, job.updated_at),
        "result": None if job.status != "completed" else added(call, job) if is_add else job.result,
        "error": job.error or None,
        "meta": job.progress,
    }


def added(call: Call, job: Record) -> dict[str, Any]:
    result = jobs.outcome(job)
    counts = {name: result[name] for name in ("created", "updated", "unchanged", "removed", "skipped")}
    return {
        "status": "success",
        "root_uri": call.uri(job.subject),
        "source_path": result["source"],
        "errors": [f"Skipped {one['path']}: {one['reason']}" for one in result["skips"]],
        "meta": counts,
        "context_count": counts["created"] + counts["updated"] + counts["unchanged"],
    }


def _state(status: str, created: int, updated: int) -> dict[str, Any]:
    return {
        "status": status,
        "stage": status,
        "created_at": created / 1000,
        "updated_at": updated / 1000,
        "created_at_iso": iso(created),
        "updated_at_iso": iso(updated),
        "processing_seconds": None if status in jobs.OPEN else (updated - created) / 1000,
        "error": None,
        "meta": {},
    }
