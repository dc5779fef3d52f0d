"""The model's tools. Their definitions are generated into the DSH bundle, and are paid for in every request."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, Field

from kenning.delivery import page as receipt_page
from kenning.delivery import receipt as delivery
from kenning.documents import listing, urls
from kenning.errors import Denied, Invalid
from kenning.folders import Folder
from kenning.memory import (
    addresses,
    block,
    deliveries,
    earlier,
    jobs,
    memories,
    passages,
    places,
    projects,
    recall,
    sessions,
    tree,
    turns,
)
from kenning.memory.accounts import Identity
from kenning.memory.addresses import SCHEME
from kenning.memory.block import Entry, Piece
from kenning.memory.forgetting import forget
from kenning.memory.library import resources, skills
from kenning.memory.projects import Mode, Place, Project
from kenning.memory.service import Service
from kenning.memory.threads import outline, render
from kenning.memory.user import Memory
from kenning.records import Kind, ToolCall
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.redact import redact
from kenning.text.tokens import clip

_AROUND = 3
_PAGE = 20
_LISTED, _RECENT = 40, 10
_ADD_SECONDS = 3


@dataclass(frozen=True)
class Caller:
    service: Service
    identity: Identity
    memory: Memory
    place: Place
    project: Project
    context: turns.Context

    def scopes(self, rows: Rows, everywhere: bool) -> list[int]:
        return projects.all_scopes(rows) if everywhere else self.project.scopes

    def path(self, address: str) -> str:
        return addresses.parse(address, self.memory.space.owner)


class Tool(BaseModel):
    name: ClassVar[str]

    def run(self, caller: Caller) -> str:
        raise NotImplementedError


class Search(Tool):
    """Search this project's earlier conversations, saved notes and documents."""

    name = "memory_search"
    query: str
    all_projects: bool = Field(False, description="Only if the user asks about other projects")

    def run(self, caller: Caller) -> str:
        with caller.memory.space.read() as rows:
            own = turns.own_passages(rows, caller.context)
            ask = recall.Ask(
                self.query,
                caller.project,
                self.all_projects,
                searching=True,
                in_conversation=own,
                top=getattr(caller.place, "top", ""),
            )
            found = recall.recall(caller.memory, rows, ask, caller.memory.settings().recall_tokens)
        return found.rendered or "The search ran, and nothing stored matches."


class Read(Tool):
    """Read a viking:// address in full, with its surrounding turns."""

    name = "memory_read"
    uri: str
    offset: int = Field(0, ge=0, le=10**7, description="For the next page")
    all_projects: bool = False

    def run(self, caller: Caller) -> str:
        path = caller.path(self.uri)
        with caller.memory.space.read() as rows:
            scopes = caller.scopes(rows, self.all_projects)
            core = passages.require(rows, path, scopes) if addresses.span(path) else []
            found = (
                passages.around(rows, core, _AROUND, scopes)
                if core
                else _whole(rows, path, scopes, self.offset + _PAGE + 1)
            )
            page, others = found[self.offset : self.offset + _PAGE], recall.other_projects(rows, caller.project)
            entries = [Entry([_piece(rows, row, row in core)], others.get(row.scope, "")) for row in page]
        more = f"\nThere is more: read again with offset {self.offset + _PAGE}." * (len(found) > self.offset + _PAGE)
        return block.render(entries) + more if entries else "There is no text there."


class Browse(Tool):
    """List this project's saved notes and recent sessions of any agent, or a viking:// directory."""

    name = "memory_browse"
    uri: str = ""
    offset: int = Field(0, ge=0, le=10**7)
    all_projects: bool = False

    def run(self, caller: Caller) -> str:
        path = caller.path(self.uri or f"{SCHEME}~")
        with caller.memory.space.read() as rows:
            scopes = caller.scopes(rows, self.all_projects)
            if path == tree.SESSIONS:
                return _sessions(rows, scopes, self.offset)
            if self.uri:
                nodes = sorted(tree.children(rows, path, scopes), key=lambda node: -node.time)
                lines = [f"{SCHEME}{node.path}{'/' * node.is_dir}" for node in nodes]
            else:
                notes = rows.all(schema.files, "path updated_at text", "-updated_at", standing=True, scope=scopes)
                recent = rows.all(schema.sessions, "", "-said_at -id", _RECENT + 1, scope=scopes)
                lines = [_session_line(rows, row, scopes) for row in recent[:_RECENT]]
                lines += [f"{SCHEME}{tree.SESSIONS}/ has older sessions"] * (len(recent) > _RECENT)
                lines += [_line(*note) for note in notes]
                lines += [f"{SCHEME}{path}/" for path in _libraries(rows, caller.project)]
        return _listing(lines[self.offset :][: 2 * _LISTED], self.offset, len(lines))


class Outline(Tool):
    """A session's goal, requirements, decisions, todos, files and commands."""

    name = "memory_outline"
    session: str = Field("", description="This one, unless named")
    receipts: bool = Field(False, description="List instead how each turn ended, and whether it passed")
    offset: int = Field(0, ge=0, le=10**7)

    def run(self, caller: Caller) -> str:
        scopes, has_receipts = caller.project.scopes, caller.memory.settings().turn_receipts
        if self.receipts and not has_receipts:
            raise Denied("Turn receipts are switched off in Kenning's settings.")
        with caller.memory.space.read() as rows:
            session = earlier.named(rows, self.session, scopes) if self.session else _own_session(rows, caller)
            found = outline.build(rows, session, scopes)
        if self.receipts:
            page = found.turns[::-1][self.offset :][:_LISTED]
            return _listing(list(map(render.receipt, page)), self.offset, len(found.turns))
        lines = render.whole(found, has_receipts)
        return _listing(lines[self.offset :][: 2 * _LISTED], self.offset, len(lines), "more")


class Remember(Tool):
    """Save one lasting fact, rule or decision, as a sentence that stands alone."""

    name = "memory_remember"
    text: str
    general: bool = Field(False, description="A personal preference, for every project")
    replaces: str = Field("", description="The address of an entry that this makes outdated")

    def run(self, caller: Caller) -> str:
        caller.project.require(Mode.ON)
        replaced = [caller.path(self.replaces)] if self.replaces else []
        with caller.memory.space.write() as rows:
            file = memories.remember(rows, self.text, caller.place, self.general, replaced, caller.project.scopes)
            stored = rows.all(schema.passages, passages.COLUMNS, order="id", file_id=file.id)
        entry = Entry([Piece.of(row) for row in stored])
        return f"Saved for {'every project' if self.general else 'this project'}.\n{entry.header}\n{entry.body}"


class Forget(Tool):
    """Delete what a viking:// address names, for good. Only when the user asks."""

    name = "memory_forget"
    uri: str

    def run(self, caller: Caller) -> str:
        caller.project.require(Mode.ON)
        path = caller.path(self.uri)
        with caller.memory.space.read() as rows:
            if tree.stat(rows, path, caller.project.scopes).is_dir:
                raise Invalid(f"{SCHEME}{path} holds many things. The user can run `kenning forget --recursive` on it.")
        receipt = forget.forget(caller.memory, path, scopes=caller.project.scopes)
        return f"{receipt.summary()} The same thing may have been said elsewhere too: search to check."


class AddResource(Tool):
    """Add a document, folder or URL to this project's memory, when the user asks."""

    name = "memory_add_resource"
    source: str = Field(min_length=1, pattern=r"^[^\x00]*$", description="A path in the project, or a public URL")

    def run(self, caller: Caller) -> str:
        caller.project.require(Mode.ON)
        source = self.allowed(caller.identity, caller.place)
        with caller.memory.space.write() as rows:
            parent = resources.home_for(rows, caller.place, general=False)
        id, root = resources.submit(caller.service, caller.memory, source, parent)
        return added(caller.service, caller.memory, id, SCHEME + root)

    def allowed(self, identity: Identity, folder: Place) -> resources.Source:
        """The server runs outside the host's sandbox, so a model may not point it at the rest of the disk."""
        if urls.is_url(self.source):
            return resources.Source.of_url(self.source, public_only=True)
        if identity.local and isinstance(folder, Folder):
            path, top = Path(folder.path, self.source).resolve(), Path(folder.top or folder.path).resolve()
            if path.is_relative_to(top) and not Path(folder.home).is_relative_to(top):
                if (
                    any(listing.is_secret(path.as_posix() + inside) for inside in ("", "/_"))
                    or ".git" in path.relative_to(top).parts
                ):
                    raise Denied(f"{self.source} may hold secrets, and is not added.")
                return resources.Source.of_path(path)
        raise Denied(f"{self.source} is not in this project's folder. The user can add it with `kenning add`.")


class AddSkill(Tool):
    """Save or replace one of the user's skills."""

    name = "memory_add_skill"
    skill: str = Field(description="A whole SKILL.md, with name and description in its front matter")

    def run(self, caller: Caller) -> str:
        caller.project.require(Mode.ON)
        contents = skills.prepare({skills.MAIN: self.skill.encode()}, places.OWN_SKILLS)
        with caller.memory.space.write() as rows:
            saved = skills.store(rows, contents)
        return " ".join([f"Saved the skill {saved.name}, at {SCHEME}{contents[0].path}.", *skills.advice(saved)])


class Receipt(Tool):
    """Before you report work as done: what git and this conversation's recorded commands prove of it. Runs nothing."""

    name = "memory_receipt"
    files: list[str] = Field([], max_length=200, description="Further artefacts to measure")
    claims: list[str] = Field([], max_length=20, description="Listed as unverified")

    def run(self, caller: Caller) -> str:
        folder = caller.place if isinstance(caller.place, Folder) else None
        recorded = deliveries.recorded(caller.memory, folder, None, caller.context)
        asked = delivery.Asked(self.files, self.claims)
        made = delivery.make(recorded, folder if caller.identity.local else None, asked)
        return block.escape(receipt_page.markdown(made, _PAGE))


TOOLS: dict[str, type[Tool]] = {
    tool.name: tool for tool in (Search, Read, Browse, Outline, Remember, Forget, AddResource, AddSkill, Receipt)
}


def definitions() -> list[dict[str, Any]]:
    """JSON Schema, less the titles, defaults and bounds that would only cost tokens."""
    defined = []
    for name, tool in TOOLS.items():
        full = tool.model_json_schema()
        brief = {
            argument: {key: spec[key] for key in ("type", "items", "description") if key in spec}
            for argument, spec in full["properties"].items()
        }
        parameters = {"type": "object", "properties": brief, "required": full.get("required", [])}
        defined.append({"name": name, "description": tool.__doc__, "parameters": parameters})
    return defined


def run(service: Service, who: Identity, place: Place, context: turns.Context, name: str, arguments: object) -> str:
    memory = service.memory(who.account, who.user)
    if name not in TOOLS:
        raise Invalid(f"There is no tool called {name!r}.")
    with memory.space.read() as rows:
        project = projects.find(rows, place)
    project.require(Mode.ON, Mode.READ_ONLY)
    return TOOLS[name].model_validate(arguments).run(Caller(service, who, memory, place, project, context))


def added(service: Service, memory: Memory, id: int, where: str = "memory") -> str:
    """What to tell the model of a job that adds documents."""
    service.jobs.wait(memory, id, _ADD_SECONDS)
    with memory.space.read() as rows:
        job = jobs.get(rows, id)
    if job.status in jobs.OPEN:
        return f"It is being added to {where}, in the background. `kenning status` shows how that goes."
    return block.escape(redact(resources.summary(job.subject, jobs.outcome(job))))


def _whole(rows: Rows, path: str, scopes: list[int], limit: int) -> list[Record]:
    """The passages of a file or a session."""
    node = tree.stat(rows, path, scopes)
    if name := tree.session_name(path):
        source = {"session_id": sessions.get(rows, name).id}
    elif node.is_dir:
        raise Invalid(f"{SCHEME}{path} is a directory. memory_browse lists it.")
    else:
        rows = places.holder(rows, path)
        source = {"file_id": rows.column(schema.files, "id", path=path)[0]}
    return rows.all(schema.passages, passages.COLUMNS, "time id", limit, scope=scopes, **source)


def _piece(rows: Rows, row: Record, asked_for: bool) -> Piece:
    """A tool call that was asked for by its address comes with its arguments and its output."""
    piece = Piece.of(row)
    if row.kind != Kind.TOOL or not asked_for:
        return piece
    calls = (ToolCall(**call) for call in rows.column(schema.messages, "tools", id=row.message_id)[0])
    told = [text for call in calls if sessions.describe(call) == row.text for text in (_arguments(call), call.output)]
    return piece._replace(text="\n".join(filter(None, [row.text, *told])))


def _arguments(call: ToolCall) -> str:
    """Nothing, if its one argument is in the call's description already."""
    values = call.input.values() if isinstance(call.input, dict) else [call.input]
    is_known = all(not value or str(value) in sessions.describe(call) for value in values)
    return "" if is_known else f"arguments: {json.dumps(call.input, ensure_ascii=False)}"


def _own_session(rows: Rows, caller: Caller) -> Record:
    if session := turns.own_session(rows, caller.context, caller.project.scopes):
        return session
    raise Invalid("Name a session: this conversation is not known to be stored. memory_browse lists those that are.")


def _libraries(rows: Rows, project: Project) -> list[str]:
    folders = [f"~/peers/{project.peer}/resources", "~/resources", "resources", *skills.ROOTS]
    return [path for path in folders if places.holder(rows, path).first(schema.files, "id", parent=path)]


def _sessions(rows: Rows, scopes: list[int], offset: int) -> str:
    every = earlier.newest(rows, scopes)
    return _listing([_session_line(rows, row, scopes) for row in every[offset:][:_LISTED]], offset, len(every))


def _session_line(rows: Rows, session: Record, scopes: list[int]) -> str:
    """Its length is in passages, which is what memory_read's offset counts."""
    length = rows.count(schema.passages, session_id=session.id, scope=scopes)
    about = ", ".join(filter(None, [earlier.host_of(session.name), f"length {length}"]))
    line = _line(f"{tree.SESSIONS}/{session.name}", session.said_at, earlier.heading(rows, session, scopes))
    return f"{line} ({about})"


def _listing(page: list[str], offset: int, total: int, rest: str = "older") -> str:
    end = offset + len(page)
    more = [f"…and {total - end} {rest}, from offset {end}."] * (total > end)
    return block.frame(map(block.escape, page + more)) if page else "Nothing is stored there yet."


def _line(path: str, time: int, text: str) -> str:
    return f"{block.day(time)} {SCHEME}{path} {clip(' '.join(text[:400].split()), 30)}"
