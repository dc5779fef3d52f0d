"""Why a recall gave what it gave."""

from collections.abc import Container
from itertools import chain
from typing import Any

import numpy as np

from kenning.memory import addresses, block, choose
from kenning.memory.indexer import searched
from kenning.memory.recall import Recalled
from kenning.records import Kind
from kenning.search.rank import Ranking
from kenning.store import schema
from kenning.store.space import Rows
from kenning.text.tokens import clip

_HITS, _DROPPED, _LOOKED_AT, _REASONS = 12, 3, 100, 4
_GRADES = {"strong": 0.15, "related": 0.02, "weak": 0.0}


def explain(rows: Rows, found: Recalled) -> dict[str, Any]:
    why = worded(rows, weighed(found), 25)
    return why | {"hits": why["hits"][:_HITS]}


def weighed(found: Recalled, seen: Container[int] = ()) -> dict[str, Any]:
    """With ids in place of text, and of each ranking its best hits, and the best that each rule dropped.

    Effects are in log odds: for the prompt, towards needing memory; for a hit, against the average candidate.
    """
    gate = {"need": round(found.need, 3), "search_gate": choose.SEARCH_GATE, "auto_gate": choose.GATE}
    if not found.rankings:
        return gate | {"method": "nothing in common", "reasons": {}, "hits": []}
    hits = sorted((hit for one in found.rankings for hit in _hits(found, one, seen)), key=lambda hit: -hit["share"])
    deciding = max(found.rankings, key=lambda one: one.need)
    reasons = _largest({name: effect for name, effect in deciding.verdict.reasons().items() if "always" not in name})
    method = "keywords and vectors" if deciding.with_vectors else "keywords"
    return gate | {"method": method, "reasons": reasons, "hits": hits}


def worded(rows: Rows, why: dict[str, Any], tokens: int) -> dict[str, Any]:
    """Give each hit its opening. One that is no longer stored is left out."""
    ids = [hit["id"] for hit in why["hits"]]
    stored = {row.id: row for row in rows.visible(schema.passages, "id kind time label text", id=ids)}
    hits = [
        {
            "uri": addresses.short(row.id),
            "kind": Kind(row.kind).name.lower(),
            "date": block.day(row.time),
            "text": clip(" ".join(searched(row.label, row.text).split()), tokens),
            **{name: hit[name] for name in ("share", "outcome", "reasons")},
            **graded(hit["share"], why["need"]),
        }
        for hit in why["hits"]
        if (row := stored.get(hit["id"]))
    ]
    return why | {"hits": hits}


def graded(share: float, need: float) -> dict[str, Any]:
    """By the chance that it is what the prompt needs."""
    grade = next(name for name, least in _GRADES.items() if share * need >= least)
    return (
        {"score": choose.score(share, need, passes=True), "grade": grade} if share else {"score": None, "grade": None}
    )


def _hits(found: Recalled, ranking: Ranking, seen: Container[int]) -> list[dict[str, Any]]:
    effects = (ranking.effects - ranking.effects.mean(axis=1, keepdims=True)) * (ranking.effects != 0)
    fitted, worth = {piece.id for piece in found.fitted}, choose.worthwhile(ranking)

    def outcome(id: int, column: int) -> str:
        if ranking.need < found.gate:
            return "dropped by the gate"
        if id in fitted:
            return "given earlier" if id in seen else "given"
        if not worth[column]:
            return "too weak for its size"
        return "repeats another hit" if id in found.repeated else "no room in the budget"

    order = np.argsort(-ranking.shares, kind="stable")[:_LOOKED_AT].tolist()
    outcomes = {at: outcome(int(ranking.ids[at]), at) for at in order}
    dropped = ([at for at in order if outcomes[at] == why][:_DROPPED] for why in set(outcomes.values()) - {"given"})
    return [
        {
            "id": int(ranking.ids[at]),
            "share": round(float(ranking.shares[at]), 3),
            "outcome": outcomes[at],
            "reasons": _largest(dict(zip(ranking.signal_names, effects[:, at].tolist(), strict=True))),
        }
        for at in dict.fromkeys(chain(order[:_HITS], *dropped))
    ]


def _largest(effects: dict[str, float]) -> dict[str, float]:
    largest = sorted(effects, key=lambda name: -abs(effects[name]))[:_REASONS]
    return {name: round(effects[name], 2) for name in largest if abs(effects[name]) >= 0.01}
