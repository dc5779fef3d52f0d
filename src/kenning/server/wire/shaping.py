"""What a client may ask of a search's results: quotas for each category, tiers of detail, and the decay of events."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kenning.memory.block import Piece
from kenning.memory.files import HEADING_MARK
from kenning.records import Kind, now
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.redact import redact
from kenning.text.tokens import clip, count_tokens

Category = Literal["events", "entities", "preferences", "experiences", "resources", "skills"]
Tier = Literal["auto", "uri", "abstract", "overview", "full"]
MILLISECONDS = {"m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_KINDS: dict[str, list[Kind]] = {
    "events": [Kind.USER, Kind.ASSISTANT, Kind.TOOL, Kind.MEMORY],
    "resources": [Kind.DOCUMENT],
    "skills": [Kind.SKILL],
}
_MEMORY = re.compile(r"/memories/(events|preferences|experiences|lessons)/")
_ABSTRACT_TOKENS = 60


@dataclass
class Shaping:
    rows: Rows
    quotas: Mapping[Category, int] | None = None
    detail: Tier | Mapping[str, Tier] | None = None
    protection: str | None = None
    """How long an event keeps its score, as in `7d`. After that the score halves each week."""
    threshold: float = 0
    budget: int = 0
    files: dict[int | None, Record] = field(default_factory=dict)
    tiers: dict[int, str] = field(default_factory=dict)
    """By passage, where one was asked for."""

    def kinds(self) -> list[Kind] | None:
        if self.quotas is None:
            return None
        return [kind for name, most in self.quotas.items() if most for kind in _KINDS.get(name, [Kind.MEMORY])]

    def learn(self, pieces: list[Piece]) -> None:
        if ids := [piece.file_id for piece in pieces if piece.file_id and piece.file_id not in self.files]:
            self.files |= {row.id: row for row in self.rows.visible(schema.files, "id path tags", id=ids)}

    def category(self, piece: Piece) -> str:
        if piece.kind != Kind.MEMORY:
            return "resources" if piece.kind == Kind.DOCUMENT else "skills" if piece.kind == Kind.SKILL else "events"
        named = _MEMORY.search(self.files[piece.file_id].path) if piece.file_id in self.files else None
        return named[1].replace("lessons", "experiences") if named else "entities"

    def fading(self, piece: Piece) -> float:
        if not self.protection or self.category(piece) != "events":
            return 1
        kept = int(self.protection[:-1]) * MILLISECONDS[self.protection[-1]] if self.protection != "0" else 0
        return float(0.5 ** (max(now() - piece.time - kept, 0) / MILLISECONDS["w"]))

    def admit(self, pieces: list[Piece]) -> list[Piece]:
        if self.quotas is None and self.detail in (None, "auto") and not self.protection:
            return pieces
        self.learn(pieces)
        if self.protection:  # A score goes as the fourth root of a share.
            lasting = (piece for piece in pieces if self.fading(piece) >= self.threshold)
            pieces = sorted(lasting, key=lambda piece: -piece.share * self.fading(piece) ** 4)
        if self.quotas is not None:
            pieces = self._within_quotas(sorted(pieces, key=lambda piece: -piece.share * self.fading(piece) ** 4))
        return self._at_tiers(pieces)

    def _within_quotas(self, pieces: list[Piece]) -> list[Piece]:
        """Each category's best comes before any category's second, so that the budget starves none."""
        turns, used, quotas = [], Counter[str](), {str(name): most for name, most in (self.quotas or {}).items()}
        for piece in pieces:
            used[category := self.category(piece)] += 1
            if used[category] <= quotas.get(category, 0):
                turns.append((used[category], piece))
        return [piece for _, piece in sorted(turns, key=lambda turn: turn[0])]

    def _at_tiers(self, pieces: list[Piece]) -> list[Piece]:
        """`overview` is the passage. `full` is its whole file, if that takes no more than half the budget."""
        shaped: dict[int, Piece] = {}
        for piece in pieces:
            tier = self.detail.get(self.category(piece)) if isinstance(self.detail, Mapping) else self.detail
            if piece.file_id and -piece.file_id in shaped:
                continue
            text = self._text(piece, tier)
            self.tiers[piece.id] = "overview" if text is None and piece.file_id and tier == "full" else tier or "auto"
            if text is None:
                shaped[piece.id] = piece
            else:
                label = piece.label and piece.label.partition(HEADING_MARK)[0] if tier == "full" else piece.label
                shaped[-(piece.file_id or -piece.id)] = piece._replace(text=text, label=label, previous_id=0, part=0)
        return list(shaped.values())

    def _text(self, piece: Piece, tier: str | None) -> str | None:
        if tier in ("uri", "abstract"):
            return clip(" ".join(piece.text.split()), _ABSTRACT_TOKENS) if tier == "abstract" else ""
        if tier == "full" and piece.file_id:
            for (text,) in self.rows.visible(schema.files, "text", id=piece.file_id):
                return redact(text) if 2 * count_tokens(text) <= self.budget else None
        return None
