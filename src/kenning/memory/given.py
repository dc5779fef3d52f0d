"""A record of what each step of a conversation was given.

It holds ids, and no text: blocks are rendered again when they are looked at, so they show nothing forgotten.
"""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from kenning.memory import addresses, block, explain
from kenning.memory.block import Entry, Piece
from kenning.memory.recall import Recalled
from kenning.records import Kind, now
from kenning.store import schema
from kenning.store.schema import injections
from kenning.store.space import Record, Rows, Space
from kenning.text.redact import redact
from kenning.text.tokens import count_tokens

KEPT_DAYS = 180
_writer = ThreadPoolExecutor(1, "given")
_room = threading.Semaphore(500)  # Past this many that wait for a busy database, a step goes unrecorded.

log = logging.getLogger(__name__)


@dataclass
class Trace:
    """What `turns.before_step` did."""

    kept: bool = False
    """Whether the conversation is being captured."""
    prompt: str = ""
    blocks: list[tuple[str, list[Entry]]] = field(default_factory=list)
    recalled: Recalled | None = None
    seen: frozenset[int] = frozenset()
    """The passages that the conversation had been given before."""


def keep(space: Space, session: str, trace: Trace, texts: dict[str, str]) -> None:
    """In the background: a recall waits for no write."""
    if trace.kept and session and (trace.prompt or any(texts.values())) and _room.acquire(blocking=False):
        _writer.submit(_store, space, session, trace, texts, now())


def settle() -> None:
    _writer.submit(int).result()


def _store(space: Space, session: str, trace: Trace, texts: dict[str, str], time: int) -> None:
    try:
        blocks = [
            {
                "part": part,
                "entries": [{"ids": [piece.id for piece in one.pieces], "share": one.share} for one in entries],
                "digest": space.identify(block.render(entries)).hex(),
            }
            for part, entries in trace.blocks
            if entries
        ]
        why = explain.weighed(trace.recalled, trace.seen) if trace.recalled else None
        tokens = {part: count_tokens(text) for part, text in texts.items() if text}
        record = {"blocks": blocks, "tokens": tokens, "why": why}
        with space.write() as rows:
            rows.add(
                injections, session=space.identify(session), time=time, prompt=asked(space, trace.prompt), record=record
            )
            rows.delete(injections, time__lt=time - KEPT_DAYS * 86_400_000)
    except Exception as error:
        log.warning("What a step was given could not be recorded", exc_info=error)
    finally:
        _room.release()


def asked(space: Space, prompt: str) -> bytes | None:
    """Ties a step to its message, by the opening that both have."""
    opening = redact(prompt.strip()[:400]).partition("\n")[0].strip()[:60]
    return space.identify(f"prompt {opening}") if opening else None


def steps(rows: Rows, session: str, limit: int | None = None, **filters: Any) -> list[Record]:
    """Newest first."""
    return rows.all(injections, "", "-time -id", limit, session=rows.space.identify(session), **filters)


def described(rows: Rows, step: Record) -> dict[str, Any]:
    why = step.record["why"]
    blocks = [_block(rows, one, step.time, why["need"] if why else 0) for one in step.record["blocks"]]
    return {"id": step.id, "time": step.time, "ranked": bool(why), "tokens": step.record["tokens"], "blocks": blocks}


def entry(one: Entry, need: float) -> dict[str, Any]:
    """One that was not ranked, such as a standing memory, has no grade."""
    first = one.pieces[0]
    facts = {"uri": one.address, "date": one.date, "kind": Kind(first.kind).name.lower(), "text": one.body}
    return facts | {"tokens": count_tokens(one.body)} | explain.graded(one.share, need)


def _block(rows: Rows, stored: dict[str, Any], time: int, need: float) -> dict[str, Any]:
    wanted = [id for one in stored["entries"] for id in one["ids"]]
    found = {row.id: Piece.of(row) for row in rows.visible(schema.passages, block.COLUMNS, id=wanted)}
    found |= _edited(rows, [id for id in wanted if id not in found])
    entries = []
    for one in stored["entries"]:
        if pieces := [_then(found[id], time)._replace(share=one["share"]) for id in one["ids"] if id in found]:
            entries.append(Entry(pieces))
    text = block.render(entries)
    return {
        "part": stored["part"],
        "entries": [entry(one, need) for one in entries],
        "text": text,
        "exact": rows.space.identify(text).hex() == stored["digest"],
        "gone": [addresses.short(id) for id in wanted if id not in found],
    }


def _then(piece: Piece, time: int) -> Piece:
    return piece._replace(outdated_at=None) if (piece.outdated_at or 0) > time else piece


def _edited(rows: Rows, ids: list[int]) -> dict[int, Piece]:
    """The earlier words of memories that have changed since."""
    found = {}
    for edit in rows.all(schema.versions, "id file_id displaced", displaced=ids):
        for old in rows.all(schema.versions, "text time", "-id", 1, file_id=edit.file_id, id__lt=edit.id):
            found[edit.displaced] = Piece(edit.displaced, 0, 0, Kind.MEMORY, 0, old.time, old.text)
    return found
