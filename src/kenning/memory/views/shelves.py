"""Lists: the projects, the memories, a directory, and the skills."""

from collections import Counter
from typing import Any

from kenning.memory import addresses, places, projects, tree
from kenning.memory.addresses import SCHEME
from kenning.memory.library import skills
from kenning.memory.memories import everything
from kenning.memory.passages import Scopes
from kenning.records import GENERAL
from kenning.store import schema
from kenning.store.space import Record, Rows

PAGE = 60


def all_projects(rows: Rows, scopes: Scopes) -> list[dict[str, Any]]:
    roots = rows.all(schema.checkouts, "project_id root", "root")
    return [
        one.summary() | {"folders": [root for id, root in roots if id == one.id]}
        for one in projects.everything(rows)
        if scopes is None or one.id in scopes
    ]


def memories(rows: Rows, scopes: Scopes, kind: str | None, words: str, offset: int) -> dict[str, Any]:
    """Pinned ones first, then the newest, then those that are history."""
    every = everything(rows, "path scope pinned replaced_by updated_at text", scopes)
    found = [row for row in every if all(word in row.text.casefold() for word in words.casefold().split())]
    kinds = Counter(map(_kind, found))
    found = [row for row in found if kind in (None, _kind(row))]
    found.sort(key=lambda row: (row.replaced_by is not None, not row.pinned, -row.updated_at, row.path))
    names = projects.names(rows)
    page = [
        {
            "uri": SCHEME + row.path,
            "kind": _kind(row),
            "project": names.get(row.scope),
            "general": row.scope == GENERAL,
            "pinned": bool(row.pinned),
            "outdated": row.replaced_by is not None,
            "time": row.updated_at,
            "text": row.text[:400],
        }
        for row in found[offset : offset + PAGE]
    ]
    return {"items": page, "total": len(found), "kinds": dict(kinds.most_common())}


def _kind(file: Record) -> str:
    return places.title(file.path).partition("/")[0].removesuffix(".md")


def directory(rows: Rows, path: str, scopes: Scopes, offset: int) -> dict[str, Any]:
    """A project's folder of documents is there once it has one, and is empty until then."""
    unmade = (
        addresses.name(path) == "resources" and path.startswith("~/peers/") and not rows.count(schema.files, path=path)
    )
    nodes = [] if unmade else sorted(tree.children(rows, path, scopes), key=lambda node: not node.is_dir)
    page = [
        {"uri": SCHEME + one.path, "name": addresses.name(one.path), "folder": one.is_dir, "size": one.size}
        for one in nodes[offset : offset + 4 * PAGE]
    ]
    return {"items": page, "total": len(nodes)}


def all_skills(rows: Rows) -> list[dict[str, Any]]:
    return [
        {
            "uri": f"{SCHEME}{one.path}/{skills.MAIN}",
            "name": one.name,
            "description": one.description,
            "shared": one.shared,
        }
        for one in skills.everything(rows)
    ]
