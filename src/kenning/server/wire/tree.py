"""Reading, listing, writing and deleting in the tree."""

import io
import json
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from kenning.errors import AlreadyExists, Invalid, NotFound
from kenning.memory import addresses, files, forget, tree
from kenning.memory.grep import Grep, Match
from kenning.server.routing import Call, Envelope, Input, Refusal, Routes, always
from kenning.server.wire.messages import iso, written
from kenning.server.wire.system import queues

routes = Routes()
_MOST = 100_000
_RECURSIVE_DEPTH = 3
_WAIT_SECONDS = 60


class At(Input):
    uri: str


class Read(At):
    offset: int = Field(0, ge=0)
    limit: int = Field(-1, ge=-1)


class List(At):
    output: Literal["agent", "original"] = "agent"
    simple: bool = False
    recursive: bool = False
    node_limit: int = Field(1000, ge=0, le=_MOST)
    offset: int = Field(0, ge=0, le=10**9)
    limit: int | None = Field(None, ge=0, le=_MOST)
    sort_by: Literal["name", "mtime"] | None = None
    sort_order: Literal["asc", "desc"] = "asc"


class Remove(At):
    recursive: bool = False


class Directory(At):
    description: str | None = Field(None, max_length=10_000)


class Operation(At):
    content: str
    mode: Literal["replace", "append", "create", "upsert"] = "replace"
    tags: list[str] | None = Field(None, max_length=100)


class Write(Operation):
    wait: bool = False


class BatchWrite(Input):
    root_uri: str
    operations: list[Operation] = Field(max_length=10_000)
    wait: bool = True


class Pattern(At):
    pattern: str
    case_insensitive: bool = False
    exclude_uri: str | None = None
    node_limit: int | None = Field(256, ge=0, le=_MOST)
    level_limit: int = Field(10, ge=0)
    before_context: int = Field(0, ge=0, le=100)
    after_context: int = Field(0, ge=0, le=100)


@routes.on("GET", "/content/read", quick=always)
def read(call: Call, given: Read) -> str:
    with call.memory.space.read() as rows:
        text = tree.read(rows, call.path(given.uri))
    if not isinstance(text, str):
        text = "".join(json.dumps(written(message), ensure_ascii=False) + "\n" for message in text)
    if not given.offset and given.limit < 0:
        return text
    lines = io.StringIO(text, newline="\n").readlines()[given.offset :]
    return "".join(lines if given.limit < 0 else lines[: given.limit])


@routes.on("GET", "/fs/ls", quick=always)
def ls(call: Call, given: List) -> Envelope:
    path = call.path(given.uri)
    end = given.offset + (given.node_limit if given.limit is None else given.limit)
    with call.memory.space.read() as rows:
        walk = tree.walk(rows, path, _RECURSIVE_DEPTH if given.recursive else 1)
        nodes = list(walk if given.sort_by else islice(walk, end + 1))
    if given.sort_by:
        nodes.sort(
            key=lambda node: node.time if given.sort_by == "mtime" else node.path, reverse=given.sort_order == "desc"
        )
    base = len(call.uri(path).removesuffix("/")) + 1

    def entry(node: tree.Node) -> dict[str, Any]:
        fields = _original(call, node) if given.output == "original" else _entry(call, node) | {"abstract": ""}
        return fields | {"rel_path": fields["uri"][base:]} if given.recursive else fields

    page = [call.uri(node.path) if given.simple else entry(node) for node in nodes[given.offset : end]]
    return Envelope({"result": page, "has_more": len(nodes) > end})


@routes.on("GET", "/fs/stat", quick=always)
def stat(call: Call, given: At) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        return _original(call, tree.stat(rows, call.path(given.uri))) | {"isLocked": False}


def _entry(call: Call, node: tree.Node) -> dict[str, Any]:
    return {"uri": call.uri(node.path), "size": node.size, "isDir": node.is_dir, "modTime": iso(node.time)}


def _original(call: Call, node: tree.Node) -> dict[str, Any]:
    return _entry(call, node) | {
        "name": call.uri(node.path).rpartition("/")[2],
        "mode": 0o755 if node.is_dir else 0o644,
    }


@routes.on("DELETE", "/fs")
def remove(call: Call, given: Remove) -> dict[str, Any]:
    try:
        receipt = forget.forget(call.memory.indexer, call.path(given.uri), given.recursive, thorough=False)
    except NotFound:
        receipt = forget.Receipt()
    return {"uri": given.uri, "estimated_deleted_count": sum(vars(receipt).values())}


@routes.on("POST", "/fs/mkdir")
def mkdir(call: Call, given: Directory) -> dict[str, Any]:
    path = call.path(given.uri)
    try:
        with call.memory.space.write() as rows:
            files.make_directory(rows, path, given.description or "")
    except AlreadyExists as error:
        raise Refusal(409, "CONFLICT", str(error)) from None
    return {"uri": call.uri(path)}


@routes.on("POST", "/content/write")
def write(call: Call, given: Write) -> dict[str, Any]:
    path = call.path(given.uri)
    with call.memory.space.write() as rows:
        outcome = files.write(rows, [files.Write(path, given.content, given.mode, given.tags)])[path]
    return {
        "uri": call.uri(path),
        "root_uri": call.uri(addresses.parent(path)),
        "context_type": "memory" if files.is_memory(path) else "resource",
        "mode": given.mode,
        "written_bytes": len(given.content.encode()),
        "content_updated": outcome != "unchanged",
        **_indexing(call, given.wait),
    }


@routes.on("POST", "/content/batch-write")
def batch_write(call: Call, given: BatchWrite) -> dict[str, Any]:
    root = call.path(given.root_uri)
    writes = [files.Write(call.path(one.uri), one.content, one.mode, one.tags) for one in given.operations]
    if stray := next((one for one in writes if not one.path.startswith(f"{root}/")), None):
        raise Invalid(f"{call.uri(stray.path)} is not inside root_uri.")
    with call.memory.space.write() as rows:
        outcomes = files.write(rows, writes)
    sorted_out = {
        kind: [call.uri(p) for p in outcomes if outcomes[p] == kind] for kind in ("created", "updated", "unchanged")
    }
    return {"root_uri": call.uri(root), **sorted_out, **_indexing(call, given.wait)}


def _indexing(call: Call, wait: bool) -> dict[str, Any]:
    """Keywords find a write at once. Waiting is for its vector, and only if the embedder is there to make one."""
    embedding = call.memory.embedding
    done = wait and embedding.state.stage not in ("downloading", "building") and embedding.wait(_WAIT_SECONDS)
    status = (
        "skipped"
        if embedding.state.stage == "off"
        else "complete"
        if done and embedding.state.stage == "ready"
        else "queued"
    )
    return {"semantic_status": "skipped", "vector_status": status, "queue_status": queues(call) if wait else None}


@routes.on("POST", "/search/grep")
def grep(call: Call, given: Pattern) -> dict[str, Any]:
    pattern, excluded = (
        Grep(given.pattern, given.case_insensitive),
        call.path(given.exclude_uri) if given.exclude_uri else None,
    )
    with call.memory.space.read() as rows:
        found = pattern.search(rows, call.path(given.uri), given.level_limit, excluded)
        matches = [_match(call, given, match) for match in islice(found, given.node_limit or _MOST)]
    return {"matches": matches, "count": len(matches), "match_count": len(matches), "files_scanned": pattern.scanned}


def _match(call: Call, given: Pattern, match: Match) -> dict[str, Any]:
    def lines(start: int, end: int) -> list[dict[str, Any]]:
        return [{"line": at + 1, "content": match.lines[at]} for at in range(max(start, 0), min(end, len(match.lines)))]

    fields = {"uri": call.uri(match.path), **lines(match.at, match.at + 1)[0]}
    if given.before_context:
        fields["before_context"] = lines(match.at - given.before_context, match.at)
    if given.after_context:
        fields["after_context"] = lines(match.at + 1, match.at + 1 + given.after_context)
    return fields
