"""Why a recall gave what it gave."""

from typing import Any

import numpy as np

from kenning.memory import addresses, choose, recall
from kenning.memory.indexer import searched
from kenning.memory.recall import Recalled
from kenning.search.rank import Ranking
from kenning.store.space import Rows
from kenning.text.tokens import clip

_HITS, _REASONS = 12, 4


def explain(rows: Rows, found: Recalled) -> dict[str, Any]:
    """Effects are in log odds: for the prompt, towards needing memory; for a hit, against the average candidate."""
    gate = {"need": round(found.need, 3), "search_gate": choose.SEARCH_GATE, "auto_gate": choose.GATE}
    if not found.rankings:
        return gate | {"method": "nothing in common", "reasons": {}, "hits": []}
    hits = sorted((hit for one in found.rankings for hit in _hits(rows, found, one)), key=lambda hit: -hit["share"])
    deciding = max(found.rankings, key=lambda one: one.need)
    reasons = _largest({name: effect for name, effect in deciding.verdict.reasons().items() if "always" not in name})
    return gate | {
        "method": "keywords and vectors" if deciding.with_vectors else "keywords",
        "reasons": reasons,
        "hits": hits[:_HITS],
    }


def _hits(rows: Rows, found: Recalled, ranking: Ranking) -> list[dict[str, Any]]:
    best = np.argsort(-ranking.shares, kind="stable")[:_HITS]
    effects = (ranking.effects - ranking.effects.mean(axis=1, keepdims=True)) * (ranking.effects != 0)
    columns = {int(ranking.ids[at]): at for at in best}
    return [
        {
            "uri": addresses.short(piece.id),
            "text": clip(" ".join(searched(piece.label, piece.text).split()), 25),
            "share": round(piece.share, 3),
            "outcome": _outcome(found, ranking, piece.id, columns[piece.id]),
            "reasons": _largest(dict(zip(ranking.signal_names, effects[:, columns[piece.id]].tolist(), strict=True))),
        }
        for piece in recall.pieces(rows, ranking, best)
    ]


def _outcome(found: Recalled, ranking: Ranking, id: int, column: int) -> str:
    if ranking.need < found.gate:
        return "dropped by the gate"
    if any(piece.id == id for piece in found.fitted):
        return "given"
    if not choose.worthwhile(ranking)[column]:
        return "too weak for its size"
    return "repeats another hit" if id in found.repeated else "no room in the budget"


def _largest(effects: dict[str, float]) -> dict[str, float]:
    largest = sorted(effects, key=lambda name: -abs(effects[name]))[:_REASONS]
    return {name: round(effects[name], 2) for name in largest if abs(effects[name]) >= 0.01}
