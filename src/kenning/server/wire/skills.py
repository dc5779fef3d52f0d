"""Adding, listing, finding and deleting skills."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

from pydantic import Field

from kenning.documents import urls
from kenning.errors import Invalid, NotFound
from kenning.memory import addresses, files, tree, uploads
from kenning.memory.forgetting import forget
from kenning.memory.library import skills
from kenning.memory.library.skills import MAIN, Package, Skill
from kenning.server.call import Call
from kenning.server.routing import Input, Routes, Strings
from kenning.server.wire import content, search
from kenning.text.redact import redact

routes = Routes()


class In(Input):
    target_uri: str | None = None


class Listing(In):
    node_limit: int = Field(1000, ge=0)


class Add(In):
    data: str | dict[str, Any] | None = None
    temp_file_id: str | None = None
    skills: Strings = []
    """Which of several to take."""
    list_only: bool = False
    wait: bool = False


class Validate(Add):
    strict: bool = False
    source_path: str | None = None
    skill_dir_name: str | None = None


class Get(In):
    level: int | None = None
    include_content: bool | None = None
    include_files: bool = True
    include_source: bool = False


class Find(In):
    query: str
    limit: int = Field(10, ge=1, le=1000)
    score_threshold: float | None = None


@routes.on("GET", "/skills")
def every_skill(call: Call, given: Listing) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        found = skills.everything(rows, _roots(call, given))[: given.node_limit or None]
    return _listed(call, given, [_described(call, skill) for skill in found])


@routes.on("POST", "/skills")
def add(call: Call, given: Add) -> dict[str, Any]:
    offered, whole = _packages(call, given)
    packages = {skills.of(package).name: package for package in offered}
    if given.list_only:
        found = [
            {"name": name, "description": skills.of(one).description, "path": name} for name, one in packages.items()
        ]
        return {"skills": found, "total": len(found)}
    if unknown := set(given.skills) - {"*", *packages}:
        raise NotFound(f"It holds no skill called {min(unknown)}. It holds {', '.join(packages)}.")
    chosen = [one for name, one in packages.items() if not given.skills or {name, "*"} & set(given.skills)]
    saved = _store(call, chosen, _roots(call, given)[0], whole, given.wait)
    return saved[0] | {"installed": saved, "total": len(saved)} if saved[1:] else saved[0]


@routes.on("POST", "/skills/find")
def find(call: Call, given: Find) -> dict[str, Any]:
    within = [call.uri(root) for root in _roots(call, given)]
    asked = search.Find(query=given.query, target_uri=within, limit=100, score_threshold=given.score_threshold)
    found = {}
    with call.memory.space.read() as rows:
        for hit in search.find(call, asked)["skills"]:
            if skill := skills.holding(rows, call.path(hit["uri"])):
                found[skill.path] = hit | _described(call, skill) | {"uri": hit["uri"], "match_reason": ""}
    return _listed(call, given, list(found.values())[: given.limit])


@routes.on("POST", "/skills/validate")
def validate(call: Call, given: Validate) -> dict[str, Any]:
    try:
        skill = skills.of(_packages(call, given)[0][0])
        errors, warnings = [], skills.advice(skill)
    except Invalid as error:
        skill, errors, warnings = Skill("", "", ""), [str(error)], []
    if given.skill_dir_name and skill.name not in ("", given.skill_dir_name):
        warnings.append(f"Its folder is called {given.skill_dir_name}, and should have the skill's name.")
    if given.strict:
        errors, warnings = errors + warnings, []
    return {
        "valid": not errors,
        "strict": given.strict,
        **_fields(skill),
        "body_lines": len(skill.body.splitlines()),
        "source_path": given.source_path or "",
        "skill_dir_name": given.skill_dir_name or "",
        "errors": [{"message": text} for text in errors],
        "warnings": [{"message": text} for text in warnings],
    }


@routes.on("GET", "/skills/{name}")
def get(call: Call, given: Get) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        skill = skills.get(rows, call["name"], _roots(call, given))
        data, nodes = files.data(rows, f"{skill.path}/{MAIN}"), list(tree.walk(rows, skill.path, addresses.MAX_DEPTH))
        text = tree.read(rows, f"{skill.path}/{MAIN}")
    found = _described(call, skill) | {"abstract": f"name: {skill.name}\ndescription: {redact(skill.description)}"}
    if given.level != 0:
        found["overview"] = skill.body
    if given.include_content or (given.include_content is None and given.level == 2):
        found |= {"content": text, "content_sha256": hashlib.sha256(data).hexdigest()}
    if given.include_files:
        found["files"] = [_file(call, skill, node) for node in nodes]
    return found | {"source": {"tracked": False}} if given.include_source else found


@routes.on("PUT", "/skills/{name}")
def update(call: Call, given: Add) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        old = skills.get(rows, call["name"], _roots(call, given))
    offered, whole = _packages(call, given)
    if not (new := [one for one in offered if skills.of(one).name == old.name]):
        raise Invalid(f"The new version must keep the name {old.name}.")
    return _store(call, new[:1], addresses.parent(old.path), whole, given.wait)[0] | {"action": "update"}


@routes.on("DELETE", "/skills/{name}")
def delete(call: Call, given: In) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        skill = skills.get(rows, call["name"], _roots(call, given))
    receipt = forget.forget(call.memory, skill.path, recursive=True)
    return _named(call, skill) | {"estimated_deleted_count": receipt.files}


def _roots(call: Call, given: In) -> tuple[str, ...]:
    if not given.target_uri:
        return skills.ROOTS
    if (root := call.path(given.target_uri)) not in skills.ROOTS:
        raise Invalid(f"Skills are kept in {' or '.join(addresses.SCHEME + root for root in skills.ROOTS)}.")
    return (root,)


def _packages(call: Call, given: Add) -> tuple[list[Package], bool]:
    """The skills, and whether each came as a whole folder."""
    if given.temp_file_id:
        with uploads.used(call.memory.home, call.memory.space, given.temp_file_id) as upload:
            return skills.unpack(upload.path, upload.name), not upload.name.lower().endswith(".md")
    if isinstance(given.data, dict):
        fields = {name.replace("_", "-"): value for name, value in given.data.items()}
        body = fields.pop("content", None) or ""
        return [{MAIN: skills.compose(fields, str(body)).encode()}], False
    if not given.data:
        raise Invalid("Either data or temp_file_id must be given.")
    if "\n" in given.data or not urls.is_url(given.data):
        return [{MAIN: given.data.encode()}], False
    from kenning.documents import fetch

    with tempfile.TemporaryDirectory() as scratch:
        source, name = fetch.fetched(given.data, Path(scratch), public_only=True)
        return skills.unpack(source, name), not name.lower().endswith(".md")


def _store(call: Call, packages: list[Package], root: str, whole: bool, wait: bool) -> list[dict[str, Any]]:
    prepared = [skills.prepare(package, root) for package in packages]
    with call.memory.space.write() as rows:
        saved = [(skills.store(rows, contents, whole), len(contents) - 1) for contents in prepared]
    done = {"status": "success", "queue_status": content.indexing(call, wait)["queue_status"]}
    return [done | _named(call, skill) | {"auxiliary_files": others} for skill, others in saved]


def _named(call: Call, skill: Skill) -> dict[str, Any]:
    return {"name": skill.name, "uri": call.uri(skill.path), "root_uri": call.uri(skill.path)}


def _fields(skill: Skill) -> dict[str, Any]:
    described = {"name": skill.name, "description": redact(skill.description)}
    return described | {"tags": skill.tags, "allowed_tools": skill.allowed_tools}


def _described(call: Call, skill: Skill) -> dict[str, Any]:
    return {"type": "skill", **_named(call, skill), "skill_md_uri": call.uri(f"{skill.path}/{MAIN}"), **_fields(skill)}


def _listed(call: Call, given: In, found: list[dict[str, Any]]) -> dict[str, Any]:
    return {"root_uris": [call.uri(root) for root in _roots(call, given)], "skills": found, "total": len(found)}


def _file(call: Call, skill: Skill, node: tree.Node) -> dict[str, Any]:
    path = node.path[len(skill.path) + 1 :]
    kind = "directory" if node.is_dir else "definition" if path == MAIN else "auxiliary"
    return {"name": addresses.name(path), "uri": call.uri(node.path), "path": path, "is_dir": node.is_dir, "kind": kind}
