"""Tasks: the jobs, and the commits."""

import re
from collections import Counter
from typing import Any

from pydantic import Field

from kenning.errors import NotFound
from kenning.memory import jobs, memories, sessions, tree
from kenning.memory.addresses import SCHEME
from kenning.memory.library import resources
from kenning.records import DISTILLED
from kenning.server.call import Call
from kenning.server.routing import Input, Routes
from kenning.server.wire.messages import iso
from kenning.store import schema
from kenning.store.space import Record, Rows

routes = Routes()
_COMMIT, _ADD = "session_commit", "add_resource"
_STATUSES = {"waiting": "pending", "running": "running", "failed": "failed"}


class Tasks(Input):
    task_type: str | None = None
    status: str | None = None
    resource_id: str | None = None
    limit: int = Field(50, ge=1, le=200)


@routes.on("GET", "/tasks")
def tasks(call: Call, given: Tasks) -> list[dict[str, Any]]:
    with call.memory.space.read() as rows:
        most = jobs.MAX_OPEN if given.status else given.limit
        found = [of_commit(call, rows, *one) for one in sessions.recent_commits(rows, most, given.resource_id)]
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
                return of_commit(call, rows, *one)
    raise NotFound(f"There is no task {call['id']}.")


@routes.on("POST", "/tasks/{id}/cancel")
def cancel(call: Call) -> dict[str, Any]:
    if task(call)["status"] in jobs.OPEN and call["id"].startswith("job-"):
        call.service.jobs.cancel(call.memory, int(call["id"].removeprefix("job-")))
    return task(call)


def of_commit(call: Call, rows: Rows, commit: Record, session: str) -> dict[str, Any]:
    """With no endpoint to wait for, a commit is complete when it returns, and its result says what it waits for."""
    uri = call.uri(f"{tree.SESSIONS}/{session}/history/{sessions.archive_name(commit)}")
    settings = call.memory.settings()
    status = _STATUSES.get(commit.state, "completed") if settings.distil and settings.llm_url else "completed"
    result = {
        "session_id": session,
        "archive_uri": uri,
        "distillation": commit.state,
        "memories_extracted": extracted(rows, [commit.id]),
        "memory_diff_uri": f"{uri}/{tree.DIFF}" if commit.state in DISTILLED else None,
        "token_usage": {"total": {"total_tokens": commit.tokens}},
    }
    return {
        "task_id": f"commit-{commit.id}",
        "task_type": _COMMIT,
        "resource_id": session,
        **_state(status, commit.created_at, commit.updated_at),
        "result": result if status == "completed" else None,
        "error": commit.error if status == "failed" else None,
    }


def extracted(rows: Rows, commit_ids: list[int]) -> dict[str, int]:
    actions = rows.column(schema.versions, "action", commit_id=commit_ids)
    return dict(Counter("memory_write" if action == "add" else "memory_edit" for action in actions))


def memory_diff(call: Call, rows: Rows, commit: Record, archive: str) -> dict[str, Any]:
    operations: dict[str, list[dict[str, Any]]] = {"adds": [], "updates": [], "deletes": []}
    for one in memories.diff(rows, commit.id):
        named = {"uri": call.uri(one["uri"].removeprefix(SCHEME)), "memory_type": one["uri"].split("/")[-2]}
        if one["action"] == "replaced":
            operations["deletes"].append(named | {"deleted_content": one["text"]})
        elif one["action"] == "add":
            operations["adds"].append(named | {"after": one["text"]})
        else:
            operations["updates"].append(named | {"before": one["before"], "after": one["text"]})
    return {
        "archive_uri": call.uri(archive),
        "extracted_at": iso(commit.updated_at),
        "operations": operations,
        "summary": {f"total_{name}": len(listed) for name, listed in operations.items()},
    }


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
