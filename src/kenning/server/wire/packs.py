"""`.ovpack` files: a zip of a part of the tree, with a manifest of its checksums."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal
from unicodedata import normalize
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import BaseModel, ValidationError
from starlette.responses import Response

from kenning.documents import archives
from kenning.errors import Conflict, Denied, Invalid, NotFound
from kenning.memory import addresses, files, places, tree, uploads
from kenning.memory.addresses import SCHEME
from kenning.records import Kind
from kenning.server.call import Call
from kenning.server.routing import Input, Routes, attachment
from kenning.server.wire import carry
from kenning.server.wire.content import At
from kenning.store import schema
from kenning.text.jsonish import parse_json

routes = Routes()
_MANIFEST, _RECORDS, _BACKUP = "_ovpack/manifest.json", "_ovpack/index_records.jsonl", "openviking-backup"
Readers = Mapping[str, Callable[[], bytes]]


class Restore(Input):
    temp_file_id: str
    on_conflict: Literal["fail", "overwrite", "skip"] | None = None


class Import(Restore):
    parent: str


class _Listed(BaseModel):
    kind: Literal["file", "directory"]
    path: str
    sha256: str = ""


class _Root(BaseModel):
    name: str
    package_type: str = ""


class _Manifest(BaseModel):
    kind: Literal["openviking.ovpack"]
    format_version: Literal[2, 3]
    root: _Root
    entries: list[_Listed]


@routes.on("POST", "/pack/export")
def export(call: Call, given: At) -> Response:
    if (path := call.path(given.uri)) in ("", "user"):
        raise Invalid(
            f"A pack holds one directory of {SCHEME}resources, {SCHEME}agent or {SCHEME}~. Make a backup instead."
        )
    uri = call.uri(path)
    root = {"name": addresses.name(uri), "scope": uri.removeprefix(SCHEME).partition("/")[0], "uri": uri}
    with call.memory.space.read() as rows:
        found = carry.laid_out(rows, path, call.scopes(rows))
        return _packed(call, {"root": root}, ((name[len(path) + 1 :], data) for name, data in found))


@routes.on("POST", "/pack/backup")
def backup(call: Call) -> Response:
    """Of what the caller can see: an admin has no way to another user's space."""
    root = {"name": _BACKUP, "package_type": "backup", "scope": "root", "uri": SCHEME}
    with call.memory.space.read() as rows:
        tops = [(top, None) for top in ("resources", "user", "~")]
        found = (one for top in ("resources", "~") for one in carry.laid_out(rows, top, call.scopes(rows)))
        named = ((call.uri(path).removeprefix(SCHEME), data) for part in (tops, found) for path, data in part)
        return _packed(call, {"root": root, "scopes": ["resources", "user"]}, named)


def _packed(call: Call, head: dict[str, Any], contents: Iterable[tuple[str, bytes | None]]) -> Response:
    name, top = head["root"]["name"], head["root"]["uri"].removesuffix("/")
    entries: list[dict[str, Any]] = [{"kind": "directory", "path": "", **_owner(call, top)}]
    records: list[dict[str, Any]] = []
    file = tempfile.TemporaryFile(dir=call.service.home.path)  # noqa: SIM115  (the response closes it)
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as pack:
        for folder in ("", "files/", "_ovpack/"):
            pack.mkdir(f"{name}/{folder}")
        for path, data in contents:
            entries.append(_described(path, data) | _owner(call, f"{top}/{path}"))
            if data is None:
                pack.mkdir(f"{name}/files/{path}")
                continue
            pack.writestr(f"{name}/files/{path}", data)
            if places.kind(call.path(f"{top}/{path}")) == Kind.MEMORY and not addresses.name(path).startswith("."):
                # OpenViking recalls a memory's abstract, and takes it from here.
                scalars = {"abstract": data.decode(), "context_type": "memory", "level": 2}
                record_id = f"r{len(records) + 1:06}"
                records.append({"record_id": record_id, "kind": "file", "path": path, "level": 2, "scalars": scalars})
        index = "".join(json.dumps(record) + "\n" for record in records).encode()
        pack.writestr(f"{name}/{_RECORDS}", index)
        pack.writestr(f"{name}/{_MANIFEST}", json.dumps(head | _manifest(entries, len(records), index)))
    return attachment(file, f"{name}.ovpack")


def _manifest(entries: list[dict[str, Any]], count: int, index: bytes) -> dict[str, Any]:
    listed = sorted((one for one in entries if one["kind"] == "file"), key=lambda one: one["path"])
    sums = [{key: one[key] for key in ("path", "sha256", "size")} for one in listed]
    return {
        "kind": "openviking.ovpack",
        "format_version": 3,
        "entries": entries,
        "content_sha256": _sha(json.dumps(sums, separators=(",", ":"), ensure_ascii=False).encode()),
        "index": {"records": {"count": count, "path": _RECORDS, "sha256": _sha(index)}},
    }


def _described(path: str, data: bytes | None) -> dict[str, Any]:
    if data is None:
        return {"kind": "directory", "path": path, "size": 0}
    return {"kind": "file", "path": path, "size": len(data), "sha256": _sha(data)}


def _owner(call: Call, uri: str) -> dict[str, str]:
    is_own = addresses.is_within(uri.partition(":")[2].lstrip("/"), f"user/{call.identity.user}")
    return {"user_id": call.identity.user} if is_own else {}


def _sha(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@routes.on("POST", "/pack/import")
def import_pack(call: Call, given: Import) -> dict[str, Any]:
    with _opened(call, given) as (manifest, readers):
        if manifest.root.package_type == "backup":
            raise Invalid("This pack is a backup. Restore it instead.")
        root = call.path(f"{call.uri(call.path(given.parent)).removesuffix('/')}/{manifest.root.name}")
        paths = {one.path: call.path(f"{call.uri(root)}/{one.path}") for one in manifest.entries}
        if _exists(call, root) and given.on_conflict != "overwrite":
            if given.on_conflict == "skip":
                return {"uri": call.uri(root)}
            raise Conflict(f"{call.uri(root)} already exists. Set on_conflict to overwrite or skip.")
        if not (root == "~" or addresses.is_within(root, tree.SESSIONS)):
            with call.memory.space.write() as rows:
                places.scope(rows, f"{root}/_")
        return {"uri": call.uri(root), **_take_in(call, manifest, readers, paths, replacing=root)}


@routes.on("POST", "/pack/restore")
def restore(call: Call, given: Restore) -> dict[str, Any]:
    with _opened(call, given) as (manifest, readers):
        if manifest.root.package_type != "backup":
            raise Invalid("This pack is not a backup. Import it instead.")
        paths, others = {}, set()
        for one in manifest.entries:
            try:
                paths[one.path] = call.path(SCHEME + one.path)
            except (Denied, NotFound):
                others.add("/".join(one.path.split("/")[:2]))
        taken = {name for name, path in paths.items() if name in readers and _exists(call, path)}
        if taken and given.on_conflict in (None, "fail"):
            raise Conflict(f"{SCHEME}{min(taken)} already exists. Set on_conflict to overwrite or skip.")
        wanted = {name: path for name, path in paths.items() if given.on_conflict != "skip" or name not in taken}
        result = _take_in(call, manifest, readers, wanted)
    result["skipped"] += [f"{SCHEME}{name}: only its own user can restore it" for name in sorted(others)]
    return {"uri": SCHEME, **result}


def _exists(call: Call, path: str) -> bool:
    try:
        with call.memory.space.read() as rows:
            return bool(tree.children(rows, path) if path in places.FIXED else tree.stat(rows, path))
    except NotFound:
        return False


def _take_in(
    call: Call, manifest: _Manifest, readers: Readers, paths: dict[str, str], replacing: str | None = None
) -> dict[str, Any]:
    """What the pack replaces goes last, so that a failure loses nothing. Conversations are only ever added to."""
    report = carry.Report()
    carry.take_in(call.memory, [carry.Entry(paths[name], readers[name]) for name in readers if name in paths], report)
    with call.memory.space.write() as rows:
        for path in (paths.get(one.path) for one in manifest.entries if one.kind == "directory"):
            if path and places.is_writable(path):
                files.ensure_directory(rows, path)
        if replacing and not report.left:
            holder, kept = places.holder(rows, replacing), set(paths.values())
            stored = holder.all(schema.files, "id path", is_dir=False, **places.below(replacing))
            files.drop(holder, id=[row.id for row in stored if row.path not in kept])
    return {"skipped": [f"{call.uri(path)}: {reason}" for path, reason in report.left]}


@contextmanager
def _opened(call: Call, given: Restore) -> Iterator[tuple[_Manifest, Readers]]:
    """The manifest, and a reader for each file that it lists. Every checksum is right, or nothing is written."""
    with (
        uploads.used(call.memory.home, call.memory.space, given.temp_file_id) as upload,
        archives.opened(upload.path) as entries,
    ):
        top = next((name.removesuffix(_MANIFEST) for name in entries if name.partition("/")[2] == _MANIFEST), None)
        try:
            manifest = _Manifest.model_validate(parse_json(entries[f"{top}{_MANIFEST}"]()))
        except (KeyError, ValidationError):
            raise Invalid("This is not an .ovpack of format 3: its manifest is missing, or of another kind.") from None
        if "/" in manifest.root.name or manifest.root.name.strip() in ("", ".", ".."):
            raise Invalid("The pack's manifest gives its root no usable name.")
        readers = {}
        for one in (one for one in manifest.entries if one.kind == "file"):
            read = entries.get(normalize("NFC", f"{top}files/{one.path}"))
            if read is None or _sha(read()) != one.sha256:
                raise Invalid(f"The pack is damaged: {one.path} is missing, or does not match its checksum.")
            readers[one.path] = read
        yield manifest, readers
