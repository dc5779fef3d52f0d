"""Whether a prompt needs memory at all.

It does if it is no small talk, and either belongs to the project's world or closely matches something stored. Each of
the three is a logistic regression. They are separate because an order may match nothing closely, and a question about
a lone note belongs to no world. A passage that holds every term of the prompt is a match, whatever the weights say.

Documents are held to more. A repository has something near to nearly every prompt, so only a close match counts.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from operator import mul

import numpy as np

from kenning.search import prompts
from kenning.search.arrays import Array
from kenning.search.gather import Pool
from kenning.search.index import View
from kenning.search.query import Query

Named = dict[str, float]
SMALL_TALK, ON_TOPIC, MATCHED = "small talk", "on topic", "matched"
COMPLETE = "all terms in one passage"
SAID_BEFORE = "said before"  # Small talk is what people say again and again.
_WHEN_COMPLETE = 0.95
CLOSE = "close to a document"
# Set by judgement, in log odds. The larger a library, the nearer its best passage is by chance alone.
_CLOSE_BY_MEANING = {"best similarity": 2.2, "most terms matched": 4.0, "size of the library": -0.22, "always": -6.9}
_CLOSE_BY_WORDS = {"coverage": 9.0, "size of the library": -0.25, "always": -3.2}
_ONLY_ON_TOPIC = 0.45  # Enough for a search, and never for automatic recall.


@dataclass(frozen=True)
class Verdict:
    relevance: float
    """The chance that something stored bears on it."""
    small_talk: float
    deciding: tuple[int, Named, Named]
    """The part that decided: whether it speaks for (1) or against (-1), its signals and its weights."""

    def reasons(self) -> Named:
        """What each signal added to the log odds."""
        sign, signals, weights = self.deciding
        effects: Named = defaultdict(float)
        for name, value in signals.items():
            effects[name.removesuffix(", large scope").removesuffix(", small scope")] += sign * value * weights[name]
        return effects


def wording(query: Query) -> Named:
    """What the prompt is like in itself."""
    leanings = prompts.leanings_by_terms(query.terms) if query.terms else np.array([[3.0, 0, 0]])
    signals = {
        f"words of {kind}": mean for kind, mean in zip(prompts.NEEDLESS, leanings.mean(axis=0).tolist(), strict=True)
    }
    signals |= {"only words of chatter": float(leanings[:, 0].min()), "CJK": float(query.wide), "always": 1.0}
    if query.meaning:
        odds = query.meaning.calibration.leanings(query.meaning.vector)
        signals |= {f"sounds like {kind}": one for kind, one in zip(prompts.NEEDLESS, odds.tolist(), strict=True)}
        signals["sounds needless"] = float(np.logaddexp.reduce(odds))
    return signals


def measure(view: View, query: Query, pool: Pool, of_entries: dict[str, Array]) -> dict[str, Named]:
    """The signals of each part."""
    total, best = max(float(pool.rarity.sum()), 1e-6), float(of_entries["coverage"].max())
    known, rare = float(pool.rarity @ pool.known) / total, min(best * total / math.log(2 * view.count + 42), 4)
    matched = {
        "coverage": best,
        COMPLETE: float(best > 0.999),
        "two terms together": float((pool.counts > 0).sum(axis=0).max() >= (5 if query.wide else 2)),
        "rare terms matched": rare,
        "rare terms matched, CJK": rare * query.wide,
    }
    world = {
        "coverage in context": float(of_entries["coverage in context"].max()),
        "speaker named": float(of_entries["speaker named"].any()),
        "terms known": known,
        "terms known, CJK": known * query.wide,
    }
    if similarity := pool.similarity:
        nearest = np.sort(similarity.raw[pool.candidates])[::-1].tolist()
        matched |= {"best similarity": nearest[0], "best standing": float(similarity.standing.max())}
        world |= {
            "fifth similarity": nearest[min(4, len(nearest) - 1)] * (view.count >= 20),
            "fits the scope": similarity.typical,
            "variation": similarity.variation,
        }
    own = wording(query)
    # A scope with little talk in it says little of what its project is about, so the weights shift with that.
    smallness = max(0, 1 - math.log(max(view.spoken, 1), 200))

    def sized(signals: Named) -> Named:
        values = [value * part for part in (1 - smallness, smallness) for value in signals.values()]
        return dict(zip(_by_size(tuple(signals)), values, strict=True))

    close = {"size of the library": math.log(view.count + 1), "always": 1.0}
    if pool.similarity:
        close |= {"best similarity": matched["best similarity"], "most terms matched": max(best - 0.4, 0)}
    else:
        close["coverage"] = best
    return {
        **({CLOSE: close} if view.library else {}),
        SMALL_TALK: own | {SAID_BEFORE: float(bool(pool.repeat))},
        ON_TOPIC: sized(own | matched | world),
        MATCHED: sized(own | matched),
    }


@cache
def _by_size(names: tuple[str, ...]) -> list[str]:
    return [f"{name}, {size} scope" for size in ("large", "small") for name in names]


def chance(signals: Named, weights: Named) -> float:
    return (1 + math.tanh(sum(map(mul, signals.values(), map(weights.__getitem__, signals))) / 2)) / 2


def judge(signals: dict[str, Named], weights: dict[str, Named]) -> Verdict:
    small_talk, on_topic, matched = (chance(signals[part], weights[part]) for part in (SMALL_TALK, ON_TOPIC, MATCHED))
    decided, sign = (SMALL_TALK, -1) if small_talk > 0.5 else (MATCHED if matched > on_topic else ON_TOPIC, 1)
    least = _WHEN_COMPLETE * any(signals[MATCHED][name] for name in _by_size((COMPLETE,)))
    relevance, deciding = 1 - (1 - on_topic) * (1 - max(matched, least)), (sign, signals[decided], weights[decided])
    if close := signals.get(CLOSE):
        by = _CLOSE_BY_WORDS if "coverage" in close else _CLOSE_BY_MEANING
        relevance = max(chance(close, by), least, _ONLY_ON_TOPIC * relevance)
        deciding = deciding if decided == SMALL_TALK else (1, close, by)
    return Verdict(relevance, small_talk, deciding)
