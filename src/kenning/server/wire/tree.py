"""Listing, matching, moving and deleting in the tree."""

from collections.abc import Callable
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from kenning.errors import Denied, NotFound
from kenning.memory import addresses, files, places, tree
from kenning.memory.forgetting import forget
from kenning.memory.library import abstracts, grep, moves
from kenning.memory.library.grep import Grep, Match
from kenning.server.call import Call
from kenning.server.routing import Envelope, Input, Routes, Strings, always
from kenning.server.wire.content import At, NoAcl
from kenning.server.wire.messages import iso
from kenning.store import schema
from kenning.store.space import Rows

routes = Routes()
_MOST = 100_000


class Tagged(At):
    tags: Strings = []
    include_tags: bool = False


class List(Tagged):
    output: Literal["agent", "original"] = "agent"
    simple: bool = False
    recursive: bool = False
    level_limit: int = Field(3, ge=0)
    directories_only: bool = False
    node_limit: int = Field(1000, ge=0, le=_MOST)
    offset: int = Field(0, ge=0, le=10**9)
    limit: int | None = Field(None, ge=0, le=_MOST)
    abs_limit: int = Field(256, ge=0)
    include_abstract: bool | None = None
    include_overview: bool = False
    overview_limit: int = Field(4000, ge=0)
    sort_by: Literal["name", "mtime"] | None = None
    sort_order: Literal["asc", "desc"] = "asc"


class Remove(At):
    recursive: bool = False


class Directory(At, NoAcl):
    description: str | None = Field(None, max_length=10_000)


class Move(Input):
    from_uri: str
    to_uri: str
    recursive: bool = False


class Glob(Tagged):
    uri: str = addresses.SCHEME
    pattern: str
    node_limit: int | None = Field(256, ge=0, le=_MOST)
    extra_fields: list[str] | None = None


class Pattern(Tagged):
    pattern: str
    case_insensitive: bool = False
    exclude_uri: str | None = None
    node_limit: int | None = Field(256, ge=0, le=_MOST)
    level_limit: int = Field(10, ge=0)
    before_context: int = Field(0, ge=0, le=100)
    after_context: int = Field(0, ge=0, le=100)


@routes.on("GET", "/fs/ls", quick=always)
def ls(call: Call, given: List) -> Envelope:
    path = call.path(given.uri)
    end = given.offset + (given.node_limit if given.limit is None else given.limit)
    with call.memory.space.read() as rows:
        walk = tree.walk(rows, path, given.level_limit if given.recursive else 1, call.scopes(rows))
        if given.tags or given.directories_only:
            wanted = _tagged(rows, given)
            walk = (node for node in walk if wanted(node.path) and node.is_dir >= given.directories_only)
        nodes = list(walk if given.sort_by else islice(walk, end + 1))
        if given.sort_by:
            by_time = given.sort_by == "mtime"
            nodes.sort(key=lambda node: node.time if by_time else node.path, reverse=given.sort_order == "desc")
        base, shown = len(call.uri(path).removesuffix("/")) + 1, nodes[given.offset : end]
        page = [call.uri(node.path) if given.simple else _listed(call, rows, given, node, base) for node in shown]
    return Envelope({"result": page, "has_more": len(nodes) > end})


@routes.on("GET", "/fs/tree")
def walk(call: Call, given: List) -> Envelope:
    return ls(call, given.model_copy(update={"recursive": True}))


def _listed(call: Call, rows: Rows, given: List, node: tree.Node, base: int) -> dict[str, Any]:
    fields = _original(call, node) if given.output == "original" else _entry(call, node)
    if given.output == "agent" if given.include_abstract is None else given.include_abstract:
        fields["abstract"] = abstracts.abstract(rows, node, call.scopes(rows))[: given.abs_limit] if node.is_dir else ""
    if given.include_overview and node.is_dir:
        fields["overview"] = abstracts.overview(rows, node, call.scopes(rows))[: given.overview_limit]
    if given.include_tags:
        fields["tags"] = _tags(rows, node.path)
    if given.recursive:
        fields["rel_path"] = fields["uri"][base:]
    return fields


@routes.on("GET", "/fs/stat", quick=always)
def stat(call: Call, given: At) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        node = tree.stat(rows, call.path(given.uri), call.scopes(rows))
        fields = _original(call, node) | {"isLocked": False}
        if not node.is_dir:
            return fields | {"id": rows.space.identify(node.path).hex()}
        inside = (part.count(schema.files, **places.below(place)) for part, place in places.parts(rows, node.path))
        return fields | {"count": sum(inside)}


def _entry(call: Call, node: tree.Node) -> dict[str, Any]:
    return {"uri": call.uri(node.path), "size": node.size, "isDir": node.is_dir, "modTime": iso(node.time)}


def _original(call: Call, node: tree.Node) -> dict[str, Any]:
    return _entry(call, node) | {"name": addresses.name(call.uri(node.path)), "mode": 0o755 if node.is_dir else 0o644}


def _tags(rows: Rows, path: str) -> list[str]:
    return next(iter(places.holder(rows, path).column(schema.files, "tags", path=path)), [])


def _tagged(rows: Rows, given: Tagged) -> Callable[[str], bool]:
    return lambda path: not given.tags or set(given.tags) <= set(_tags(rows, path))


@routes.on("DELETE", "/fs")
def remove(call: Call, given: Remove) -> dict[str, Any]:
    path = call.path(given.uri)
    if call.confined and path in ("~/peers", tree.SESSIONS):
        raise Denied(f"{given.uri} holds other projects than the one in X-OpenViking-Actor-Peer.")
    try:
        receipt = forget.forget(call.memory, path, given.recursive)
    except NotFound:
        receipt = forget.Receipt()
    return {"uri": given.uri, "estimated_deleted_count": sum(vars(receipt).values())}


@routes.on("POST", "/fs/mkdir")
def mkdir(call: Call, given: Directory) -> dict[str, Any]:
    path = call.path(given.uri)
    with call.memory.space.write() as rows:
        files.make_directory(rows, path, given.description or "")
    return {"uri": call.uri(path)}


@routes.on("POST", "/fs/mv")
def move(call: Call, given: Move) -> dict[str, Any]:
    old, new = call.path(given.from_uri), call.path(given.to_uri)
    with call.memory.space.write() as rows:
        moves.move(rows, old, new)
    return {"from": call.uri(old), "to": call.uri(new)}


@routes.on("POST", "/fs/cp")
def copy(call: Call, given: Move) -> dict[str, Any]:
    old, new = call.path(given.from_uri), call.path(given.to_uri)
    with call.memory.space.write() as rows:
        made = moves.copy(rows, old, new, given.recursive)
    return {"from": call.uri(old), "to": call.uri(new), "recursive": given.recursive, "files_created": made}


@routes.on("POST", "/search/glob")
def glob(call: Call, given: Glob) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        found = filter(_tagged(rows, given), grep.glob(rows, call.path(given.uri), given.pattern, call.scopes(rows)))
        paths = list(islice(found, given.node_limit or _MOST))
        if given.extra_fields is None and not given.include_tags:
            return {"matches": list(map(call.uri, paths)), "count": len(paths)}
        entries = [_original(call, tree.stat(rows, path)) | {"tags": _tags(rows, path)} for path in paths]
    return {"matches": entries, "count": len(entries)}


@routes.on("POST", "/search/grep")
def search_lines(call: Call, given: Pattern, redacted: bool = False) -> dict[str, Any]:
    pattern = Grep(given.pattern, given.case_insensitive, redacted)
    excluded = call.path(given.exclude_uri) if given.exclude_uri else None
    with call.memory.space.read() as rows:
        wanted = _tagged(rows, given)
        found = pattern.search(rows, call.path(given.uri), given.level_limit, excluded, call.scopes(rows))
        kept = islice((match for match in found if wanted(match.path)), given.node_limit or _MOST)
        matches = [_match(call, rows, given, match) for match in kept]
    return {"matches": matches, "count": len(matches), "match_count": len(matches), "files_scanned": pattern.scanned}


def _match(call: Call, rows: Rows, given: Pattern, match: Match) -> dict[str, Any]:
    def lines(start: int, end: int) -> list[dict[str, Any]]:
        return [{"line": at + 1, "content": match.lines[at]} for at in range(max(start, 0), min(end, len(match.lines)))]

    fields = {"uri": call.uri(match.path), **lines(match.at, match.at + 1)[0]}
    if given.before_context:
        fields["before_context"] = lines(match.at - given.before_context, match.at)
    if given.after_context:
        fields["after_context"] = lines(match.at + 1, match.at + 1 + given.after_context)
    return fields | {"tags": _tags(rows, match.path)} if given.include_tags else fields
