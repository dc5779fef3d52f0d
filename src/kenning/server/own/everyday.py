"""Remembering and recalling, and what a host calls in a conversation."""

from typing import Any

from pydantic import Field

from kenning import __version__
from kenning.distil import ledger, lending
from kenning.folders import Folder
from kenning.memory import explain, jobs, memories, projects, recall, tools, turns
from kenning.memory.addresses import SCHEME
from kenning.memory.projects import Mode
from kenning.memory.user import Memory
from kenning.server.call import Call
from kenning.server.routing import Input, Patience, Routes, Strings, Time

routes = Routes("/api/v1/kenning")


class InFolder(Input):
    folder: Folder | None = None
    peer: str | None = Field(None, pattern=r"^[\w.@-]+$", max_length=2000)
    """Names the project, for a caller that is in no folder."""

    @property
    def place(self) -> projects.Place:
        return self.folder or self.peer

    @property
    def top(self) -> str:
        return self.folder.top if self.folder else ""


class Status(InFolder):
    quickly: bool = False
    """Do not wait for an embedder that is loading."""


class Remember(InFolder):
    text: str
    general: bool = False
    replaces: Strings = []


class Recall(InFolder):
    query: str
    all_projects: bool = False
    max_tokens: int | None = Field(None, ge=64, le=32000)
    explain: bool = False
    as_of: Time | None = None


class Switch(InFolder):
    mode: Mode


class InConversation(InFolder):
    context: turns.Context
    patience: Patience = 0


class Step(InConversation):
    prompt: str = ""
    files: list[str] = []
    lends_model: bool = False
    manner: turns.Manner = turns.Manner()


class ToolUse(InConversation):
    arguments: Any = None


class Records(InFolder):
    host: str
    header: dict[str, Any]
    events: list[dict[str, Any]]


@routes.on("POST", "/status")
def status(call: Call, given: Status) -> dict[str, Any]:
    call.memory.capture.catch_up(2)
    call.distiller.wake(call.memory)  # The settings may have changed.
    call.memory.embedding.wait_until_loaded(0 if given.quickly else 3)
    with call.memory.space.read() as rows:
        server: dict[str, Any] = {"version": __version__, "home": str(call.memory.home.path), "jobs": jobs.recent(rows)}
        server["distillation"] = ledger.overview(rows, call.memory.settings())
    if call.identity.local and call.service.database.is_shared:
        server["database"] = call.service.database.name
    following = call.service.follower.summary() if call.identity.local else []
    server["vault"] = call.service.vault.state() if call.identity.local else None
    return server | call.memory.status(given.place) | {"following": following, "link": None}


@routes.on("POST", "/remember")
def remember(call: Call, given: Remember) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        file = memories.remember(rows, given.text, given.place, given.general, list(map(call.path, given.replaces)))
        project = None if given.general else projects.find(rows, given.place).name
    return {"uri": SCHEME + file.path, "text": file.text, "project": project}


@routes.on("POST", "/recall")
def recall_for_user(call: Call, given: Recall) -> dict[str, Any]:
    call.memory.get_ready(4)
    with call.memory.space.read() as rows:
        project = projects.find(rows, given.place)
        project.require(Mode.ON, Mode.READ_ONLY)
        ask = recall.Ask(given.query, project, given.all_projects, searching=True, as_of=given.as_of, top=given.top)
        found = recall.recall(call.memory, rows, ask, given.max_tokens or call.memory.settings().recall_tokens)
        explanation = {"explanation": explain.explain(rows, found)} if given.explain else {}
    entries = [
        {"uri": e.address, "date": e.date, "project": e.project, "score": found.score(e.share), "text": e.body}
        for e in found.entries
    ]
    return {"entries": entries, "rendered": found.rendered, **explanation}


@routes.on("POST", "/project")
def switch_project(call: Call, given: Switch) -> dict[str, Any]:
    with call.memory.space.write() as rows:
        return projects.switch(rows, given.place, given.mode).summary()


@routes.on("POST", "/step", quick=Memory.is_ready)
def before_step(call: Call, given: Step) -> dict[str, Any]:
    call.memory.get_ready(given.patience)
    with call.memory.space.read() as rows:
        added = turns.before_step(
            call.memory, rows, given.folder, given.prompt, given.files, given.context, given.manner
        )
    turns.record(call.memory, given.context, added)
    return vars(added) | ({"notice": lending.notice(call.memory)} if given.lends_model else {})


@routes.on("POST", "/tools/{name}")
def use_tool(call: Call, given: ToolUse) -> str:
    call.memory.get_ready(given.patience)
    return tools.run(call.service, call.identity, given.place, given.context, call["name"], given.arguments)


@routes.on("POST", "/capture", local=True)
def capture(call: Call, given: Records) -> dict[str, int]:
    return {"added": call.memory.capture.store(given.host, given.folder, given.header, given.events)}
