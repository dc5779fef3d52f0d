"""From a ranking to the pieces worth their tokens."""

import math
import re
from collections.abc import Sequence

import numpy as np

from kenning.memory.block import Piece
from kenning.records import Kind
from kenning.search.arrays import Array
from kenning.search.rank import Ranking
from kenning.text.tokens import count_tokens

GATE = 0.5
"""A prompt that is less likely than this to need anything gets nothing."""
SEARCH_GATE = 0.25
"""The same, for somebody who asked to search."""
WORTH = 6e-6
"""A passage must add at least this chance of being needed for each token that it costs."""
LISTED = 0.002
"""In a list of hits, a smaller share than this does not pass."""
_OVERHEAD = 10
_COST_POWER = 0.8
_MARKS = bytes.maketrans(b"`\"'!?,;:\n\r", b" " * 10)
_WIDE_MARKS = re.compile("[“”’。！？，；：]")


def score(share: float, need: float, passes: bool) -> float:
    """A figure from 0 to 1 for programs. It is above 0.35 for what passes the gate, and below for the rest."""
    strength = math.pow(share * need, 0.25)
    return round(0.36 + 0.64 * strength if passes else 0.34 * strength, 4)


def worthwhile(ranking: Ranking) -> Array:
    """The more doubtful the prompt, the fewer passages are worth their tokens. The best one always is."""
    worth: Array = ranking.shares * ranking.need**2 >= WORTH * (ranking.tokens + np.float32(_OVERHEAD))
    worth &= ranking.related
    worth[ranking.shares.argmax()] = True
    return worth


def shortlist(ranking: Ranking, budget: int) -> Array:
    """Candidates by value for their cost: more than fills the budget, since some will not fit or will repeat."""
    cost = ranking.tokens + np.float32(_OVERHEAD)
    order = np.argsort(-ranking.shares / cost**_COST_POWER, kind="stable")
    order = order[worthwhile(ranking)[order]]
    return order[: 5 + int(cost[order].cumsum().searchsorted(1.5 * budget))]


def by_value(pieces: Sequence[Piece]) -> list[Piece]:
    """The order of `shortlist`, for pieces from several rankings."""
    return sorted(pieces, key=lambda piece: -piece.share / (count_tokens(piece.text) + _OVERHEAD) ** _COST_POWER)


def distinct(pieces: Sequence[Piece]) -> list[Piece]:
    """Say each thing once. A note outranks the talk it came from, and the user an assistant who only echoes."""
    wording = {piece.id: _wording(piece.text) for piece in pieces}
    if len(set(wording.values())) == len(pieces) and all(piece.kind != Kind.ASSISTANT for piece in pieces):
        return list(pieces)
    best: dict[bytes, Piece] = {}
    for piece in sorted(pieces, key=_authority):
        best[wording[piece.id]] = piece
    sources = [piece for piece in best.values() if piece.kind in (Kind.USER, Kind.MEMORY) and piece.text]
    kept: dict[int, Piece] = {}
    for piece in pieces:
        original = best[wording[piece.id]]
        if original.kind == Kind.ASSISTANT:
            said = wording[original.id]
            echoed = (s for s in sources if s.time <= original.time and _echoes(said, wording[s.id]))
            original = next(echoed, original)
        earlier = kept.get(original.id)
        kept[original.id] = original._replace(share=piece.share + earlier.share) if earlier else original
    return list(kept.values())


def _authority(piece: Piece) -> tuple[bool, bool, int, bool]:
    is_note = piece.kind == Kind.MEMORY
    return is_note and not piece.replaced_by, piece.kind != Kind.ASSISTANT, piece.time, is_note


def _wording(text: str) -> bytes:
    """A text less its case, spacing and the punctuation that changes nothing."""
    plain = text.casefold() if text.isascii() else _WIDE_MARKS.sub(" ", text.casefold())
    return b" ".join(f"{plain} ".encode().translate(_MARKS).replace(b". ", b" ").split())


def _echoes(reply: bytes, statement: bytes) -> bool:
    """Whether a reply repeats a statement and adds only a few words, none of which denies it or is a figure."""
    if len(statement) < 12 or len(reply) > len(statement) + 24 or statement not in reply:
        return False
    return not re.search(
        r"\d|\b(?:no|not|never|t|stop|longer|unless|but)\b|[不别没非]", reply.replace(statement, b" ").decode()
    )
