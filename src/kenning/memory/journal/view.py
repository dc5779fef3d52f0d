"""A period of the journal. What was done is worked out from the stored sessions each time."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby
from typing import Any

from kenning.memory import earlier, projects
from kenning.memory.journal import notes
from kenning.memory.projects import Project
from kenning.memory.threads import record, titles, wording
from kenning.memory.threads.lines import Command, Line, Verdict
from kenning.memory.threads.outline import Outline
from kenning.records import Kind, now
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text import calendar
from kenning.text.calendar import Period, Zone
from kenning.text.tokens import clip

_PARTS = {"week": "day", "month": "week", "quarter": "month", "year": "month"}
_COUNTED = ("project", "agent", "kind")
_COMMIT = re.compile(
    r"\bgit (?:-\S+ \S+ )*commit\b[^\n]{0,200}?(?: -[a-z]*m ?| --message[= ])"
    r"""(?:"\$\(cat <<.{0,40}\n\s*(.+)|"((?:[^"\\\n]|\\.)+)|'([^'\n]+))"""
)
_LINE_TOKENS, _MOST_FILES, _MOST_LINES, _DEEPEST = 60, 20, 10, 8


@dataclass
class _Stint:
    """One session's share of a day, week or month."""

    began: int
    ended: int = 0
    prompts: int = 0
    sessions: set[int] = field(default_factory=set)
    """It and its subagents."""


def page(rows: Rows, period: Period, zone: Zone, project: Project | None, detail: bool | None = None) -> dict[str, Any]:
    """Of one project, or of all that are not off. A quarter or a year has no detail unless it is asked for."""
    days, today = period.days, calendar.day_of(now(), zone)
    detail = period.unit in ("week", "month") if detail is None else detail
    scopes = project.scopes if project else projects.all_scopes(rows)
    midnights = [calendar.midnight(day, zone) for day in (*days, period.next.start)]
    parts = [_part(day, _PARTS[period.unit]) for day in days]
    sessions = {one.id: one for one in rows.all(schema.sessions, said_at__ge=midnights[0])}
    stints, prompts = _activity(rows, sessions, scopes, midnights, parts)
    known = projects.names(rows)
    about = {id: _about(rows, sessions[id], scopes, known) for id in {id for some in stints.values() for id in some}}
    written = _notes(rows, period, project, scopes, known)
    sections = []
    for name, run in groupby(range(len(days)), parts.__getitem__):
        first, last = (some := list(run))[0], some[-1]
        entries = [
            about[id]
            | {"began": one.began, "ended": one.ended, "prompts": one.prompts}
            | (_detail(rows, id, one, scopes) if detail else {})
            for id, one in sorted(stints[name].items(), key=lambda item: item[1].began)
        ]
        start, end = days[first].isoformat(), days[last].isoformat()
        own = [note for note in written if start <= note["day"] <= end]
        sections += [{"name": name, "start": start, "end": end, "entries": entries, "notes": own}] * bool(
            entries or own
        )
    return {
        **{"name": period.name, "unit": period.unit, "start": days[0].isoformat(), "end": days[-1].isoformat()},
        **{"previous": period.previous.name, "next": period.next.name, "today": today.isoformat()},
        "open_from": Period.around(today).start.isoformat(),
        "project": project and project.name,
        "totals": {
            **{"sessions": len(about), "prompts": prompts.total(), "days": len(prompts)},
            **{f"{key}s": dict(Counter(one[key] for one in about.values()).most_common()) for key in _COUNTED},
        },
        "days": [{"day": days[at].isoformat(), "prompts": count} for at, count in sorted(prompts.items())],
        "sections": sections,
    }


def _part(day: date, unit: str) -> str:
    return day.isoformat() if unit == "day" else Period.around(day, unit).name


def _activity(
    rows: Rows, sessions: dict[int, Record], scopes: list[int], midnights: list[int], parts: list[str]
) -> tuple[dict[str, dict[int, _Stint]], Counter[int]]:
    """The stints of each part by session, and the prompts of each day that had any work."""
    period: dict[str, Any] = {"time__ge": midnights[0], "time__lt": midnights[-1], "scope": scopes, "part": 0}
    found = rows.all(schema.passages, "session_id time kind", "session_id time", session_id=sorted(sessions), **period)
    times: dict[int, list[int]] = defaultdict(list)
    asked: dict[int, list[int]] = defaultdict(list)
    for id, time, kind in found:
        times[id].append(time)
        if kind == Kind.USER:
            asked[id].append(time)
    ids, prompts = {one.name: id for id, one in sessions.items()}, Counter[int]()
    stints: dict[str, dict[int, _Stint]] = defaultdict(dict)
    for id, own in times.items():
        owner, at = id, 0
        for _ in range(_DEEPEST):  # A subagent's work is its parent's.
            owner = owner if owner in asked else ids.get(sessions[owner].parent, owner)
        while at < len(own):
            day = bisect_right(midnights, own[at]) - 1
            end, said = bisect_left(own, midnights[day + 1]), asked.get(id, [])
            count = bisect_left(said, midnights[day + 1]) - bisect_left(said, midnights[day])
            stint = stints[parts[day]].setdefault(owner, _Stint(own[at]))
            stint.began, stint.ended = min(stint.began, own[at]), max(stint.ended, own[end - 1])
            stint.sessions.add(id)
            stint.prompts += count
            prompts[day] += count
            at = end
    return stints, prompts


def _about(rows: Rows, session: Record, scopes: list[int], names: dict[int, str]) -> dict[str, Any]:
    (title, kind), host = titles.of(rows, session, scopes), earlier.host_of(session.name)
    agent, project = earlier.label_of(session.name) or "API", names.get(session.scope, projects.NO_PROJECT.name)
    return {"session": session.name, "title": title, "kind": kind, "host": host, "agent": agent, "project": project}


def _detail(rows: Rows, id: int, stint: _Stint, scopes: list[int]) -> dict[str, Any]:
    turns = {one: record.turns(rows, one, scopes, stint.began, stint.ended) for one in sorted(stint.sessions)}
    own, everything = Outline(turns.get(id, [])), Outline([turn for some in turns.values() for turn in some])
    commands = sorted(everything.commands, key=lambda command: command.time)
    check = next((command for command in reversed(commands) if command.check), None)
    edited = [touch for touch in everything.files if touch.edited]
    is_stale = check and check.check == Verdict.PASS and check.time < everything.edited_at
    reply = own.last_reply
    return {
        "said": reply and _line(reply, " ".join(map(wording.bare, wording.sentences(reply.text[:2000])[:2]))),
        "decisions": [_line(one) for one in own.decisions[-3:] if not reply or one.address != reply.address],
        "files": [touch.text for touch in edited[-_MOST_FILES:]],
        "file_count": len(edited),
        "commits": [_line(one, subject) for one in commands if (subject := _subject(one))][-_MOST_LINES:],
        "check": check and _line(check) | {"verdict": Verdict.INCONCLUSIVE if is_stale else check.check},
        "todos": [_line(todo) for todo in own.open_todos[:_MOST_LINES]],
    }


def _subject(command: Command) -> str:
    found = command.outcome == Verdict.PASS and "commit" in command.text and _COMMIT.search(command.text[:4000])
    return (found[1] or found[2] or found[3]).replace('\\"', '"') if found else ""


def _line(line: Line, text: str | None = None) -> dict[str, str]:
    words = line.text if text is None else text
    words = words if isinstance(line, Command) else wording.bare(words)
    return {"text": clip(" ".join(words.split()), _LINE_TOKENS), "uri": line.address}


def _notes(
    rows: Rows, period: Period, project: Project | None, scopes: list[int], names: dict[int, str]
) -> list[dict[str, Any]]:
    """One project's journal has only that project's."""
    owners = dict(map(tuple, rows.all(schema.peers, "peer project_id", project_id=scopes)))
    days: dict[str, Any] = {"name__ge": period.start.isoformat(), "name__lt": period.next.start.isoformat()}
    found = rows.all(schema.journal, "", "name id", state=notes.NOTE, **days)
    return [
        {"id": row.id, "day": row.name, "project": names.get(owners.get(row.peer, 0)), "text": row.text}
        for row in found
        if row.peer in owners or not (row.peer or project)
    ]
