"""What Studio and DSH's panels show. None of these routes changes anything."""

from contextlib import suppress
from typing import Any, Literal

from pydantic import Field

from kenning.errors import NotFound
from kenning.hosts import registry
from kenning.memory import earlier, explain, projects, recall
from kenning.memory import given as record
from kenning.memory.passages import Scopes, within
from kenning.memory.views import conversation, finding, reading, shelves
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Id, Input, Numbered, Routes, Time
from kenning.store import schema
from kenning.store.space import Rows
from kenning.text.tokens import count_tokens

routes = Routes("/api/v1/kenning")
_OPENING = 80


class Within(InFolder):
    all_projects: bool = False

    def scopes(self, call: Call, rows: Rows) -> Scopes:
        return call.scopes(rows) if self.all_projects else call.scopes_in(rows, projects.find(rows, self.place))

    def ask(self, call: Call, rows: Rows, query: str, **more: Any) -> recall.Ask:
        everywhere = self.all_projects and not call.confined
        project = projects.find(rows, call.peer if call.confined else None if everywhere else self.place)
        project.require(projects.Mode.ON, projects.Mode.READ_ONLY)
        return recall.Ask(query, project, everywhere, **more)


class Search(Within):
    query: str
    host: str | None = None
    kind: Literal["conversation", "tool", "memory", "document", "skill"] | None = None
    since: Time | None = None
    until: Time | None = None


class Activity(Within):
    minutes_east: int = Field(0, ge=-1440, le=1440)


class Memories(Within):
    kind: str | None = None
    query: str = Field("", max_length=1000)
    offset: Id = 0


class At(Input):
    uri: str
    offset: Id = 0


class InSession(Input):
    session: str
    """Our id, or the host's own."""
    offset: Id = 0
    message: Id | None = None
    brief: bool = False
    """With no messages."""
    limit: int = Field(1, ge=1, le=100)


class Query(Within):
    query: str
    searching: bool = False
    """As the search tool does, with a lower gate and with the distilled memories."""


class Step(Numbered):
    session: str


@routes.on("POST", "/projects")
def list_projects(call: Call, given: InFolder) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        own, listed = projects.find(rows, given.place), shelves.all_projects(rows, call.scopes(rows))
    hosts = {name: reader.label for name, reader in registry.readers().items()}
    return {"projects": listed, "current": own.peer if own.id > 0 else "", "hosts": hosts}


@routes.on("POST", "/search")
def search(call: Call, given: Search) -> list[dict[str, Any]]:
    call.memory.get_ready(4)
    narrowing = recall.Narrowing(kinds=finding.KINDS.get(given.kind or ""), since=given.since, until=given.until)
    with call.memory.space.read() as rows:
        ask = given.ask(call, rows, given.query, searching=True, narrowing=narrowing)
        return finding.search(call.memory, rows, ask, given.host)


@routes.on("POST", "/activity")
def activity(call: Call, given: Activity) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        return finding.activity(call.memory, rows, given.scopes(call, rows), 60_000 * given.minutes_east)


@routes.on("POST", "/memories")
def list_memories(call: Call, given: Memories) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        return shelves.memories(rows, given.scopes(call, rows), given.kind, given.query, given.offset)


@routes.on("POST", "/directory")
def directory(call: Call, given: At) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        return shelves.directory(rows, call.path(given.uri), call.scopes(rows), given.offset)


@routes.on("POST", "/skills")
def list_skills(call: Call) -> list[dict[str, Any]]:
    with call.memory.space.read() as rows:
        return shelves.all_skills(rows)


@routes.on("POST", "/open")
def open_address(call: Call, given: At) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        return reading.opened(rows, call.path(given.uri), call.scopes(rows), given.offset)


@routes.on("POST", "/sessions/page")
def page(call: Call, given: InSession) -> dict[str, Any]:
    record.settle()
    with call.memory.space.read() as rows:
        session = earlier.named(rows, given.session, scopes := call.scopes(rows))
        about = earlier.summary(rows, session, call.memory.settings().titles)
        if given.brief:
            return about | {"total": about["messages"]}
        return about | conversation.page(rows, session, scopes, given.offset, given.message)


@routes.on("POST", "/sessions/message")
def message(call: Call, given: Numbered) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        if found := rows.first(schema.messages, id=given.id, **within(call.scopes(rows))):
            return conversation.one(found, whole=True)
    raise NotFound(f"There is no message {given.id}.")


@routes.on("POST", "/sessions/family")
def family(call: Call, given: InSession) -> list[dict[str, Any]]:
    with call.memory.space.read() as rows:
        session = earlier.named(rows, given.session, scopes := call.scopes(rows))
        return conversation.family(rows, session, scopes, call.memory.settings().titles)


@routes.on("POST", "/given")
def latest(call: Call, given: InSession) -> list[dict[str, Any]]:
    """A session's steps since its last few prompts, newest first. One that is not stored yet has none."""
    record.settle()
    with call.memory.space.read() as rows, suppress(NotFound):
        session = earlier.named(rows, given.session, call.scopes(rows))
        prompts = record.steps(rows, session.name, given.limit, prompt__ne=b"")
        steps = record.steps(rows, session.name, 200, time__ge=prompts[-1].time if prompts else 0)
        said = [conversation.prompt_of(rows, session, step) for step in steps]
        return [
            record.described(rows, step) | {"session": session.name, "prompt": prompt and prompt.text[:2000]}
            for step, prompt in zip(steps, said, strict=True)
        ]
    return []


@routes.on("POST", "/given/recent")
def recent(call: Call, given: Within) -> list[dict[str, Any]]:
    """The latest prompts that have a record, for the inspector."""
    record.settle()
    found = []
    with call.memory.space.read() as rows:
        for session in rows.all(schema.sessions, "", "-said_at", 10, **within(given.scopes(call, rows))):
            for step in record.steps(rows, session.name, 5, prompt__ne=b""):
                if prompt := conversation.prompt_of(rows, session, step):
                    about = {"id": step.id, "session": session.name, "time": step.time, "prompt": prompt.text[:300]}
                    found.append(about | {"tokens": step.record["tokens"].get("recall", 0)})
    return sorted(found, key=lambda one: -one["time"])[:20]


@routes.on("POST", "/given/inspect")
def inspect_step(call: Call, given: Step) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        session = earlier.named(rows, given.session, call.scopes(rows))
        if not (steps := record.steps(rows, session.name, id=given.id)) or not steps[0].record["why"]:
            raise NotFound(f"There is no record of that recall. Records are kept for {record.KEPT_DAYS} days.")
        told, prompt = record.described(rows, steps[0]), conversation.prompt_of(rows, session, steps[0])
        nothing = {"entries": [], "text": "", "exact": True, "gone": []}
        return next((one for one in told["blocks"] if one["part"] == "recall"), nothing) | {
            "query": prompt and prompt.text[:20_000],
            "message": prompt and prompt.id,
            "time": told["time"],
            "tokens": told["tokens"].get("recall", 0),
            "why": explain.worded(rows, steps[0].record["why"], _OPENING),
        }


@routes.on("POST", "/inspect")
def inspect(call: Call, given: Query) -> dict[str, Any]:
    """What a new conversation would be given for this prompt."""
    call.memory.get_ready(4)
    with call.memory.space.read() as rows:
        ask = given.ask(call, rows, given.query, searching=given.searching, top=given.top)
        found = recall.recall(call.memory, rows, ask, call.memory.settings().recall_tokens)
        why = explain.worded(rows, explain.weighed(found), _OPENING)
    entries = [record.entry(one, found.need) for one in found.entries]
    return {"entries": entries, "text": found.rendered, "tokens": count_tokens(found.rendered), "why": why}
