"""The routes that, in a linked home, do a part of their work here and a part on the team server."""

from contextlib import suppress
from typing import Any

from pydantic import ConfigDict
from starlette.datastructures import UploadFile
from starlette.responses import Response

from kenning import __version__
from kenning.distil import ledger
from kenning.errors import Denied, NotFound, Unavailable
from kenning.memory import addresses, jobs, projects, tools, turns, uploads
from kenning.memory.history import hooks
from kenning.memory.projects import Mode
from kenning.memory.team import adding, moving, steps
from kenning.memory.team.link import encoded
from kenning.server.call import Call
from kenning.server.forwarding import catch_up, link_of, passed_on
from kenning.server.own import everyday, forgetting, library
from kenning.server.routing import Routes
from kenning.server.wire import system

routes = Routes("/api/v1")
_WRITING_TOOLS = (tools.Remember.name, tools.Forget.name, tools.AddSkill.name)


class Open(everyday.InFolder):
    """Its other fields are for the team server."""

    model_config = ConfigDict(extra="allow")


class Step(everyday.Step, Open):
    pass


def _require(call: Call, place: projects.Place, writing: bool) -> None:
    """What is switched off on this machine sends nothing, whether or not the team server knows of that."""
    with call.memory.space.read() as rows:
        projects.find(rows, place).require(Mode.ON, *[Mode.READ_ONLY] * (not writing))


@routes.on("POST", "/kenning/step")
def before_step(call: Call, given: Step) -> dict[str, Any]:
    step = catch_up(call, given.model_dump(exclude={"folder", "context", "manner"}))
    return steps.ask(call.memory, link_of(call), given.folder, given.context, turns.Manner(), **step)


@routes.on("POST", f"/kenning/tools/{tools.Receipt.name}")
def receipt_by_tool(call: Call, given: everyday.ToolUse) -> str:
    return tools.run(call.service, call.identity, given.folder, given.context, tools.Receipt.name, given.arguments)


@routes.on("POST", f"/kenning/tools/{tools.AddResource.name}")
def add_by_tool(call: Call, given: everyday.ToolUse) -> str:
    _require(call, given.folder, writing=True)
    source = tools.AddResource.model_validate(given.arguments).allowed(call.identity, given.folder)
    id = adding.submit(call.service, source, given.model_dump(include={"folder"}))
    return tools.added(call.service, call.memory, id)


@routes.on("POST", "/kenning/recall")
@routes.on("POST", "/kenning/journal")
@routes.on("POST", "/kenning/journal/summarise")
@routes.on("POST", "/kenning/tools/{name}")
def read(call: Call, given: Open) -> Response:
    _require(call, given.place, writing=call.request.path_params.get("name") in _WRITING_TOOLS)
    return passed_on(call, given.model_dump())


@routes.on("POST", "/kenning/remember")
@routes.on("POST", "/kenning/journal/note")
@routes.on("POST", "/kenning/handoff/receive")
def write(call: Call, given: Open) -> Response:
    body = given.model_dump()
    _require(call, None if body.get("general") is True else given.place, writing=True)
    return passed_on(call, body)


@routes.on("POST", "/kenning/add")
def add(call: Call, given: library.Add) -> dict[str, Any]:
    """Its address is not known until the job has ended."""
    _require(call, None if given.general or given.shared else given.place, writing=True)
    source = None if given.upload else library.source_of(call, given.source)
    asked = given.model_dump(exclude={"source", "upload", "name", "skipped"} if source else None)
    return {"job": adding.submit(call.service, source, asked), "uri": None}


@routes.on("POST", "/kenning/upload")
@routes.on("POST", "/resources/temp_upload")
def upload(call: Call, given: UploadFile) -> dict[str, str]:
    home, space = call.memory.home, call.memory.space
    with uploads.used(home, space, uploads.keep(home, space, given.filename or "upload", given.file)) as held:
        sent = adding.upload(call.memory, link_of(call), held.path, held.name, keeps_binaries=True)
    return {"temp_file_id": sent["upload"]}


@routes.on("POST", "/kenning/project")
def switch_project(call: Call, given: everyday.Switch) -> Any:
    everyday.switch_project(call, given)
    try:
        return link_of(call).call("project", **given.model_dump())
    except Unavailable as error:
        raise Unavailable(f"It is switched on this machine only. Run this again later. {error}") from None


@routes.on("POST", "/kenning/forget")
def forget(call: Call, given: forgetting.Forget) -> dict[str, Any]:
    """In both stores, unless the address is short or the account's: that means something else in each."""
    link = link_of(call)
    path = given.uri and addresses.parse(given.uri, link.team.user.partition("/")[2])
    own = given.model_copy(update={"uri": addresses.SCHEME + path} if path else {})
    if given.session is not None:  # The beginning of a name could fit another session in each store.
        with suppress(NotFound):
            found = link.call("sessions/page", session=given.session, brief=True)
            own = given.model_copy(update={"session": None, "uri": found["uri"], "recursive": True})
    is_in_both = path is None or (path.startswith("~") and not addresses.span(path))
    try:
        there: dict[str, Any] = link.post("forget", encoded(given.model_dump()))
    except NotFound:
        if is_in_both:
            return forgetting.forget_something(call, own)
        raise
    with suppress(NotFound):
        return _both(there, forgetting.forget_something(call, own)) if is_in_both else there
    return there


@routes.on("POST", "/kenning/redact")
def strike(call: Call, given: forgetting.Redact) -> dict[str, Any]:
    """The secret goes as it is, since the team server has to find it."""
    there = link_of(call).post("redact", encoded(given.model_dump()))
    return _both(there, forgetting.redact(call, given))


def _both(there: dict[str, Any], here: dict[str, Any]) -> dict[str, Any]:
    summary = f"On the team server:\n{there['summary']}\n\nOn this machine, from before the link:\n{here['summary']}"
    return there | {"found": True, "summary": summary, "here": here} if here["found"] else there


@routes.on("POST", "/kenning/status")
def status(call: Call, given: everyday.Status) -> dict[str, Any]:
    """While the team server is out of reach, this still answers, and says so."""
    link, memory = link_of(call), call.memory
    memory.capture.catch_up(2)
    here = memory.status(given.place)
    with memory.space.read() as rows:
        here["jobs"], has_moved = jobs.recent(rows), moving.has_moved(rows, link)
        here["distillation"] = ledger.overview(rows, memory.settings())
    here |= {"version": __version__, "home": str(memory.home.path), "vault": None}
    here["following"] = call.service.follower.summary() if call.identity.local else []
    about: dict[str, Any] = {
        "url": link.team.url,
        "user": link.team.user,
        "problem": "",
        "unsent": link.problem,
        "version": None,
    }
    about["unmoved"] = not has_moved and bool(here["passages"])
    try:
        there: dict[str, Any] = link.call("status", **given.model_dump())
    except (Unavailable, Denied) as error:
        return here | {"link": about | {"problem": str(error)}}
    own = ("version", "home", "vault", "following", "backlog", "gaps", "settings_problem")
    found = there | {name: here[name] for name in own} | {"link": about | {"version": there["version"]}}
    found |= {name: here[name] and there[name] for name in ("recall", "capture")}
    found["project"] = there["project"] if here["project"]["mode"] == Mode.ON else here["project"]
    return found | {"jobs": here["jobs"] + there["jobs"]}


@routes.on("POST", "/system/wait")
def wait(call: Call, given: system.Wait) -> Response:
    call.service.settle(call.memory, given.timeout)
    hooks.of(call.memory).logs.catch_up(given.timeout or 60)
    return passed_on(call, given.model_dump())
