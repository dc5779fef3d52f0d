"""Find, search in its list and context modes, and the older recall."""

import re
from collections import OrderedDict
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kenning.errors import Invalid
from kenning.memory import addresses, block, choose, passages, projects, recall, targets
from kenning.memory.block import Entry, Piece
from kenning.memory.library import skills
from kenning.memory.recall import Ask, Narrowing
from kenning.memory.user import Memory
from kenning.records import GENERAL, UNASSIGNED, Kind, milliseconds, moment, now
from kenning.server.call import Call
from kenning.server.routing import Input, Routes, Strings, listed
from kenning.server.wire.content import CONTEXT_TYPES
from kenning.server.wire.messages import Time
from kenning.server.wire.shaping import MILLISECONDS, Category, Shaping, Tier
from kenning.store import schema
from kenning.text.redact import redact

routes = Routes()
_LISTS = {"memory": "memories", "resource": "resources", "skill": "skills"}
_OLD_QUOTAS: dict[Category, int] = {"events": 10, "entities": 10, "preferences": 3, "experiences": 0}
_CONTEXT_ONLY = ("max_tokens", "quotas", "purpose", "dedup_turns", "exclude_uris", "detail", "rewrite")
_LIST_ONLY = ("target_uri", "read_content")
_SESSIONS_TRACKED = 1000


def _relative(value: object) -> object:
    ago = re.fullmatch(r"([0-9]{1,6})([mhdw])", value) if isinstance(value, str) else None
    return moment(max(now() - int(ago[1]) * MILLISECONDS[ago[2]], 0)) if ago else value


def _end_of_day(value: object) -> object:
    return f"{value}T23:59:59.999" if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value) else value


def _levels(value: object) -> object:
    return value.split(",") if isinstance(value, str) and value else listed(value)


class Find(Input):
    query: str
    target_uri: Strings = []
    limit: int = Field(10, ge=1, le=1000)
    node_limit: int | None = Field(None, ge=1, le=1000)
    score_threshold: float | None = None
    context_type: Annotated[list[Literal["memory", "resource", "skill"]], BeforeValidator(listed)] = []
    level: Annotated[list[int], BeforeValidator(_levels)] = []
    tags: Strings = []
    filter: dict[str, Any] | None = None
    since: Annotated[Time | None, BeforeValidator(_relative)] = None
    until: Annotated[Time | None, BeforeValidator(_relative), BeforeValidator(_end_of_day)] = None
    read_content: bool = False
    peer_scope: Literal["actor", "all"] = "all"
    events_time_decay_protection: str | None = Field(None, pattern=r"^(0|[0-9]{1,9}[mhd])$")


class Search(Find):
    mode: Literal["list", "context"] = "list"
    session_id: str | None = None
    purpose: str | None = None
    quotas: dict[Category, Annotated[int, Field(ge=0)]] | None = None
    max_tokens: int = Field(1600, ge=64, le=32000)
    dedup_turns: int = Field(0, ge=0, le=100)
    exclude_uris: Strings = []
    detail: Tier | dict[str, Tier] | None = None
    rewrite: Any = None


class Recall(Search):
    max_chars: int | None = Field(None, ge=1)
    min_score: float = 0.1
    render: bool = True


_served: OrderedDict[tuple[str, str], dict[int, int]] = OrderedDict()
"""By space and session: each passage that was served, and the session's message count then. Recall writes nothing."""


@dataclass(frozen=True)
class _Recent:
    served: dict[int, int]
    after: int

    def __contains__(self, id: object) -> bool:
        return isinstance(id, int) and self.served.get(id, self.after) > self.after


@routes.on("POST", "/search/find", quick=Memory.is_ready)
def find(call: Call, given: Find) -> dict[str, Any]:
    call.memory.get_ready(0.5)
    found: dict[str, dict[str, Any]] = {}
    with call.memory.space.read() as rows:
        shaping = Shaping(rows, protection=given.events_time_decay_protection, threshold=given.score_threshold or 0)
        ask = _ask(call, shaping, given)
        ask = replace(ask, everywhere=False) if call.confined else ask
        pieces, need = recall.find(call.memory, rows, ask, given.node_limit or given.limit)
        shaping.learn(pieces)
        for at, piece in enumerate(pieces):
            passes = need >= choose.SEARCH_GATE and (at == 0 or piece.share >= choose.LISTED)
            if (score := choose.score(piece.share, need, passes) * shaping.fading(piece)) >= shaping.threshold:
                hit = _hit(call, shaping, piece, given.read_content)
                found.setdefault(hit["uri"], hit | {"score": score})
    lists = {name: [hit for hit in found.values() if hit["context_type"] == kind] for kind, name in _LISTS.items()}
    return {**lists, "total": len(found)}


def _hit(call: Call, shaping: Shaping, piece: Piece, with_content: bool) -> dict[str, Any]:
    file = shaping.files.get(piece.file_id)
    hit = {
        "context_type": CONTEXT_TYPES[piece.kind],
        "uri": _uri(call, shaping, piece, addresses.short(piece.id)),
        "level": 2,
        "abstract": f"({piece.caveat}) {piece.text}" if piece.caveat else piece.text,
        "tags": file.tags if file else [],
        **({"section": piece.label} if piece.label else {}),
    }
    if with_content:
        whole = shaping.rows.visible(schema.files, "text", id=file.id) if file else []
        hit["content"] = redact(whole[0].text) if whole else piece.text
    return hit


def _uri(call: Call, shaping: Shaping, piece: Piece, address: str) -> str:
    """Of a passage's file, if it has one. Any file of a skill stands for its SKILL.md."""
    file = shaping.files.get(piece.file_id)
    skill = skills.holding(shaping.rows, file.path) if file and piece.kind == Kind.SKILL else None
    return call.uri(f"{skill.path}/{skills.MAIN}" if skill else file.path if file else address[len(addresses.SCHEME) :])


@routes.on("POST", "/search/recall", quick=Memory.is_ready)
def older_recall(call: Call, given: Recall) -> dict[str, Any]:
    tokens = min(max(given.max_chars // 4, 64), 32000) if given.max_chars else given.max_tokens
    meant = {"quotas": _OLD_QUOTAS | (given.quotas or {}), "max_tokens": tokens, "score_threshold": given.min_score}
    found = _context(call, given.model_copy(update=meant))
    return found if given.render else found | {"rendered": ""}


@routes.on("POST", "/search/search", quick=Memory.is_ready)
def search(call: Call, given: Search) -> dict[str, Any]:
    misplaced = [
        name for name in (_LIST_ONLY if given.mode == "context" else _CONTEXT_ONLY) if name in given.model_fields_set
    ]
    if misplaced := [name for name in misplaced if getattr(given, name)]:
        # Plugins stop using context search for hours if a refusal holds the word "mode".
        raise Invalid(f"{', '.join(misplaced)} cannot be used in a {given.mode} search.")
    return _context(call, given) if given.mode == "context" else find(call, given)


def _context(call: Call, given: Search) -> dict[str, Any]:
    call.memory.get_ready(0.5)
    with call.memory.space.read() as rows:
        decay, threshold = given.events_time_decay_protection, given.score_threshold or 0
        shaping = Shaping(rows, given.quotas, given.detail, decay, threshold, given.max_tokens)
        ask = replace(_ask(call, shaping, given, given.exclude_uris), searching=False)
        session = rows.first(schema.sessions, "id total_count", name=given.session_id) if given.session_id else None
        count, served = session.total_count if session else 0, _served_to(call, given.session_id)
        if given.dedup_turns:
            ask = replace(ask, given=_Recent(served, count - given.dedup_turns))
        if session:
            ask = recall.continuing(rows, ask, session.id, hide_live=given.dedup_turns > 0)
        found = recall.recall(call.memory, rows, ask, given.max_tokens)
        shaping.learn([entry.pieces[0] for entry in found.entries])
        written = [(entry, _entry(call, shaping, ask, found, entry)) for entry in found.entries]
    limited = "limit" in given.model_fields_set and not (given.quotas or given.purpose)
    kept = [(entry, one) for entry, one in written if one["score"] >= threshold][: given.limit if limited else None]
    served.update({piece.id: count for entry, _ in kept for piece in entry.pieces if given.dedup_turns})
    stats = {
        "returned": len(kept),
        "max_tokens": given.max_tokens,
        "peer_scope": given.peer_scope,
        "need": round(found.need, 3),
    }
    return {
        "entries": [one for _, one in kept],
        "rendered": block.render([e for e, _ in kept]),
        "digest": "",
        "stats": stats,
    }


def _served_to(call: Call, session: str | None) -> dict[int, int]:
    if not session:
        return {}
    key = (call.memory.space.epoch, session)
    _served[key] = served = _served.pop(key, {})
    if len(_served) > _SESSIONS_TRACKED:
        _served.popitem(last=False)
    return served


def _entry(call: Call, shaping: Shaping, ask: Ask, found: recall.Recalled, entry: Entry) -> dict[str, Any]:
    first = entry.pieces[0]
    tier, own = shaping.tiers.get(first.id, "auto"), first.scope == ask.project.id
    return {
        "uri": _uri(call, shaping, first, entry.address),
        "category": shaping.category(first),
        "score": found.score(entry.share) * shaping.fading(first),
        "detail": tier if tier != "auto" else "overview" if first.label else "full",
        "text": ""
        if tier == "uri"
        else "".join(p.text for p in entry.pieces)
        if first.file_id and not first.caveat
        else entry.body,
        "origin": "self" if first.scope in (GENERAL, UNASSIGNED) else "actor_peer" if own else "other_peer",
        **({"section": first.label} if first.label else {}),
    }


def _ask(call: Call, shaping: Shaping, given: Find, excluded: list[str] | None = None) -> Ask:
    if given.filter:
        raise Invalid("filter is not supported. Use target_uri, tags, context_type, since and until.")
    rows = shaping.rows
    within, without = [call.path(uri) for uri in given.target_uri], [call.path(uri) for uri in excluded or ()]
    sources, talk = targets.sources(rows, within) if within else None, targets.talk_in(rows, within)
    if given.tags:
        tagged = targets.tagged(rows, given.tags)
        sources, talk = list(tagged if sources is None else tagged.intersection(sources)), []
    kinds = shaping.kinds()
    if given.context_type:
        kinds = [kind for kind in (Kind if kinds is None else kinds) if CONTEXT_TYPES[kind] in given.context_type]
    narrowing = Narrowing(
        sources=sources,
        talk_in=tuple(talk),
        not_sources=tuple(targets.sources(rows, without)),
        no_talk_in=tuple(targets.talk_in(rows, without)),
        kinds=[] if given.level and 2 not in given.level else kinds,
        since=_time(given.since),
        until=_time(given.until),
    )
    hidden = [row.id for path in without if (span := addresses.span(path)) for row in passages.named(rows, span, None)]
    project, everywhere = projects.find(rows, call.peer), given.peer_scope == "all"
    return Ask(given.query, project, everywhere, True, hidden, narrowing=narrowing, admit=shaping.admit)


def _time(when: datetime | None) -> int | None:
    return milliseconds(when) if when else None
