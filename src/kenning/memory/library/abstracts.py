"""What a directory holds, in a line and in a page. Both are extracts, so they need no model and are never stale."""

from kenning.memory import addresses, places, tree
from kenning.memory.files import HEADING_MARK
from kenning.memory.library import skills
from kenning.memory.passages import Scopes, within
from kenning.memory.tree import Node
from kenning.store import schema
from kenning.store.space import Rows
from kenning.text.redact import redact

_NAMED, _LISTED = 8, 100
_BUILT_IN = {
    "": "Everything that you can see.",
    "agent": "What the account's agents share.",
    places.SHARED_SKILLS: "Skills that the account shares.",
    "resources": "Documents that the account shares.",
    "system": "Unused.",
    "user": "Your own space.",
    "~": "Your memories, documents, skills and conversations.",
    "~/memories": "Memories that every project sees.",
    "~/peers": "Each project's own memories and documents.",
    "~/resources": "Your documents that every project sees.",
    tree.SESSIONS: "Conversations.",
    places.OWN_SKILLS: "Your skills.",
}


def directory(rows: Rows, path: str, scopes: Scopes = None) -> Node:
    """A file has its directory's abstract and overview."""
    node = tree.stat(rows, path, scopes)
    return node if node.is_dir or addresses.span(path) else tree.stat(rows, addresses.parent(path), scopes)


def abstract(rows: Rows, node: Node, scopes: Scopes = None) -> str:
    """Its description; else the opening of its README, or of its only file; else the first names in it."""
    if said := node.summary or _BUILT_IN.get(node.path) or skills.description_at(rows, node.path):
        return said
    holder, inside = places.holder(rows, node.path), {"parent": node.path, **within(scopes)}
    readmes = [f"{node.path}/{name}" for name in ("README.md", "readme.md", "Readme.md", "README.rst", "README")]
    first = holder.all(schema.files, "path summary", "path", _NAMED + 1, **inside)
    about = first if len(first) == 1 else holder.all(schema.files, "summary", path=readmes)
    if about and about[0].summary:
        return str(about[0].summary)
    names = ", ".join(addresses.name(row.path) for row in first[:_NAMED]) + ", …" * (len(first) > _NAMED)
    return f"Holds {redact(names)}." if first else ""


def overview(rows: Rows, node: Node, scopes: Scopes = None) -> str:
    children = tree.children(rows, node.path, scopes) if node.is_dir else []
    lines = []
    for child in children[:_LISTED]:
        about = abstract(rows, child, scopes) if child.is_dir else child.summary
        lines.append(f"- {addresses.name(child.path)}{'/' * child.is_dir}" + f": {about}" * bool(about))
    lines += [f"- and {len(children) - _LISTED:,} more"] * (len(children) > _LISTED)
    if len(children) == 1 and not children[0].is_dir:
        lines += [f"  - {heading}" for heading in _headings(places.holder(rows, node.path), children[0].path)]
    parts = (f"# {addresses.name(node.path) or addresses.SCHEME}", abstract(rows, node, scopes), "\n".join(lines))
    return "\n\n".join(filter(None, parts))


def _headings(rows: Rows, path: str) -> list[str]:
    ids = rows.column(schema.files, "id", path=path)
    labels = rows.column(schema.passages, "label", "id", _LISTED, file_id=ids, part=0)
    return [heading for label in labels if (heading := (label or "").partition(HEADING_MARK)[2])]
