"""Importing and following agents' histories, and the sessions of every host."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from kenning.errors import Invalid
from kenning.memory import earlier, projects
from kenning.memory.history import imports
from kenning.memory.history.logs import Filters
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Id, Input, Routes, Time

routes = Routes("/api/v1/kenning")
_Name = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=4096)]


class Surroundings(Input):
    variables: dict[_Name, _Name] | None = None
    """The caller's environment variables that name folders. With none, the server's own apply."""


class Import(Surroundings):
    paths: list[_Name] = []
    hosts: list[str] = []
    project: _Name | None = None
    since: Time | None = None
    until: Time | None = None
    dry_run: bool = False


class Follow(Input):
    host: str | None = None
    on: bool | None = None
    """With none, nothing is switched."""


class Listing(InFolder):
    all_projects: bool = False
    host: str | None = None
    query: str | None = None
    limit: int = Field(20, ge=1, le=100_000)
    offset: Id = 0


class Named(Input):
    id: str


@routes.on("POST", "/histories", local=True)
def histories(call: Call, given: Surroundings) -> list[dict[str, Any]]:
    call.require_local("have it look for histories on its disk")
    return imports.survey(call.memory, given.variables)


@routes.on("POST", "/import", local=True)
def start_import(call: Call, given: Import) -> dict[str, int]:
    call.require_local("have it read histories from its disk")
    if relative := [path for path in given.paths if not Path(path).is_absolute()]:
        raise Invalid(f"{relative[0]} is not a whole path.")
    if given.since is not None and given.until is not None and given.since >= given.until:
        raise Invalid("The period is empty: since must come before until.")
    filters = Filters(given.project, given.since, given.until)
    id = imports.submit(call.memory, imports.Order(given.paths, given.hosts, filters, given.variables, given.dry_run))
    call.service.jobs.wake(call.memory, imports.KIND)
    return {"job": id}


@routes.on("POST", "/follow", local=True)
def follow(call: Call, given: Follow) -> list[dict[str, Any]]:
    call.require_local("see or switch what it follows")
    if given.on is not None:
        call.service.follower.switch(given.host, given.on)
    return call.service.follower.summary(given.host)


@routes.on("POST", "/sessions")
def list_sessions(call: Call, given: Listing) -> dict[str, Any]:
    call.memory.get_ready(4 if given.query else 1)
    with call.memory.space.read() as rows:
        project = projects.find(rows, given.place)
        scopes = call.scopes(rows) if given.all_projects else call.scopes_in(rows, project)
        every = earlier.newest(rows, scopes, given.host)
        if given.query is None:
            found = [(session, "") for session in every]
        else:
            if not given.all_projects:
                project.require(projects.Mode.ON, projects.Mode.READ_ONLY)
            asker = projects.NO_PROJECT if given.all_projects else project
            found = earlier.search(call.memory, rows, given.query, asker, every)
        page = found[given.offset :][: given.limit]
        titled = call.memory.settings().titles
        listed = [earlier.summary(rows, one, titled) | ({"match": text} if text else {}) for one, text in page]
    return {"sessions": listed, "total": len(found)}


@routes.on("POST", "/sessions/show")
def show_session(call: Call, given: Named) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        session = earlier.named(rows, given.id, scopes := call.scopes(rows))
        about = earlier.summary(rows, session, call.memory.settings().titles)
        return about | {"transcript": earlier.said(rows, session, scopes)}
