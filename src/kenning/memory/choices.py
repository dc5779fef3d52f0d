"""Which skills and which MCP servers DSH may use in a project."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

from kenning.store import schema
from kenning.store.space import Rows

Kind = Literal["skills", "servers"]
Action = Literal["only", "allow", "deny", "reset"]
Choices = dict[str, dict[str, Any]]
"""For each kind that is limited, the fields of its `Rule`."""


@dataclass(frozen=True)
class Rule:
    only: bool = False
    """Whether the names are all that is allowed, or all that is denied."""
    names: frozenset[str] = frozenset()

    def after(self, action: Action, names: frozenset[str]) -> "Rule":
        if action == "reset":
            return Rule()
        if action == "only":
            return Rule(True, names)
        return Rule(self.only, self.names | names if self.only == (action == "allow") else self.names - names)

    def __and__(self, other: "Rule") -> "Rule":
        """Allows what both do."""
        if self.only and other.only:
            return Rule(True, self.names & other.names)
        return other.after("deny", self.names) if other.only else self.after("deny", other.names)


def of(rows: Rows, ids: Sequence[int]) -> Choices:
    """Of several projects that turn out to be one, what all of them allow."""
    stored = rows.column(schema.projects, "choices", id=list(ids))
    kinds = {kind for one in stored for kind in one}
    return _stored({kind: reduce(Rule.__and__, (_rule(one, kind) for one in stored)) for kind in kinds})


def change(rows: Rows, id: int, kinds: Sequence[Kind], action: Action, names: Sequence[str]) -> None:
    now = of(rows, [id])
    rules = {kind: _rule(now, kind) for kind in now}
    rules |= {kind: _rule(now, kind).after(action, frozenset(names)) for kind in kinds}
    rows.update(schema.projects, {"choices": _stored(rules)}, id=id)


def _rule(choices: Choices, kind: str) -> Rule:
    return Rule(choices[kind]["only"], frozenset(choices[kind]["names"])) if kind in choices else Rule()


def _stored(rules: dict[str, Rule]) -> Choices:
    return {
        kind: {"only": one.only, "names": sorted(one.names)} for kind, one in sorted(rules.items()) if one != Rule()
    }
