"""The last stage of a search: weigh the signals into a share for each candidate, and a verdict on the prompt."""

import json
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from operator import itemgetter

import numpy as np

from kenning.records import Kind
from kenning.search import gate
from kenning.search.arrays import Array
from kenning.search.gather import Pool, gather
from kenning.search.index import Index, View
from kenning.search.query import Query
from kenning.search.signals import Signals, measure

Weights = dict[str, dict[str, float]]
# Set by judgement, in log odds: the histories that the weights were fitted on hold no tool calls.
_TOOL_CALL = -2.0
_DOUBT = 0.05
# A fact often changes in passing and in other words, so what the user said later is given this much of a share.
_UPDATES, _MOST_BOOST = 0.1, 30


@dataclass(frozen=True)
class Ranking:
    """Arrays with one entry for each candidate."""

    ids: Array
    previous_ids: Array
    scopes: Array
    sources: Array
    tokens: Array
    shares: Array
    """The chance that this is the passage needed, if one is. They sum to 1."""
    related: Array
    effects: Array
    """Signals by candidates: what each signal added to the log odds."""
    signal_names: list[str]
    verdict: gate.Verdict
    with_vectors: bool
    library: bool = False
    """Whether these are documents and skills."""
    shared: bool = False
    """Whether they are the account's."""

    @property
    def need(self) -> float:
        """The chance that the prompt needs anything that is stored."""
        return self.verdict.relevance * (1 - self.verdict.small_talk)


@cache
def fitted() -> dict[str, Weights]:
    weights: dict[str, Weights] = json.loads((files(__package__) / "weights.json").read_bytes())
    return weights


def rank(index: Index, view: View, query: Query, hidden: Array, wanted: int = 0) -> Ranking | None:
    """None when nothing has anything in common with the query."""
    pool = gather(index, view, query, hidden, wanted)
    if not len(pool.candidates):
        return None
    query = query if pool.similarity else replace(query, meaning=None)
    weights = fitted()["vectors" if pool.similarity else "keywords"]
    return weigh(index, pool, measure(index, view, query, pool), weights)


def apportion(rankings: list[Ranking]) -> list[Ranking]:
    """Scale the shares of rankings that were made apart, so that together they sum to 1."""
    if len(rankings) < 2:
        return rankings
    claims = [one.need**3 + 1e-9 for one in rankings]
    return [
        replace(one, shares=one.shares * (claim / sum(claims))) for one, claim in zip(rankings, claims, strict=True)
    ]


def is_small_talk(query: Query) -> bool:
    return gate.chance(gate.wording(query), fitted()["vectors" if query.meaning else "keywords"][gate.SMALL_TALK]) > 0.5


def weigh(index: Index, pool: Pool, signals: Signals, weights: Weights) -> Ranking:
    table = np.array([itemgetter(*signals.names)(weights[setting]) for setting in signals.settings], np.float32).T
    effects = signals.values * (table @ np.array(list(signals.settings.values()), np.float32))
    rows = pool.rows[pool.candidates]
    odds = effects.sum(axis=0) + _TOOL_CALL * (index["kind"][rows] == Kind.TOOL)
    if pool.repeat:
        # The same prompt from before, and the talk around it, may equal the rest but not drown them.
        same = index["source"][rows] == index["source"][pool.rows[pool.repeat]]
        odds = np.minimum(odds, odds[~same].max(initial=-np.inf)) if not same.all() else odds
    # The weights are surer than they should be of prompts unlike their examples, such as one that asks two things.
    shares = (1 - _DOUBT) * _softmax(odds) + _DOUBT * _softmax(odds / 2)
    shares += shares * signals.updates * min(_UPDATES / max(float(shares @ signals.updates), 1e-9), _MOST_BOOST)
    return Ranking(
        index["id"][rows],
        index["id"][index["previous"][rows]],
        index["scope"][rows],
        index["source"][rows],
        index["tokens"][rows],
        shares / shares.sum(),
        signals.related,
        effects,
        signals.names,
        gate.judge(signals.prompt, weights),
        pool.similarity is not None,
    )


def _softmax(odds: Array) -> Array:
    powers = np.exp(odds - odds.max())
    shares: Array = powers / powers.sum()
    return shares
