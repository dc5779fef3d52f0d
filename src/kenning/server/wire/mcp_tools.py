"""The tools of `/mcp`, with OpenViking's names and arguments. Each calls a route's handler, and words its answer.

They answer a model, so a document's text is redacted. Only `download` gives exact bytes.
"""

import base64
import mimetypes
import secrets
import textwrap
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from kenning.errors import Invalid, KenningError, TooLarge
from kenning.memory import addresses, files
from kenning.server.call import Call
from kenning.server.routing import Input, Strings, explained, listed
from kenning.server.wire import content, resources, search, sessions, skills, tree
from kenning.server.wire.messages import WireMessage

MAX_DOWNLOAD = 10 << 20
_ADD_SECONDS = 10
Blocks = list[dict[str, Any]]


def _untitled(schema: dict[str, Any]) -> None:
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)


class Tool(Input):
    model_config = ConfigDict(json_schema_extra=_untitled)

    def run(self, call: Call) -> str | Blocks:
        raise NotImplementedError

    def given(self, *without: str) -> dict[str, Any]:
        """The arguments that a route's input has too."""
        return self.model_dump(exclude=set(without), exclude_none=True)


class Find(Tool):
    """Find memories, documents and skills by meaning and by keyword."""

    query: str
    target_uri: str = ""
    limit: int = 10
    min_score: float = 0.35
    level: Annotated[list[int], BeforeValidator(listed)] = []
    context_type: Strings = []
    read_content: bool = False
    events_time_decay_protection: str | None = None

    def run(self, call: Call) -> str:
        found = search.find(call, search.Find(**self.given(), score_threshold=self.min_score))
        hits = sorted(found["memories"] + found["resources"] + found["skills"], key=lambda hit: -hit["score"])
        if not hits:
            return "No matching context found."
        lines = []
        for hit in hits:
            lines.append(f"- [{hit['context_type']} {hit['score']:.0%}] {hit['uri']}")
            lines.append(
                textwrap.indent(f"{hit.get('section', '')}\n{hit.get('content', hit['abstract'])}".strip(), "    ")
            )
        return "\n".join([f"Found {len(hits)} item(s):\n", *lines, "\nUse the read tool to expand a URI."])


class Search(Find):
    """Like find. With the mode `context`, gives a block of the most useful passages, within max_tokens."""

    search_type: Literal["semantic", "keywords"] = "semantic"
    session_id: str | None = None
    mode: Literal["list", "context"] = "list"
    query_expansion: Literal["off", "auto"] = "auto"
    max_tokens: int = Field(1600, ge=64, le=32000)
    quotas: dict[str, int] | None = None
    purpose: Literal["chat", "coding"] | None = None
    detail: Literal["auto", "abstract", "overview", "full"] = "auto"
    detail_by_category: dict[str, str] | None = None
    dedup_turns: int = Field(0, ge=0, le=100)
    exclude_uris: Strings = []
    peer_scope: Literal["actor", "all"] = "all"
    other_peer_penalty: float | None = None
    other_peer_penalties: dict[str, float] | None = None
    rewrite: Literal["off", "auto"] = "off"
    rewrite_max_bullets: int = Field(6, ge=1, le=20)

    def run(self, call: Call) -> str:
        if self.mode == "list":
            return super().run(call)
        given = self.model_dump(exclude_unset=True) | {"detail": self.detail_by_category or self.detail}
        found = search.search(call, search.Search(**given, score_threshold=self.min_score))
        return str(found["rendered"] or "No matching context found.")


class Read(Tool):
    """Read files or passages by their viking:// addresses. offset and limit count lines."""

    uris: Strings = Field(min_length=1)
    offset: int = 0
    limit: int = -1

    def run(self, call: Call) -> Blocks:
        texts = []
        for uri in self.uris:
            try:
                text = content.read(call, content.Read(uri=uri, **self.given()), redacted=True)
            except KenningError as error:
                if not self.uris[1:]:
                    raise
                text = f"{explained(error).code}: {error}"
            texts.append(f"=== {uri} ===\n{text}" if self.uris[1:] else text)
        return [{"type": "text", "text": text} for text in texts]


class Download(Tool):
    """Get a file's exact bytes, up to 10 MiB."""

    uri: str

    def run(self, call: Call) -> Blocks:
        if len(data := content.data(call, self.uri)) > MAX_DOWNLOAD:
            raise TooLarge(f"It is over {MAX_DOWNLOAD >> 20} MiB. GET /api/v1/content/download gives it.")
        kind = mimetypes.guess_type(addresses.name(self.uri))[0] or "application/octet-stream"
        resource = {"uri": call.uri(call.path(self.uri)), "mimeType": kind, "blob": base64.b64encode(data).decode()}
        return [{"type": "resource", "resource": resource}]


class List(Tool):
    """List a viking:// directory."""

    uri: str = addresses.SCHEME
    recursive: bool = False
    offset: int = 0
    limit: int | None = None
    sort_by: Literal["name", "mtime"] | None = None
    sort_order: Literal["asc", "desc"] = "asc"

    def run(self, call: Call) -> str:
        found = tree.ls(call, tree.List(**self.given(), output="original")).fields
        lines = [f"[{'dir' if one['isDir'] else 'file'}] {one.get('rel_path', one['name'])}" for one in found["result"]]
        return _page(lines, found, self.offset)


class Tree(Tool):
    """Show what is below a viking:// directory."""

    uri: str = addresses.SCHEME
    level_limit: int = 3
    node_limit: int = 1000
    include_abstract: bool = False
    offset: int = 0
    limit: int | None = None

    def run(self, call: Call) -> str:
        found = tree.walk(call, tree.List(**self.given(), output="original")).fields
        lines = [
            f"{'  ' * one['rel_path'].count('/')}{one['name']}{'/' * one['isDir']}  {one.get('abstract', '')}".rstrip()
            for one in found["result"]
        ]
        return _page(lines, found, self.offset)


def _page(lines: list[str], found: dict[str, Any], offset: int) -> str:
    more = [f"There is more: call again with offset {offset + len(lines)}."] * found["has_more"]
    return "\n".join(lines + more) or "It is empty."


class Said(Input):
    role: Literal["user", "assistant"]
    content: str


class Remember(Tool):
    """Store messages in long-term memory. They can be found at once."""

    messages: list[Said] = Field(min_length=1, max_length=1000)

    def run(self, call: Call) -> str:
        name = f"mcp-store-{secrets.token_hex(6)}"
        said = [WireMessage(role=one.role, content=one.content, peer_id=call.peer) for one in self.messages]
        sessions.add(call, name, said)
        sessions.close(call, name, 0)
        return f"Stored {len(said)} message(s), as the session {name}."


class Write(Tool, content.NoAcl):
    """Write a text file under viking://resources, viking://~/resources or viking://~/memories."""

    uri: str
    content: str
    mode: Literal["replace", "append", "create"] = "replace"
    wait: bool = False

    def run(self, call: Call) -> str:
        done = content.write(call, content.Write(**self.given()))
        return f"Wrote {done['written_bytes']} bytes to {done['uri']} (mode={self.mode})."


class Edit(Tool):
    """Replace a piece of text in a file. It must stand there once, unless replace_all is set."""

    uri: str
    old_string: str
    new_string: str
    replace_all: bool = False
    wait: bool = False

    def run(self, call: Call) -> str:
        path = call.path(self.uri)
        with call.memory.space.write() as rows:
            files.edit(rows, path, self.old_string, self.new_string, self.replace_all)
        content.indexing(call, self.wait)
        return f"Edited {call.uri(path)}."


class AddResource(Tool, content.NoAcl):
    """Add a document or a git repository from a public URL, or from an upload."""

    path: str = ""
    temp_file_id: str = ""
    add_type: str = ""
    description: str = ""
    watch_interval: float = 0
    processing_mode: Literal["semantic_and_vectors", "vectors_only"] = "semantic_and_vectors"
    to: str = ""
    parent: str = ""
    tags: Strings = []
    tag_mode: str = "replace"
    args: dict[str, Any] | None = None

    def run(self, call: Call) -> str:
        begun = resources.add(call, resources.Add(**self.given()))
        if done := resources.outcome(call, int(begun["task_id"].removeprefix("job-")), _ADD_SECONDS):
            return "\n".join([f"Added {done['context_count']} file(s) to {done['root_uri']}.", *done["errors"]])
        return f"It is being added to {begun['root_uri']} in the background, as the task {begun['task_id']}."


class AddSkill(Tool):
    """Save a skill from a whole SKILL.md (data) or a public URL (path). In viking://agent/skills it is shared."""

    data: str = ""
    path: str = ""
    skills: Strings = []
    target_uri: str = ""
    list_only: bool = False

    def run(self, call: Call) -> str:
        if not (self.data or self.path):
            raise Invalid("Either data or path must be given.")
        done = skills.add(call, skills.Add(**self.given("data"), data=self.data or resources.remote(self.path)))
        if self.list_only:
            return "\n".join(f"- {one['name']}: {one['description']}" for one in done["skills"])
        return "\n".join(f"Saved the skill {one['name']}, at {one['uri']}." for one in done.get("installed", [done]))


class Grep(Tool):
    """Search the lines of files for one or more regular expressions."""

    uri: str
    pattern: Strings = Field(min_length=1, max_length=20)
    case_insensitive: bool = False
    node_limit: int = 10

    def run(self, call: Call) -> str:
        by_file: dict[str, list[str]] = {}
        for pattern in self.pattern:
            found = tree.search_lines(call, tree.Pattern(**self.given("pattern"), pattern=pattern), redacted=True)
            for match in found["matches"]:
                by_file.setdefault(match["uri"], []).append(
                    f"  L{match['line']} [{pattern}]: {match['content'][:2000]}"
                )
        head = f"Found {sum(map(len, by_file.values()))} match(es) across {len(self.pattern)} pattern(s):"
        return "\n\n".join([head, *("\n".join([uri, *lines]) for uri, lines in by_file.items())])


class Glob(Tool):
    """Find files by name, as in **/*.md."""

    pattern: str
    uri: str = addresses.SCHEME
    node_limit: int = 100

    def run(self, call: Call) -> str:
        found = tree.glob(call, tree.Glob(**self.given()))["matches"]
        return "\n  ".join([f"Found {len(found)} file(s):", *found])


class Forget(Tool):
    """Delete what a viking:// address names, for good. Only when the user asks."""

    uri: str
    recursive: bool = False

    def run(self, call: Call) -> str:
        if not tree.remove(call, tree.Remove(**self.given()))["estimated_deleted_count"]:
            raise addresses.missing(self.uri)
        return f"Deleted: {self.uri}"


class Health(Tool):
    """Check that memory works."""

    def run(self, call: Call) -> str:
        found = call.memory.status(None)
        return f"Kenning is healthy ({found['passages']:,} passages; embedder: {found['embedder']['stage']})."


TOOLS: dict[str, type[Tool]] = {
    "find": Find,
    "search": Search,
    "read": Read,
    "download": Download,
    "list": List,
    "tree": Tree,
    "remember": Remember,
    "write": Write,
    "edit": Edit,
    "add_resource": AddResource,
    "add_skill": AddSkill,
    "grep": Grep,
    "glob": Glob,
    "forget": Forget,
    "health": Health,
}
