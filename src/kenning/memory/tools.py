"""The model's tools. Their definitions are generated into the DSH bundle, and are paid for in every request."""

from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, Field

from kenning.errors import Invalid
from kenning.memory import addresses, block, files, forget, passages, projects, recall, sessions, tree, turns
from kenning.memory.addresses import SCHEME
from kenning.memory.block import Entry, Piece
from kenning.memory.projects import Mode, Place, Project
from kenning.memory.service import Memory
from kenning.records import Kind, ToolCall
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.tokens import clip

_AROUND = 3
_PAGE = 20
_LISTED = 40


@dataclass(frozen=True)
class Caller:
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
    """Search earlier conversations and saved notes of this project."""

    name = "memory_search"
    query: str
    all_projects: bool = Field(False, description="Only if the user asks about other projects")

    def run(self, caller: Caller) -> str:
        with caller.memory.space.read() as rows:
            own = turns.own_passages(rows, caller.context)
            ask = recall.Ask(self.query, caller.project, self.all_projects, searching=True, in_conversation=own)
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
    """List this project's saved notes and recent sessions, or a viking:// directory."""

    name = "memory_browse"
    uri: str = ""
    all_projects: bool = False

    def run(self, caller: Caller) -> str:
        path = caller.path(self.uri or f"{SCHEME}~")
        with caller.memory.space.read() as rows:
            scopes = caller.scopes(rows, self.all_projects)
            if self.uri:
                nodes = sorted(tree.children(rows, path, scopes), key=lambda node: -node.time)
                lines = [f"{SCHEME}{node.path}{'/' * node.is_dir}" for node in nodes]
            else:
                notes = rows.all(schema.files, "path updated_at text", "-updated_at", standing=True, scope=scopes)
                recent = rows.all(schema.sessions, "", "-updated_at", _LISTED // 4, scope=scopes)
                lines = [
                    _line(f"{tree.SESSIONS}/{row.name}", row.updated_at, _opening(rows, row, scopes)) for row in recent
                ]
                lines += [_line(*note) for note in notes]
        more = [f"…and {len(lines) - 2 * _LISTED} older. Search to find them."] * (len(lines) > 2 * _LISTED)
        return block.frame(map(block.escape, lines[: 2 * _LISTED] + more)) if lines else "Nothing is stored there yet."


class Remember(Tool):
    """Save one lasting fact, rule or decision, as a sentence that stands alone."""

    name = "memory_remember"
    text: str
    general: bool = Field(False, description="A personal preference, for every project")

    def run(self, caller: Caller) -> str:
        caller.project.require(Mode.ON)
        with caller.memory.space.write() as rows:
            file = files.remember(rows, self.text, caller.place, self.general)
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
        receipt = forget.forget(caller.memory.indexer, path, scopes=caller.project.scopes)
        return f"{receipt.summary()} The same thing may have been said elsewhere too: search to check."


TOOLS: dict[str, type[Tool]] = {tool.name: tool for tool in (Search, Read, Browse, Remember, Forget)}


def definitions() -> list[dict[str, Any]]:
    """JSON Schema, less the titles, defaults and bounds that would only cost tokens."""
    defined = []
    for name, tool in TOOLS.items():
        full = tool.model_json_schema()
        brief = {
            argument: {key: spec[key] for key in ("type", "description") if key in spec}
            for argument, spec in full["properties"].items()
        }
        parameters = {"type": "object", "properties": brief, "required": full.get("required", [])}
        defined.append({"name": name, "description": tool.__doc__, "parameters": parameters})
    return defined


def run(memory: Memory, place: Place, context: turns.Context, name: str, arguments: object) -> str:
    if name not in TOOLS:
        raise Invalid(f"There is no tool called {name!r}.")
    with memory.space.read() as rows:
        project = projects.find(rows, place)
    project.require(Mode.ON, Mode.READ_ONLY)
    return TOOLS[name].model_validate(arguments).run(Caller(memory, place, project, context))


def _whole(rows: Rows, path: str, scopes: list[int], limit: int) -> list[Record]:
    """The passages of a file or a session."""
    node = tree.stat(rows, path, scopes)
    if name := tree.session_name(path):
        source = {"session_id": sessions.get(rows, name).id}
    elif node.is_dir:
        raise Invalid(f"{SCHEME}{path} is a directory. memory_browse lists it.")
    else:
        source = {"file_id": rows.column(schema.files, "id", path=path)[0]}
    return rows.all(schema.passages, passages.COLUMNS, "time id", limit, scope=scopes, **source)


def _piece(rows: Rows, row: Record, asked_for: bool) -> Piece:
    """A tool call that was asked for by its address comes with its output."""
    piece = Piece.of(row)
    if row.kind != Kind.TOOL or not asked_for:
        return piece
    calls = (ToolCall(**call) for call in rows.column(schema.messages, "tools", id=row.message_id)[0])
    outputs = [call.output for call in calls if sessions.describe(call) == row.text]
    return piece._replace(text="\n".join([row.text, *outputs]))


def _opening(rows: Rows, session: Record, scopes: list[int]) -> str:
    first = rows.first(schema.passages, "text", "time id", session_id=session.id, scope=scopes)
    return first.text if first else ""


def _line(path: str, time: int, text: str) -> str:
    return f"{block.day(time)} {SCHEME}{path} {clip(' '.join(text[:400].split()), 30)}"
