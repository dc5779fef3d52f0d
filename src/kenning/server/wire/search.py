"""Find, and search in its list and context modes."""

import re
from collections import Counter, OrderedDict
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kenning.errors import Invalid
from kenning.memory import addresses, block, choose, passages, projects, recall, targets
from kenning.memory.block import Entry, Piece
from kenning.memory.recall import Ask, Narrowing
from kenning.memory.service import Memory
from kenning.records import GENERAL, UNASSIGNED, Kind, milliseconds, moment, now
from kenning.server.routing import Call, Input, Routes
from kenning.server.wire.messages import Time
from kenning.store import schema
from kenning.store.space import Record, Rows

routes = Routes()
Category = Literal["events", "entities", "preferences", "experiences", "resources", "skills"]
_KINDS = {"memory": [Kind.USER, Kind.ASSISTANT, Kind.TOOL, Kind.MEMORY], "resource": [Kind.DOCUMENT], "skill": []}
_CONTEXT_ONLY = ("max_tokens", "quotas", "purpose", "dedup_turns", "exclude_uris", "detail", "rewrite")
_LIST_ONLY = ("target_uri", "read_content")
_MS = {"m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_SESSIONS_TRACKED = 1000


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value] if value not in ("", None) else []


def _relative(value: object) -> object:
    ago = re.fullmatch(r"([0-9]{1,6})([mhdw])", value) if isinstance(value, str) else None
    return moment(max(now() - int(ago[1]) * _MS[ago[2]], 0)) if ago else value


def _end_of_day(value: object) -> object:
    return f"{value}T23:59:59.999" if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value) else value


Strings = Annotated[list[str], BeforeValidator(_listed), Field(max_length=200)]


class Find(Input):
    query: str
    target_uri: Strings = []
    limit: int = Field(10, ge=1, le=1000)
    node_limit: int | None = Field(None, ge=1, le=1000)
    score_threshold: float | None = None
    context_type: Annotated[list[Literal["memory", "resource", "skill"]], BeforeValidator(_listed)] = []
    level: Annotated[list[int], BeforeValidator(_listed)] = []
    tags: Strings = []
    filter: dict[str, Any] | None = None
    since: Annotated[Time | None, BeforeValidator(_relative)] = None
    until: Annotated[Time | None, BeforeValidator(_relative), BeforeValidator(_end_of_day)] = None
    read_content: bool = False
    peer_scope: Literal["actor", "all"] = "all"
    events_time_decay_protection: str | None = Field(None, pattern=r"^(0|[0-9]+[mhd])$")


class Search(Find):
    mode: Literal["list", "context"] = "list"
    session_id: str | None = None
    purpose: str | None = None
    quotas: dict[Category, Annotated[int, Field(ge=0)]] | None = None
    max_tokens: int = Field(1600, ge=64, le=32000)
    dedup_turns: int = Field(0, ge=0, le=100)
    exclude_uris: Strings = []
    detail: Any = None
    rewrite: Any = None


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
    with call.memory.space.read() as rows:
        pieces, need = recall.find(call.memory, rows, _ask(call, rows, given), given.node_limit or given.limit)
        files = _files(rows, pieces, "id path tags" + " text" * given.read_content)
    found: dict[str, Any] = {"memories": [], "resources": [], "skills": []}
    for at, piece in enumerate(pieces):
        score = choose.score(
            piece.share, need, need >= choose.SEARCH_GATE and (at == 0 or piece.share >= choose.LISTED)
        )
        if score >= (given.score_threshold or 0):
            hit = _hit(call, piece, files.get(piece.file_id), given.read_content) | {"score": score}
            found["resources" if piece.kind == Kind.DOCUMENT else "memories"].append(hit)
    return found | {"total": sum(map(len, found.values()))}


def _hit(call: Call, piece: Piece, file: Record | None, with_content: bool) -> dict[str, Any]:
    hit = {
        "context_type": "resource" if piece.kind == Kind.DOCUMENT else "memory",
        "uri": call.uri(file.path if file else call.path(addresses.short(piece.id))),
        "level": 2,
        "abstract": piece.text,
        "tags": file.tags if file else [],
    }
    return hit | {"content": file.text if file else piece.text} if with_content else hit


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
        ask = replace(_ask(call, rows, given, given.exclude_uris), searching=False)
        session = rows.first(schema.sessions, "id total_count", name=given.session_id) if given.session_id else None
        count, served = session.total_count if session else 0, _served_to(call, given.session_id)
        if given.dedup_turns:
            ask = replace(ask, given=_Recent(served, count - given.dedup_turns))
        if session:
            ask = recall.continuing(rows, ask, session.id, hide_live=given.dedup_turns > 0)
        found = recall.recall(call.memory, rows, ask, given.max_tokens)
        files = _files(rows, [entry.pieces[0] for entry in found.entries], "id path")
    kept = _capped([(entry, _entry(call, ask, found, entry, files)) for entry in found.entries], given)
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


def _entry(call: Call, ask: Ask, found: recall.Recalled, entry: Entry, files: dict[Any, Record]) -> dict[str, Any]:
    first = entry.pieces[0]
    file = files.get(first.file_id)
    kind = re.search(r"/memories/(events|preferences|experiences)/", file.path) if file else None
    return {
        "uri": call.uri(file.path if file else call.path(entry.address)),
        "category": "resources"
        if first.kind == Kind.DOCUMENT
        else kind[1]
        if kind
        else "entities"
        if file
        else "events",
        "score": found.score(entry.share),
        "detail": "full",
        "text": "".join(piece.text for piece in entry.pieces) if file else entry.body,
        "origin": "self"
        if first.scope in (GENERAL, UNASSIGNED)
        else "actor_peer"
        if first.scope == ask.project.id
        else "other_peer",
    }


def _capped(entries: list[tuple[Entry, dict[str, Any]]], given: Search) -> list[tuple[Entry, dict[str, Any]]]:
    """Only what the client asked for in so many words is a cap. `purpose` is a hint."""
    kept, used = [], Counter[Category]()
    for entry, written in entries:
        used[category := written["category"]] += 1
        within_quota = given.quotas is None or used[category] <= given.quotas.get(category, 0)
        if within_quota and written["score"] >= (given.score_threshold or 0):
            kept.append((entry, written))
    limited = "limit" in given.model_fields_set and not (given.quotas or given.purpose)
    return kept[: given.limit] if limited else kept


def _files(rows: Rows, pieces: list[Piece], columns: str) -> dict[Any, Record]:
    return {
        row.id: row for row in rows.all(schema.files, columns, id=[piece.file_id for piece in pieces if piece.file_id])
    }


def _ask(call: Call, rows: Rows, given: Find, excluded: list[str] | None = None) -> Ask:
    if given.filter:
        raise Invalid("filter is not supported. Use target_uri, tags, context_type, since and until.")
    project = projects.find(rows, call.request.headers.get("x-openviking-actor-peer") or None)
    within, without = [call.path(uri) for uri in given.target_uri], [call.path(uri) for uri in excluded or ()]
    sources, talk = targets.sources(rows, within) if within else None, targets.talk_in(rows, within)
    if given.tags:
        tagged = targets.tagged(rows, given.tags)
        sources, talk = list(tagged if sources is None else tagged.intersection(sources)), []
    kinds = [kind for name in given.context_type for kind in _KINDS[name]] if given.context_type else None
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
    return Ask(given.query, project, given.peer_scope == "all", True, hidden, narrowing=narrowing)


def _time(when: datetime | None) -> int | None:
    return milliseconds(when) if when else None
