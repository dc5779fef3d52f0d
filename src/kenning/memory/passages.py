"""Find the passages that a short address names, and those around them."""

from typing import Any

from kenning.errors import NotFound
from kenning.memory import addresses, block
from kenning.records import Kind
from kenning.store.schema import passages
from kenning.store.space import Record, Rows

COLUMNS = f"{block.COLUMNS} session_id message_id"
Scopes = list[int] | None
"""What a caller may see. None is everything that the user owns."""


def within(scopes: Scopes) -> dict[str, Any]:
    return {} if scopes is None else {"scope": scopes}


def named(rows: Rows, span: tuple[int, int], scopes: Scopes) -> list[Record]:
    """One passage, or two of the same session or file and the speech between them. Empty if an end is gone."""
    ends = {row.id: row for row in rows.visible(passages, COLUMNS, id=list(span), **within(scopes))}
    if len(ends) != len(set(span)):
        return []
    first, last = (ends[id] for id in span)
    if first is last:
        return [first]
    if _source(first) != _source(last):
        return []
    between = rows.visible(
        passages, COLUMNS, order="time id", time__ge=first.time, time__le=last.time, **_beside(first, scopes)
    )
    wanted = (row for row in between if row.kind != Kind.TOOL or row.id in ends)
    return [row for row in wanted if _place(first) <= _place(row) <= _place(last)]


def require(rows: Rows, path: str, scopes: Scopes) -> list[Record]:
    if (span := addresses.span(path)) and (found := named(rows, span, scopes)):
        return found
    if span and span[0] != span[1]:
        raise NotFound(
            f"{addresses.SCHEME}{path} is no run of passages: its two ends must be stored, in one conversation."
        )
    raise addresses.missing(path)


def around(rows: Rows, core: list[Record], count: int, scopes: Scopes) -> list[Record]:
    """A run of passages with the tool calls among them, and `count` more on either side."""
    first, last = core[0], core[-1]
    beside = _beside(first, scopes)
    rows = rows if rows.count(passages, id=first.id) else rows.shared
    before = rows.all(passages, COLUMNS, order="-time -id", limit=count, time=first.time, id__lt=first.id, **beside)
    before += rows.all(passages, COLUMNS, order="-time -id", limit=count, time__lt=first.time, **beside)
    after = rows.all(passages, COLUMNS, order="time id", limit=count, time=last.time, id__gt=last.id, **beside)
    after += rows.all(passages, COLUMNS, order="time id", limit=count, time__gt=last.time, **beside)
    calls = (
        rows.all(passages, COLUMNS, time__ge=first.time, time__le=last.time, kind=Kind.TOOL, **beside)
        if core[1:]
        else []
    )
    inside = [row for row in calls if _place(first) < _place(row) < _place(last)]
    return sorted([*before[:count], *core, *inside, *after[:count]], key=_place)


def _source(passage: Record) -> dict[str, int]:
    return {"file_id": passage.file_id} if passage.file_id else {"session_id": passage.session_id}


def _beside(passage: Record, scopes: Scopes) -> dict[str, Any]:
    return _source(passage) | within(scopes)


def _place(passage: Record) -> tuple[int, int]:
    return passage.time, passage.id
