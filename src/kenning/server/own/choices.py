"""What DSH may use in a project."""

from typing import Annotated, Any

from pydantic import Field

from kenning.errors import Invalid
from kenning.memory import choices, projects
from kenning.server.call import Call
from kenning.server.own import library
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Routes, always

routes = Routes("/api/v1/kenning")


class Change(InFolder):
    kinds: list[choices.Kind]
    action: choices.Action
    names: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,200}$")]] = Field([], max_length=2000)


@routes.on("POST", "/choices", quick=always)
def offer(call: Call, given: InFolder) -> dict[str, Any]:
    """The stored skills come along, so that a prompt costs the plugin one request."""
    with call.memory.space.read() as rows:
        project = projects.find(rows, given.place)
        chosen = choices.of(rows, [project.id, *project.absorbs])
        return {"project": project.name, "choices": chosen, "skills": library.offered(rows, project)}


@routes.on("POST", "/choices/change")
def change(call: Call, given: Change) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        if (project := projects.ensure(rows, given.place)) is projects.NO_PROJECT:
            raise Invalid("The home folder is not a project. Run this in a project.")
        choices.change(rows, project.id, given.kinds, given.action, given.names)
    return offer(call, given)
