"""The second stage of a search: named measurements of each candidate, and of the prompt as a whole.

`weights.json` holds a weight for each name. After changing a signal, fit them again with `benchmarks/fit.py`.
"""

import math
from dataclasses import dataclass

import numpy as np

from kenning.records import Kind
from kenning.search import prompts
from kenning.search.arrays import Array, top
from kenning.search.gather import Pool, nearness_in_time, saturate
from kenning.search.index import Index, View
from kenning.search.query import Query

# How much of a neighbour's terms a passage borrows: a correction or a fix often names its topic only next door.
_BORROWED = (0.5, 0.25, 0.3)
_SHORT_TURN = 40


@dataclass(frozen=True)
class Signals:
    names: list[str]
    values: Array
    """Names by candidates."""
    among_people: Array
    """For each candidate, whether it is from a talk between named people. Those have weights of their own."""
    prompt: dict[str, float]
    smallness: float
    """1 for a scope of one passage, falling to 0 at 200. A small scope says little of what its project is about."""


def measure(index: Index, view: View, query: Query, pool: Pool) -> Signals:
    facts = {name: column[pool.rows] for name, column in index.columns.items()}
    by_user = facts["kind"] == Kind.USER
    by_user[0] = False
    groups = np.unique(facts["source"], return_inverse=True)[1]
    signals = _keywords(view, pool, facts, groups)
    if pool.similarity:
        signals |= _meaning(index, pool, facts, groups, signals)
    for name in (
        "words",
        "words before",
        "words after",
        "meaning",
        "meaning before",
        "meaning after",
        "meaning 2 before",
    ):
        if name in signals:
            signals[f"{name}, user"] = signals[name] * by_user
    signals |= _shape(query, pool, facts, by_user)
    signals["always"] = np.ones(len(pool.rows))
    named = by_user & (facts["speaker"] != 0)
    among_people = named & (named[pool.previous] | named[pool.next])
    signals["speaker named"] = among_people & np.isin(facts["speaker"], np.array(query.terms, np.uint64))
    values = np.array(list(signals.values()), np.float32)[:, pool.candidates]
    smallness = max(0, 1 - math.log(max(view.spoken, 1), 200))
    return Signals(list(signals), values, among_people[pool.candidates], _prompt(view, query, pool, signals), smallness)


def _keywords(view: View, pool: Pool, facts: dict[str, Array], groups: Array) -> dict[str, Array]:
    before, after = pool.previous, pool.next
    length, mean = facts["length"].astype(np.float32), max(view.mean_length, 1)
    lent = pool.counts * np.minimum(1, _SHORT_TURN / (length + 1))
    shared = pool.counts + _BORROWED[0] * lent[:, before] + _BORROWED[1] * lent[:, before[before]]
    shared += _BORROWED[2] * lent[:, after]
    own = _of_best(pool.rarity @ saturate(pool.counts, length / mean), pool)
    context = _of_best(pool.rarity @ saturate(shared, (length + 30) / (mean + 30)), pool)
    share = pool.rarity / max(float(pool.rarity.sum()), 1e-6)
    return {
        "words": own,
        "words in context": context,
        "words before": own[before],
        "words after": own[after],
        "words in a question before": (own * facts["asks"])[before],
        "words in session": _best_in_group(context, groups),
        "coverage": share @ (pool.counts > 0),
        "coverage in context": share @ (shared > 0),
    }


def _meaning(
    index: Index, pool: Pool, facts: dict[str, Array], groups: Array, keywords: dict[str, Array]
) -> dict[str, Array]:
    assert pool.similarity
    # Until a passage has its vector, its words stand in.
    meaning = np.where(facts["embedded"], pool.similarity.standing, 2 * keywords["words"] + 2 * keywords["coverage"])
    leaders = pool.candidates[top((meaning + 3 * keywords["words in context"])[pool.candidates], 3)]
    likeness = index.vectors.dot(pool.rows, index.vectors.get(pool.rows[leaders]).T)
    elsewhere = facts["source"][:, None] != facts["source"][leaders]
    later = facts["time"][:, None] > facts["time"][leaders]
    return {
        "meaning": meaning,
        "meaning before": meaning[pool.previous],
        "meaning after": meaning[pool.next],
        "meaning 2 before": meaning[pool.previous[pool.previous]],
        "strong meaning": np.maximum(meaning - 1.5, 0),
        "strong meaning before": np.maximum(meaning - 1.5, 0)[pool.previous],
        "meaning in session": _best_in_group(meaning, groups),
        "like a leader": (likeness * elsewhere).max(axis=1),
        "follows up a leader": (likeness * (elsewhere & later)).max(axis=1),
    }


def _shape(query: Query, pool: Pool, facts: dict[str, Array], by_user: Array) -> dict[str, Array]:
    size = np.log1p(facts["tokens"].astype(np.float32))
    continues = facts["part"] > 0
    stands_alone = facts["kind"] >= Kind.MEMORY
    piece = (continues | continues[pool.next]) & ~stands_alone
    return {
        "by the user": by_user,
        "a note": stands_alone,
        "size": np.minimum(size, 4.5) * ~stands_alone,
        "few words": np.maximum(2 - np.log1p(facts["length"].astype(np.float32)), 0),
        "piece of a long reply": piece & ~by_user,
        "piece of a long prompt": piece & by_user,
        "continues a piece": continues & ~stands_alone,
        "a question": facts["asks"],
        "opens its session": (pool.previous == 0) & (pool.next[pool.next] != 0) & ~stands_alone,
        "size before": size[pool.previous],
        "tells a time": facts["tells_time"],
        "tells when": facts["tells_time"] & query.asks_when,
        "in the period asked": nearness_in_time(facts["time"], query),
    }


def _prompt(view: View, query: Query, pool: Pool, signals: dict[str, Array]) -> dict[str, float]:
    coverage = float(signals["coverage"].max())
    known = float(pool.rarity @ pool.known) / max(float(pool.rarity.sum()), 1e-6)
    matched = float((pool.rarity @ (pool.counts > 0)).max()) / np.log(2 * view.count + 42)
    leanings = prompts.leanings_by_terms(query.terms) if query.terms else np.array([[3.0, 0, 0]])
    prompt = {
        "always": 1,
        "terms known": known,
        "coverage": coverage,
        "coverage in context": float(signals["coverage in context"].max()),
        "all terms in one passage": float(coverage > 0.999),
        "rare terms matched": min(matched, 4),
        "rare terms matched, CJK": min(matched, 4) * query.wide,
        "terms known, CJK": known * query.wide,
        "CJK": float(query.wide),
    }
    prompt |= {f"words of {kind}": value for kind, value in zip(prompts.NEEDLESS, leanings.mean(axis=0), strict=True)}
    if pool.similarity and query.meaning:
        best = np.sort(pool.similarity.raw[pool.candidates])[::-1]
        odds = query.meaning.calibration.leanings(query.meaning.vector)
        prompt |= {f"sounds like {kind}": value for kind, value in zip(prompts.NEEDLESS, odds, strict=True)}
        prompt |= {
            "sounds needless": float(np.logaddexp.reduce(odds)),
            "best similarity": best[0],
            "best standing": pool.similarity.standing.max(),
            "fifth similarity": best[min(4, len(best) - 1)] * (view.spoken >= 20),
            "fits the scope": pool.similarity.typical,
            "variation": pool.similarity.variation,
        }
    return {name: float(value) for name, value in prompt.items()}


def _of_best(scores: Array, pool: Pool) -> Array:
    best = max(float(scores[: pool.repeat].max(initial=0)), float(scores[pool.repeat + 1 :].max(initial=0)), 1e-6)
    relative: Array = np.minimum(scores / best, 1)
    return relative


def _best_in_group(scores: Array, groups: Array) -> Array:
    best = np.zeros(groups.max() + 1, scores.dtype)
    np.maximum.at(best, groups, scores)
    return best[groups]
