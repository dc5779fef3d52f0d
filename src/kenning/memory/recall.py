"""Recall: a block for a prompt, or a list of hits for a search. It writes nothing and calls no language model."""

from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np

from kenning.errors import Invalid
from kenning.memory import block, choose, projects, sessions, staleness, timeline
from kenning.memory.block import Entry, Piece
from kenning.memory.projects import Mode, Project
from kenning.memory.user import Memory
from kenning.records import Kind
from kenning.search import query
from kenning.search.arrays import Array
from kenning.search.index import Index, View
from kenning.search.rank import Ranking, apportion, is_small_talk, rank
from kenning.store.schema import messages, passages
from kenning.store.space import Rows
from kenning.text import cues
from kenning.text.redact import redact

_OTHER_PROJECT = 0.5  # What is left of a passage's share when it is from a project other than the caller's.
_REDACTED_ENDS = 8000
_PREVIOUS_ENDS = 300
_MOST_LIVE = 2000


@dataclass(frozen=True)
class Narrowing:
    """Limits on what may be found. They apply before the best are picked."""

    sources: Sequence[int] | None = None
    """Session ids, and file ids negated."""
    talk_in: Sequence[int] = ()
    """Scopes whose conversations count as among the sources."""
    not_sources: Sequence[int] = ()
    no_talk_in: Sequence[int] = ()
    kinds: Sequence[int] | None = None
    since: int | None = None
    until: int | None = None
    however_late: Sequence[int] = ()
    """Sources that `until` does not apply to."""


@dataclass(frozen=True)
class Ask:
    text: str
    project: Project
    everywhere: bool = False
    searching: bool = False
    """Somebody asked for this search, so a doubtful result is better than none."""
    in_conversation: Sequence[int] = ()
    """Passages of the asking conversation that are still in its context. They take no part."""
    given: Container[int] = ()
    """Passages that the conversation was given before. They keep their place in the ranking, and are left out."""
    previous: str = ""
    """The user's prompt before this one, which a short follow-up leans on."""
    narrowing: Narrowing = field(default_factory=Narrowing)
    as_of: int | None = None
    """Answer with what was known, and was true, until then."""
    top: str = ""
    """The top of the caller's worktree, if it is on this disk."""
    admit: Callable[[list[Piece]], list[Piece]] = list
    """Given the candidates in order, returns those that may be packed. It may shorten or lengthen them."""


@dataclass(frozen=True)
class Recalled:
    entries: list[Entry]
    rankings: Sequence[Ranking] = ()
    gate: float = choose.GATE
    fitted: Sequence[Piece] = ()
    repeated: Collection[int] = ()
    """Passages that were left out because another says the same."""

    def score(self, share: float) -> float:
        return choose.score(share, self.need, passes=True)

    @property
    def need(self) -> float:
        return _need(self.rankings)

    @property
    def rendered(self) -> str:
        return block.render(self.entries)


def recall(memory: Memory, rows: Rows, ask: Ask, budget: int) -> Recalled:
    with memory.indexer.priority.urgent():
        return _recall(memory, rows, ask, budget)


def _recall(memory: Memory, rows: Rows, ask: Ask, budget: int) -> Recalled:
    if ask.as_of is not None:
        changed = timeline.changed_since(rows, ask.as_of)
        ask = replace(ask, narrowing=replace(ask.narrowing, until=ask.as_of, however_late=changed))
    rankings, gate = _rank(memory, rows, ask, 0), choose.SEARCH_GATE if ask.searching else choose.GATE
    if not (passing := [one for one in rankings if one.need >= gate]):
        return Recalled([], rankings, gate)
    listed = [piece for one in passing for piece in pieces(rows, one, choose.shortlist(one, budget))]
    considered = choose.distinct(choose.by_value(listed) if passing[1:] else listed)
    considered = staleness.marked(
        rows, timeline.current_first(rows, considered, ask.as_of, _scopes(rows, ask)), ask.top, ask.project.id
    )
    names = other_projects(rows, ask.project) if any(p.scope not in ask.project.scopes for p in considered) else {}
    fitted = block.pack(ask.admit(considered), budget, names)
    new = [piece for piece in fitted if piece.id not in ask.given]
    if len(new) < len(fitted) and any(piece.previous_id for piece in new):
        new = block.pack(new, budget, names)  # Runs that lost a piece need more headers.
    return Recalled(
        block.merge(new, names), rankings, gate, fitted, {p.id for p in listed} - {p.id for p in considered}
    )


def is_chatter(text: str) -> bool:
    """Whether it is a few words of small talk, such as "thanks, go on"."""
    prepared = query.prepare(text, None, date.today())
    return (
        prepared.length <= (12 if prepared.wide else 3)
        and is_small_talk(prepared)
        and not cues.RULE.search(text.lower())
    )


def continuing(rows: Rows, ask: Ask, session_id: int, hide_live: bool) -> Ask:
    """The ask, as made within a stored session. A message that no commit has taken is presumed still in context."""
    live = rows.column(messages, "id", "-id", _MOST_LIVE, session_id=session_id, commit_id=None) if hide_live else []
    if hide_live:
        live += rows.column(messages, "id", "-id", _MOST_LIVE, commit_id=sessions.unrequested(rows, session_id))
    hidden = [*ask.in_conversation, *rows.column(passages, "id", message_id=live)]
    said = (
        rows.column(passages, "text", "-time -id", 2, session_id=session_id, kind=Kind.USER)
        if query.leans(ask.text)
        else []
    )
    # A client may store a prompt before it asks about it.
    return replace(ask, in_conversation=hidden, previous=next((text for text in said if text != ask.text.strip()), ""))


def find(memory: Memory, rows: Rows, ask: Ask, limit: int) -> tuple[list[Piece], float]:
    """The likeliest pieces, one for each file, whatever the gate says; and the chance that any is needed."""
    with memory.indexer.priority.urgent():
        rankings = _rank(memory, rows, ask, 2 * limit)
    best = [piece for one in rankings for piece in pieces(rows, one, _best(one, limit))]
    found: dict[int, Piece] = {}
    # Two files that say the same are both worth listing.
    told, filed = [p for p in best if p.kind < Kind.DOCUMENT], [p for p in best if p.kind >= Kind.DOCUMENT]
    told = timeline.current_first(rows, choose.distinct(told), None, _scopes(rows, ask))
    for piece in sorted(told + filed, key=lambda piece: -piece.share):
        found.setdefault(-piece.file_id if piece.file_id else piece.id, piece)
    return ask.admit(list(found.values()))[:limit], _need(rankings)


def _best(ranking: Ranking, limit: int) -> Array:
    """One long file must not take every place."""
    order = np.argsort(-ranking.shares, kind="stable")
    if ranking.library:
        order = order[np.sort(np.unique(ranking.sources[order], return_index=True)[1])]
    return order[: 2 * limit + 5]


def _need(rankings: Sequence[Ranking]) -> float:
    return max((ranking.need for ranking in rankings), default=0.0)


def pieces(rows: Rows, ranking: Ranking, chosen: Array) -> list[Piece]:
    ids = ranking.ids[chosen].tolist()
    stored = {row.id: row for row in (rows.shared if ranking.shared else rows).all(passages, block.COLUMNS, id=ids)}
    each = zip(ids, ranking.previous_ids[chosen].tolist(), ranking.shares[chosen].tolist(), strict=True)
    return [Piece.of(stored[id], previous, share) for id, previous, share in each if id in stored]


def other_projects(rows: Rows, own: Project) -> dict[int, str]:
    every = [projects.NO_PROJECT, *(one for part in rows.both for one in projects.everything(part))]
    return {one.id: one.name for one in every if one.id not in own.scopes}


def _rank(memory: Memory, rows: Rows, ask: Ask, wanted: int) -> list[Ranking]:
    """Conversations, the user's documents and the account's are ranked and gated apart.

    Each has statistics of its own, and a large repository would otherwise drown what was said about it.
    """
    if not ask.text.strip():
        raise Invalid("The query is empty.")
    if ask.project.mode == Mode.OFF:
        return []
    prepared, embedder_id = _prepare(memory, ask.text)
    if ask.previous and query.leans(ask.text) and not is_small_talk(prepared):
        prepared, embedder_id = _prepare(memory, f"{query.shorten(ask.previous, _PREVIOUS_ENDS)}\n{ask.text}")
    scopes = _scopes(rows, ask)
    # In an automatic recall, distilled memories would take the room of their own sources, which tell more.
    restated = ask.searching or ask.narrowing.kinds is not None
    rankings = []
    for indexer, part in memory.indexers(rows):
        with indexer.current(part) as index:
            # The embedder may have been switched a moment ago.
            asked = prepared if embedder_id == getattr(indexer.chosen, "id", None) else replace(prepared, meaning=None)
            for library in (False, *[True] * index.has_library):
                view = _narrowed(index, index.view(scopes, library, restated), ask.narrowing)
                if view.count and (ranking := rank(index, view, asked, index.rows(ask.in_conversation), wanted)):
                    rankings.append(_for_ask(replace(ranking, library=library, shared=part is not rows), ask))
    return apportion(rankings)


def _scopes(rows: Rows, ask: Ask) -> list[int]:
    return projects.all_scopes(rows) if ask.everywhere else ask.project.scopes


def _for_ask(ranking: Ranking, ask: Ask) -> Ranking:
    if ask.searching:  # What somebody typed into a search is no small talk.
        ranking = replace(ranking, verdict=replace(ranking.verdict, small_talk=0))
    if ask.everywhere and ask.project is not projects.NO_PROJECT:
        shares = ranking.shares * np.where(
            (ranking.scopes[:, None] == ask.project.scopes).any(axis=1), 1, _OTHER_PROJECT
        )
        ranking = replace(ranking, shares=shares / shares.sum())
    return ranking


def _prepare(memory: Memory, text: str) -> tuple[query.Query, int | None]:
    """The query, and the id of the embedder that gave it its vector. An endpoint must not be sent a secret."""
    text = query.shorten(redact(query.shorten(text, _REDACTED_ENDS)))
    meaning, embedder_id = memory.embedding.meaning(text) or (None, None)
    return query.prepare(text, meaning, date.today()), embedder_id


def _narrowed(index: Index, view: View, narrowing: Narrowing) -> View:
    if narrowing == Narrowing():
        return view

    def among(sources: Sequence[int], talk_in: Sequence[int]) -> Array:
        return np.isin(index["source"], sources) | ((index["source"] > 0) & np.isin(index["scope"], talk_in))

    visible = view.visible & ~among(narrowing.not_sources, narrowing.no_talk_in)
    if narrowing.sources is not None:
        visible &= among(narrowing.sources, narrowing.talk_in)
    if narrowing.kinds is not None:
        visible &= np.isin(index["kind"], narrowing.kinds)
    if narrowing.since is not None:
        visible &= index["time"] >= narrowing.since
    if narrowing.until is not None:
        visible &= (index["time"] <= narrowing.until) | np.isin(index["source"], narrowing.however_late)
    return index.view_of(visible, view.library)
