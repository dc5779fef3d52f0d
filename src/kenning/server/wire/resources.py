"""Uploads, and adding documents."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator
from starlette.datastructures import UploadFile

from kenning.documents import urls
from kenning.errors import Denied
from kenning.memory import jobs, uploads
from kenning.memory.library import resources
from kenning.memory.library.resources import Options, Source
from kenning.server.call import Call
from kenning.server.routing import Refusal, Routes, Strings
from kenning.server.wire import content, tasks

routes = Routes()


class Add(content.NoAcl):
    path: str | None = Field(None, max_length=8000)
    temp_file_id: str | None = None
    source_name: str | None = Field(None, max_length=2000)
    to: str | None = None
    parent: str | None = None
    wait: bool = False
    timeout: float | None = Field(None, ge=0, le=86_400)
    include: str | None = Field(None, max_length=2000)
    exclude: str | None = Field(None, max_length=2000)
    ignore_dirs: str | None = Field(None, max_length=2000)
    tags: Strings = []
    tag_mode: Literal["replace", "append", "clear"] = "replace"
    watch_interval: float | None = None
    add_type: str | None = None

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        if not (self.path or self.temp_file_id):
            raise ValueError("either path or temp_file_id must be given")
        if self.to and self.parent:
            raise ValueError("give to or parent, not both")
        if (self.watch_interval or 0) > 0 or self.add_type not in (None, "", "git"):
            raise ValueError("watches and connectors are not served; add the source again to update it")
        return self


@routes.on("POST", "/resources/temp_upload")
def upload(call: Call, given: UploadFile) -> dict[str, str]:
    return {"temp_file_id": uploads.keep(call.memory.home, call.memory.space, given.filename or "upload", given.file)}


@routes.on("POST", "/resources")
def add(call: Call, given: Add) -> dict[str, Any]:
    parent, to = call.path(given.parent or "viking://resources"), call.path(given.to) if given.to else None
    if given.temp_file_id:
        claimed = uploads.claim(call.memory.home, call.memory.space, given.temp_file_id)
        source = Source.of_upload(claimed, given.source_name)
    else:
        source = Source.of_url(remote(given.path or ""), public_only=True)
    excluded = _patterns(given.exclude) + _patterns(given.ignore_dirs)
    options = Options(_patterns(given.include), excluded, tuple(given.tags), given.tag_mode)
    id, root = resources.submit(call.service, call.memory, source, parent, to, options)
    if not given.wait:
        return {"status": "success", "root_uri": call.uri(root), "source_path": source.name, "task_id": f"job-{id}"}
    if not (done := outcome(call, id, given.timeout)):
        raise Refusal(504, "DEADLINE_EXCEEDED", f"It is still being added, as the task job-{id}.")
    return done | {"queue_status": content.indexing(call, wait=True)["queue_status"]}


def outcome(call: Call, id: int, seconds: float | None) -> dict[str, Any] | None:
    """None if the time ran out."""
    if not call.service.jobs.wait(call.memory, id, seconds):
        return None
    with call.memory.space.read() as rows:
        return tasks.added(call, jobs.get(rows, id))


def remote(path: str) -> str:
    if not urls.is_url(path):
        raise Denied("The server reads no path that a client names. Give a URL, upload the file, or use `kenning add`.")
    return path


def _patterns(text: str | None) -> tuple[str, ...]:
    return tuple(pattern.strip() for pattern in (text or "").split(",") if pattern.strip())
