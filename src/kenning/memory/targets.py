"""From addresses and tags to what a search may find."""

import re
from collections.abc import Sequence

from kenning.memory import addresses, places, projects, tree
from kenning.store import schema
from kenning.store.space import Rows

# Conversations count as the events among a space's, or a project's, memories.
_HOLDS_TALK = re.compile(r"(?:|user|~|~/sessions)|~(?:/peers/([^/]+))?(?:/memories(?:/events)?)?")


def sources(rows: Rows, paths: Sequence[str]) -> list[int]:
    """The ids of the sessions at or below these paths, and the negated ids of the files."""
    found: list[int] = []
    for path in paths:
        if name := tree.session_name(path):
            found += rows.column(schema.sessions, "id", name=name)
        elif not addresses.span(path):
            for part, place in places.parts(rows, path):
                for where in ({"path": place}, places.below(place)):
                    found += [-id for id in part.column(schema.files, "id", **where)]
    return found


def talk_in(rows: Rows, paths: Sequence[str]) -> list[int]:
    """The scopes whose conversations these paths take in."""
    matches = [match for path in paths if (match := _HOLDS_TALK.fullmatch(path))]
    if any(not match[1] for match in matches):
        return projects.all_scopes(rows)
    return [projects.find(rows, match[1]).id for match in matches]


def tagged(rows: Rows, tags: Sequence[str]) -> set[int]:
    """The negated ids of the files that have every one of these tags."""
    return {-row.id for row in rows.visible(schema.files, "id tags", is_dir=False) if set(tags) <= set(row.tags)}
