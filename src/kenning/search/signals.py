"""The second stage of a search: named measurements of each candidate.

`weights.json` holds a weight for each name. After changing a signal, fit them again with `benchmarks/fit.py`.
"""

from dataclasses import dataclass

import numpy as np

from kenning.records import Kind
from kenning.search import gate
from kenning.search.arrays import Array, top
from kenning.search.gather import Pool, nearness_in_time, saturate
from kenning.search.index import Index, View
from kenning.search.query import Query

# How much of a neighbour's terms a passage borrows: a correction or a fix often names its topic only next door.
_BORROWED = (0.5, 0.25, 0.3)
_SHORT_TURN, _BRIEF = 40, 120
_SMALL, _SOME_COVERAGE, _SOME_MEANING = 120, 0.03, 0.8
_FACTS = (
    "source",
    "time",
    "kind",
    "part",
    "tokens",
    "length",
    "speaker",
    "asks",
    "tells_time",
    "tells_cause",
    "rules",
    "embedded",
)
_BY_ROLE = (
    "words",
    "words before",
    "words after",
    "meaning",
    "meaning before",
    "meaning after",
    "meaning 2 before",
    "follows up a leader",
    "later than the leaders",
)
_BY_ASKING = ("words", "meaning", "meaning before", "follows up a leader, user", "later than the leaders, user")


@dataclass(frozen=True)
class Signals:
    names: list[str]
    values: Array
    """Names by candidates."""
    settings: dict[str, Array]
    """Kinds of conversation, and which candidates are in each. Each kind adds weights of its own to the usual ones."""
    related: Array
    """Whether a candidate, or a turn next to it, may have to do with the query."""
    updates: Array
    """For a question: whether a candidate is a brief word from the user, later than the best match."""
    prompt: dict[str, gate.Named]


def measure(index: Index, view: View, query: Query, pool: Pool) -> Signals:
    facts = {name: index.columns[name][pool.rows] for name in _FACTS}
    by_user = facts["kind"] == Kind.USER
    by_user[0] = False
    groups = np.unique(facts["source"], return_inverse=True)[1]
    signals = _keywords(view, pool, facts, groups)
    if pool.similarity:
        signals |= _meaning(index, pool, facts, groups, signals)
    signals |= {f"{name}, user": signals[name] * by_user for name in _BY_ROLE if name in signals}
    signals |= {f"{name}, for a question": signals[name] * query.asks for name in _BY_ASKING if name in signals}
    signals |= _shape(query, pool, facts, by_user)
    # Most short turns say little, but one that matches by itself may be the whole fact.
    brevity = np.maximum(4 - np.log1p(facts["tokens"].astype(np.float32)), 0) * (facts["kind"] < Kind.MEMORY)
    signals |= {
        f"{name}, if brief": signals[name] * brevity for name in ("coverage", "strong meaning") if name in signals
    }
    named, long_reply = by_user & (facts["speaker"] != 0), signals["piece of a long reply"]
    among_people = named & (named[pool.previous] | named[pool.next])
    signals["speaker named"] = among_people & (facts["speaker"][:, None] == np.array(query.terms, np.uint64)).any(
        axis=1
    )
    signals["always"] = np.ones(len(pool.rows), np.bool_)
    beside = long_reply | long_reply[pool.previous] | long_reply[pool.next] | signals["piece of a long prompt"]
    settings = {"usual": signals["always"], "among people": among_people, "with long messages": beside}
    # In a small scope every passage is a candidate, and the shares sum to 1 even if none of them is of use.
    touches = (
        (view.count > _SMALL) | (signals["coverage"] > _SOME_COVERAGE) | (signals.get("meaning", 0) > _SOME_MEANING)
    )
    best = np.argmax(signals.get("meaning", 0) + 3 * signals["words"])
    later = (facts["time"] > facts["time"][best]) & (facts["source"] != facts["source"][best])
    brief = facts["tokens"] <= np.where(beside, _SHORT_TURN, _BRIEF)
    return Signals(
        list(signals),
        np.array(list(signals.values()), np.float32).take(pool.candidates, axis=1),
        {name: inside[pool.candidates] for name, inside in settings.items()},
        (touches | touches[pool.previous] | touches[pool.next])[pool.candidates],
        (later & by_user & ~among_people & brief & query.asks)[pool.candidates],
        gate.measure(view, query, pool, signals),
    )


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
        "coverage": (coverage := share @ (pool.counts > 0)),
        "all terms": coverage > 0.999,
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
        "commonplace": pool.similarity.commonness,
        "commonplace before": pool.similarity.commonness[pool.previous],
        "like a leader": (likeness * elsewhere).max(axis=1),
        "follows up a leader": (likeness * (elsewhere & later)).max(axis=1),
        "later than the leaders": (elsewhere & later).mean(axis=1),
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
        "by the user, for an order": by_user & (not query.asks),
        "by the user, about the user": by_user & query.personal,
        "size before": size[pool.previous],
        "words of a rule": (rules := np.log1p(facts["rules"].astype(np.float32))),
        "words of a rule, user": rules * by_user,
        "words of a rule, for an order": rules * (not query.asks),
        "tells a cause": facts["tells_cause"],
        "tells a time": facts["tells_time"],
        "tells when": facts["tells_time"] & query.asks_when,
        "in the period asked": nearness_in_time(facts["time"], query),
    }


def _of_best(scores: Array, pool: Pool) -> Array:
    best = max(float(scores[: pool.repeat].max(initial=0)), float(scores[pool.repeat + 1 :].max(initial=0)), 1e-6)
    relative: Array = np.minimum(scores / best, 1)
    return relative


def _best_in_group(scores: Array, groups: Array) -> Array:
    best = np.zeros(groups.max() + 1, scores.dtype)
    np.maximum.at(best, groups, scores)
    return best[groups]
