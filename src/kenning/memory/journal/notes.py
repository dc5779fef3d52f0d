"""What the journal stores: the user's notes, each on a day, and a model's summaries, each of a period."""

from datetime import date, timedelta
from typing import Any

from kenning.errors import Conflict, Invalid, NotFound, TooLarge
from kenning.memory.projects import Project
from kenning.records import now
from kenning.store import schema
from kenning.store.schema import journal
from kenning.store.space import Record, Rows
from kenning.text import calendar
from kenning.text.calendar import Period, Zone
from kenning.text.redact import redact

NOTE = "note"
"""The state of a row that is a note. A summary's are in `distil/summaries.py`."""
LONGEST = 20_000


def add(rows: Rows, day: date, zone: Zone, peer: str, text: str, force: bool) -> int:
    require_open(day, zone, force)
    rows.space.quota.admit(rows, [len(text)])
    times = span(day, day + timedelta(1), zone)
    return rows.add(journal, state=NOTE, name=day.isoformat(), peer=peer, text=clean(text), task={}, **times)


def change(rows: Rows, id: int, zone: Zone, text: str | None, force: bool) -> None:
    """With no text it is removed, and so is a summary that drew on it."""
    row = rows.first(journal, id=id)
    if not row or (text is not None and row.state != NOTE):
        raise NotFound(f"The journal has no note {id}.")
    require_open(calendar.parse(row.name, calendar.day_of(now(), zone))[1], zone, force)
    if text is None:
        drop(rows, [row])
    else:
        rows.space.quota.admit(rows, [len(text) - len(row.text)])
        rows.update(journal, {"text": clean(text), "updated_at": now()}, id=id)


def drop(rows: Rows, doomed: list[Record]) -> None:
    rows.delete(journal, id=[row.id for row in doomed])
    for row in doomed:
        if row.state == NOTE:
            drop_summaries(rows, row.since, row.until - 1, updated_at__ge=row.created_at)


def drop_summaries(rows: Rows, first: int, last: int, **filters: Any) -> None:
    """Those that may repeat something that was said between these times."""
    rows.delete(journal, state__ne=NOTE, since__le=last, until__gt=first, **filters)


def require_open(day: date, zone: Zone, force: bool) -> None:
    week = Period.around(day)
    if not force and week.next.start <= calendar.day_of(now(), zone):
        raise Conflict(f"{week.name} is a past week. Changing its journal needs --force.")


def span(start: date, end: date, zone: Zone) -> dict[str, int]:
    """The times of a new row."""
    since, until = calendar.midnight(start, zone), calendar.midnight(end, zone)
    return {"since": since, "until": until, "created_at": now(), "updated_at": now()}


def peers_of(rows: Rows, project: Project) -> list[str]:
    """A project's names, which outlast a merge."""
    return rows.column(schema.peers, "peer", project_id=[project.id, *project.absorbs])


def clean(text: str) -> str:
    if len(text) > LONGEST:
        raise TooLarge(f"A note may hold {LONGEST:,} characters; this one has {len(text):,}.")
    if not (text := "\n".join(redact(text).removeprefix("\ufeff").splitlines()).strip()):
        raise Invalid("The note is empty.")
    return text
