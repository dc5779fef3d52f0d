"""Reading and writing files."""

import io
import json
from typing import Any, Literal

from pydantic import Field, field_validator
from starlette.responses import Response

from kenning.errors import Invalid, NotFound
from kenning.memory import addresses, files, places, sessions, tree
from kenning.memory.library import abstracts
from kenning.records import Kind
from kenning.server.call import Call
from kenning.server.routing import Input, Routes, Strings, always, attachment
from kenning.server.wire import tasks
from kenning.server.wire.messages import written
from kenning.server.wire.system import queues
from kenning.store import schema
from kenning.store.space import Rows
from kenning.text.redact import redact

routes = Routes()
CONTEXT_TYPES: dict[int, str] = dict.fromkeys(Kind, "memory") | {Kind.DOCUMENT: "resource", Kind.SKILL: "skill"}
SIDECARS = {".abstract.md": abstracts.abstract, ".overview.md": abstracts.overview}
_WAIT_SECONDS = 20
TagMode = Literal["replace", "append", "clear"]


class At(Input):
    uri: str


class NoAcl(Input):
    acl: Any = None

    @field_validator("acl")
    @classmethod
    def _refuse(cls, acl: Any) -> None:
        """To ignore one would share what was meant to be private."""
        if acl:
            raise ValueError("access lists are not served; keep what is private under viking://~")


class Read(At):
    offset: int = Field(0, ge=0)
    limit: int = Field(-1, ge=-1)


class Operation(At, NoAcl):
    content: str
    mode: Literal["replace", "append", "create", "upsert"] = "replace"
    tags: list[str] | None = Field(None, max_length=100)
    tag_mode: TagMode = "replace"


class Write(Operation):
    wait: bool = False


class BatchWrite(Input):
    root_uri: str
    operations: list[Operation] = Field(max_length=10_000)
    wait: bool = True


class Tags(At):
    tags: Strings = []
    mode: TagMode = "replace"
    recursive: bool = False


@routes.on("GET", "/content/read", quick=always)
def read(call: Call, given: Read, redacted: bool = False) -> str:
    with call.memory.space.read() as rows:
        text = _text(call, rows, call.path(given.uri))
    text = redact(text) if redacted else text
    if not given.offset and given.limit < 0:
        return text
    lines = io.StringIO(text, newline="\n").readlines()[given.offset :]
    return "".join(lines if given.limit < 0 else lines[: given.limit])


def _text(call: Call, rows: Rows, path: str) -> str:
    scopes = call.scopes(rows)
    try:
        text = tree.read(rows, path, scopes)
    except NotFound:
        if sidecar := SIDECARS.get(addresses.name(path)):
            return sidecar(rows, abstracts.directory(rows, addresses.parent(path), scopes), scopes)
        raise
    if (name := tree.session_name(path)) and addresses.name(path) == tree.DIFF:
        commit = sessions.archives(rows, sessions.get(rows, name))[path.split("/")[-2]]
        return json.dumps(tasks.memory_diff(call, rows, commit, addresses.parent(path)), ensure_ascii=False, indent=2)
    return text if isinstance(text, str) else "".join(json.dumps(written(m), ensure_ascii=False) + "\n" for m in text)


@routes.on("GET", "/content/download")
def download(call: Call, given: At) -> Response:
    return attachment(io.BytesIO(data(call, given.uri)), addresses.name(call.path(given.uri)))


def data(call: Call, uri: str) -> bytes:
    with call.memory.space.read() as rows:
        text = _text(call, rows, path := call.path(uri))
        is_stored = places.holder(rows, path).count(schema.files, path=path)
        return files.data(rows, path) if is_stored else text.encode()


@routes.on("GET", "/content/abstract", quick=always)
def abstract(call: Call, given: At) -> str:
    with call.memory.space.read() as rows:
        scopes = call.scopes(rows)
        return abstracts.abstract(rows, abstracts.directory(rows, call.path(given.uri), scopes), scopes)


@routes.on("GET", "/content/overview")
def overview(call: Call, given: At) -> str:
    with call.memory.space.read() as rows:
        scopes = call.scopes(rows)
        return abstracts.overview(rows, abstracts.directory(rows, call.path(given.uri), scopes), scopes)


@routes.on("POST", "/content/write")
def write(call: Call, given: Write) -> dict[str, Any]:
    path = call.path(given.uri)
    changed = _write(call, [(path, given)])[path] != "unchanged"
    sizes = {"mode": given.mode, "written_bytes": len(given.content.encode()), "content_updated": changed}
    return _placed(call, path) | sizes | indexing(call, given.wait)


@routes.on("POST", "/content/batch-write")
def batch_write(call: Call, given: BatchWrite) -> dict[str, Any]:
    root, operations = call.path(given.root_uri), [(call.path(one.uri), one) for one in given.operations]
    if stray := next((path for path, _ in operations if not path.startswith(f"{root}/")), None):
        raise Invalid(f"{call.uri(stray)} is not inside root_uri.")
    outcomes = _write(call, operations)
    sorted_out = {
        kind: [call.uri(p) for p in outcomes if outcomes[p] == kind] for kind in ("created", "updated", "unchanged")
    }
    return {"root_uri": call.uri(root), **sorted_out, **indexing(call, given.wait)}


def _write(call: Call, operations: list[tuple[str, Operation]]) -> dict[str, files.Outcome]:
    with call.memory.space.write() as rows:
        outcomes = files.write(rows, [files.Write(path, one.content, one.mode) for path, one in operations])
        for path, one in operations:
            if one.tags is not None or one.tag_mode == "clear":
                files.set_tags(rows, path, one.tags or (), one.tag_mode)
    return outcomes


def indexing(call: Call, wait: bool) -> dict[str, Any]:
    """Keywords find a write at once. Waiting is for its vector, and only if the embedder is there to make one."""
    embedding = call.memory.embedding
    done = wait and embedding.state.stage not in ("downloading", "building") and embedding.wait(_WAIT_SECONDS)
    status = {"off": "skipped", "ready": "complete" if done else "queued"}.get(embedding.state.stage, "queued")
    return {"semantic_status": "skipped", "vector_status": status, "queue_status": queues(call) if wait else None}


@routes.on("GET", "/fs/attrs")
def attributes(call: Call, given: At) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        path = tree.stat(rows, call.path(given.uri), call.scopes(rows)).path
        stored = places.holder(rows, path).first(schema.files, "tags", path=path)
    return _placed(call, path) | {"attrs": {"tags": stored.tags if stored else []}}


@routes.on("POST", "/content/set_tags")
@routes.on("POST", "/fs/attrs/set_tags")
def set_tags(call: Call, given: Tags) -> dict[str, Any]:
    path = call.path(given.uri)
    with call.memory.space.write() as rows:
        tree.stat(rows, path)
        uris = [call.uri(one) for one in files.set_tags(rows, path, given.tags, given.mode, given.recursive)]
    counts = {"success_count": len(uris), "skipped_count": 0, "failed_count": 0, "tags_updated": bool(uris)}
    return _placed(call, path) | {"updated_uris": uris, "tags": given.tags, "mode": given.mode} | counts


def _placed(call: Call, path: str) -> dict[str, Any]:
    uris = {"uri": call.uri(path), "root_uri": call.uri(addresses.parent(path))}
    return uris | {"context_type": CONTEXT_TYPES[places.kind(path)]}
