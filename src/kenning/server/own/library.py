"""Documents, skills and jobs."""

from pathlib import Path
from typing import Any

from pydantic import Field

from kenning.documents import urls
from kenning.documents.limits import MAX_FILES
from kenning.memory import jobs, projects, turns, uploads
from kenning.memory.addresses import SCHEME
from kenning.memory.library import resources, skills
from kenning.memory.library.resources import Options, Source
from kenning.memory.projects import Mode
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Id, Input, Routes, always
from kenning.server.wire.resources import upload
from kenning.store.space import Rows
from kenning.text.redact import redact

routes = Routes("/api/v1/kenning")


class Add(InFolder):
    source: str = Field(pattern=r"^[^\x00]+$")
    """A URL, or a whole path on the caller's disk."""
    upload: str | None = None
    """What is at that path, from a caller whose disk the server cannot see."""
    name: str | None = Field(None, max_length=2000)
    """The upload's, if the end of `source` is not that."""
    skipped: list[tuple[str, str]] = Field([], max_length=MAX_FILES)
    """The paths that the caller left out of it, each with the reason."""
    general: bool = False
    shared: bool = False


class Await(Input):
    id: Id
    seconds: float = Field(0, ge=0, le=60)


class Named(Input):
    name: str


routes.on("POST", "/upload")(upload)


@routes.on("POST", "/add")
def add(call: Call, given: Add) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        parent = "resources" if given.shared else resources.home_for(rows, given.place, given.general)
    if given.upload:
        claimed = uploads.claim(call.memory.home, call.memory.space, given.upload)
        source = Source.of_upload(claimed, given.name or given.source, origin=f"{call.identity.user}:{given.source}")
    else:
        source = source_of(call, given.source)
    id, root = resources.submit(
        call.service, call.memory, source, parent, options=Options(skipped=tuple(given.skipped))
    )
    return {"job": id, "uri": SCHEME + root}


def source_of(call: Call, named: str) -> Source:
    if urls.is_url(named):
        return Source.of_url(named, public_only=not call.identity.local)
    call.require_local("name a path on its disk")
    return Source.of_path(Path(named))


@routes.on("POST", "/job", local=True)
def job(call: Call, given: Await) -> dict[str, Any]:
    call.service.jobs.wait(call.memory, given.id, given.seconds)
    with call.memory.space.read() as rows:
        found = jobs.get(rows, given.id)
    is_added = (found.kind, found.status) == (resources.KIND, "completed")
    return jobs.summary(found) | ({"summary": resources.summary(found.subject, found.result)} if is_added else {})


def offered(rows: Rows, project: projects.Project) -> list[dict[str, Any]]:
    """For a host's own list."""
    return [_offer(one) for one in _usable(rows, project)]


@routes.on("POST", "/skills/load", quick=always)
def load(call: Call, given: Named) -> dict[str, Any] | None:
    with call.memory.space.read() as rows:
        found = next((one for one in skills.usable(rows) if skills.portable_name(one) == given.name), None)
        return _offer(found) | {"content": skills.instructions(rows, found)} if found else None


@routes.on("POST", "/briefing")
def briefing(call: Call, given: InFolder) -> str:
    """What an MCP client is told when it connects."""
    with call.memory.space.read() as rows:
        usable = _usable(rows, projects.find(rows, given.place))
    return f"{turns.MCP_POLICY}\n{skills.catalogue(usable)}".strip()


def _usable(rows: Rows, project: projects.Project) -> list[skills.Skill]:
    return [] if project.mode == Mode.OFF else skills.usable(rows)


def _offer(skill: skills.Skill) -> dict[str, Any]:
    invocation = {"for_model": skill.for_model, "for_user": skill.for_user, "shared": skill.shared}
    return {"name": skills.portable_name(skill), "description": redact(skill.description), **invocation}
