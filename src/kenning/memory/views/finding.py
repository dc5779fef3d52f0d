"""Search as a person does it: a list of hits with the matching words marked, and how much was said on each day."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from kenning.memory import choose, earlier, explain, projects, recall
from kenning.memory.passages import Scopes, within
from kenning.memory.user import Memory
from kenning.memory.views import reading
from kenning.records import GENERAL, Kind, now
from kenning.search.terms import term_ids
from kenning.store import schema
from kenning.store.space import Rows

KINDS = {
    "conversation": (Kind.USER, Kind.ASSISTANT),
    "tool": (Kind.TOOL,),
    "memory": (Kind.MEMORY,),
    "document": (Kind.DOCUMENT,),
    "skill": (Kind.SKILL,),
}
_WIDE = "\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"[{_WIDE}]|[^\W{_WIDE}]+")
_IS_WIDE = re.compile(f"[{_WIDE}]")
_HITS, _BEFORE, _SHOWN = 30, 80, 360
_DAY, _DAYS = 86_400_000, 182


def search(memory: Memory, rows: Rows, ask: recall.Ask, host: str | None) -> list[dict[str, Any]]:
    """A hit is listed if it holds one of the words, or passes the gate by its meaning."""
    if host:
        ask = replace(ask, narrowing=replace(ask.narrowing, sources=[s.id for s in earlier.newest(rows, None, host)]))
    pieces, need = recall.find(memory, rows, ask, _HITS)
    names = projects.names(rows)
    sources = reading.sources(rows, [piece.id for piece in pieces])
    hits = []
    for piece in pieces:
        runs = marked(piece.text, ask.text)
        if runs[1:] or (need >= choose.SEARCH_GATE and piece.share >= 10 * choose.LISTED):
            about = {"project": names.get(piece.scope), "general": piece.scope == GENERAL, "runs": runs}
            hits.append(reading.passage(piece) | about | sources.get(piece.id, {}) | explain.graded(piece.share, need))
    return hits


def marked(text: str, query: str) -> list[str]:
    """The part of a text around its first match, cut so that every second run is a match."""
    text, terms, spans = " ".join(text.split()), set(term_ids(query)), list[list[int]]()
    pairs = any(len(run) > 1 for run in re.findall(f"[{_WIDE}]+", query))
    for word in _WORD.finditer(text):
        start, end = word.span()
        if pairs and _IS_WIDE.match(word[0]):  # One character in common says little, so they match in twos.
            end += 1
            matches = (
                text[start:end] in query and bool(_IS_WIDE.match(text, start + 1)) and bool(term_ids(text[start:end]))
            )
        else:
            matches = not terms.isdisjoint(term_ids(word[0]))
        if matches and spans and start <= spans[-1][1]:
            spans[-1][1] = end
        elif matches:
            spans.append([start, end])
    return _window(text, spans)


def _window(text: str, spans: Sequence[list[int]]) -> list[str]:
    start = max(min(spans[0][0] - _BEFORE, len(text) - _SHOWN), 0) if spans else 0
    if start:
        start = text.find(" ", start, spans[0][0]) + 1 or start
    end = max(start + _SHOWN, spans[0][1] if spans else 0)
    cuts = [start, *(at for span in spans if span[1] <= end for at in span), end]
    runs = [text[a:b] for a, b in pairwise(cuts)]
    runs[0] = "…" * bool(start) + runs[0]
    runs[-1] += "…" * (end < len(text))
    return runs


def activity(memory: Memory, rows: Rows, scopes: Scopes, offset: int) -> dict[str, Any]:
    """Messages on each of the last days, oldest first. `offset` is the viewer's clock less UTC, in milliseconds."""
    with memory.indexer.current(rows) as index:
        said = index["alive"] & (index["kind"] <= Kind.ASSISTANT) & (index["part"] == 0)
        times = index["time"][said & np.isin(index["scope"], scopes) if scopes is not None else said]
    first = (now() + offset) // _DAY - _DAYS + 1
    days = (times + offset) // _DAY - first
    counts = np.bincount(days[(days >= 0) & (days < _DAYS)], minlength=_DAYS)
    sessions = rows.count(schema.sessions, **within(scopes))
    return {"first": first * _DAY, "days": counts.tolist(), "messages": len(times), "sessions": sessions}
