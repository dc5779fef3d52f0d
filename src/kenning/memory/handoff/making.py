"""The store's side of a handoff: a session's card, a card that came as a file, and the sessions to continue.

A conversation that was given a card holds a message that names the card's session, so its own card takes in the work
before it. A card that came as a file is a session of one such message, which holds its lines.
"""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

from pydantic import BaseModel, ValidationError

from kenning.errors import AlreadyExists, Invalid
from kenning.memory import block, earlier, projects, sessions, tombstones
from kenning.memory.handoff import card
from kenning.memory.handoff.card import Item, Section
from kenning.memory.handoff.inbox import Counts, Lines, Text
from kenning.memory.passages import Scopes, within
from kenning.memory.projects import Mode, Project
from kenning.memory.threads import outline
from kenning.memory.threads.lines import Command, Line, Verdict
from kenning.memory.threads.outline import Outline
from kenning.records import HANDOFF, LAST_TIME, Message
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.redact import redact
from kenning.text.tokens import count_tokens

RECEIVED = "card-"
_MOST_SESSIONS, _MOST_LISTED = 50, 10
_LONGEST_TITLE = 72  # Bytes, which leaves room for the number in DSH's 80.
_NUMBERED = re.compile(r"(.*?) ?[(（](\d{1,3})[)）]")
_INHERITED = (Section.GOAL, Section.REQUIREMENTS, Section.DECISIONS, Section.FILES, Section.COMMANDS)
_OUTCOMES = {Verdict.PASS: "succeeded", Verdict.FAIL: "FAILED", Verdict.INCONCLUSIVE: "outcome unknown"}


class Held(BaseModel):
    """What is kept of a card that came as a file."""

    about: Text
    lines: Lines
    left_out: Counts = {}


def card_of(rows: Rows, session: Record, scopes: Scopes, title: str = "") -> dict[str, Any]:
    """`title` is the host's, if it is newer than the stored one."""
    projects.of_scope(rows, session.scope).require(Mode.ON, Mode.READ_ONLY)
    title, label = redact(title) or earlier.heading(rows, session, scopes), _label(session.name)
    items, missing, notes = _gather(rows, session, scopes)
    if not items:
        raise Invalid(f"Nothing is stored of the session {session.name}, so there is nothing to hand off.")
    about = ", ".join([*notes, *([] if notes else [label, block.day(session.said_at)]), f"“{title}”"])
    made = card.make(session.name, about, items, missing)
    return {
        "session": session.name,
        "label": label,
        "title": title,
        "next_title": _next_title(rows, session, title),
        "text": made.text,
        "tokens": count_tokens(made.text),
        "lines": [asdict(item) for item in made.items],
        "left_out": made.left_out,
    }


def receive(rows: Rows, project: Project, id: str, title: str, held: Held) -> Record:
    """Its addresses are another store's, so they go. None of it becomes speech, or is recalled."""
    session = sessions.create(rows, RECEIVED + id)
    held = Held(about=held.about, lines=[replace(item, uri="") for item in held.lines], left_out=held.left_out)
    text = card.make(session.name, held.about, held.lines, held.left_out).text
    said = Message(HANDOFF, text, attachments=[held.model_dump(mode="json")], imported=True)
    sessions.add(rows, session, [(project.id, sessions.clean(said, set()))])
    rows.update(schema.sessions, {"title": " ".join(redact(title).split())}, id=session.id)
    return sessions.get(rows, session.name)


def require_new(rows: Rows, project: Project, id: str) -> None:
    project.require(Mode.ON)
    if rows.count(schema.sessions, name=RECEIVED + id) or tombstones.has_session(rows, RECEIVED + id):
        raise AlreadyExists(f"This card was taken before, as the session {RECEIVED}{id}. Nothing was changed.")


def recent(rows: Rows, scopes: Scopes, but_host: str = "") -> Iterator[Record]:
    """The sessions that one might continue, newest first. A subagent's is none: the user never spoke in it."""
    for session in earlier.newest(rows, scopes):
        if earlier.host_of(session.name) != but_host and rows.first(
            schema.messages, "id", session_id=session.id, role=["user", HANDOFF]
        ):
            yield session


def others(rows: Rows, scopes: Scopes, host: str, titled: bool) -> list[dict[str, Any]]:
    found = islice(recent(rows, scopes, host), _MOST_LISTED)
    return [earlier.summary(rows, session, titled) | {"label": _label(session.name)} for session in found]


def _gather(rows: Rows, last: Record, scopes: Scopes) -> tuple[list[Item], dict[Section, int], list[str]]:
    """Of a session and those that it continues: the lines, oldest first; how many more there were; its own remarks."""
    closed = rows.column(schema.projects, "id", mode=Mode.OFF.value)
    waiting, seen, parts, notes = [(last, LAST_TIME)], {last.name}, [], []
    missing = dict.fromkeys(Section, 0)
    for session, until in waiting:
        links = rows.all(schema.messages, "time text attachments", "time id", session_id=session.id, role=HANDOFF)
        if held := _held(links):
            parts.append(held.lines)
            missing = {one: count + held.left_out.get(one, 0) for one, count in missing.items()}
            notes += [held.about] if session is last else []
            continue
        parts.append(list(_items(outline.build(rows, session, scopes, until=until))))
        sources = [(one.text, one.time) for one in links if one.time <= until]
        if session.parent:  # A fork's copy of its parent's messages is stored once, with the parent.
            sources += [
                (session.parent, t) for t in rows.column(schema.messages, "time", "time", 1, session_id=session.id)
            ]
        for name, time in sources:
            found = name not in seen and rows.first(schema.sessions, name=name, **within(scopes))
            if found and found.scope not in closed and len(seen) < _MOST_SESSIONS:
                seen.add(name)
                waiting.append((found, time or LAST_TIME))
    return _merged(parts), missing, notes


def _held(links: list[Record]) -> Held | None:
    try:
        return Held.model_validate(links[0].attachments[0])
    except (IndexError, ValidationError):  # The user may have had any word of it struck out.
        return None


def _merged(parts: list[list[Item]]) -> list[Item]:
    """The newest session comes first. Only the newest that has todos, or a stop, speaks for them."""
    items: dict[tuple[Section, str], Item] = {}
    for part in reversed(parts):
        ended = {item.section for item in part}.difference(_INHERITED)
        items = {key: item for key, item in items.items() if item.section not in ended}
        for item in part:
            subject = item.text.partition(": ")[2] if item.section in (Section.FILES, Section.COMMANDS) else item.text
            if (before := items.pop((item.section, subject), None)) and item.section == Section.FILES:
                item = before if before.weight > item.weight else item  # Reading a file does not undo its edit.
            items[item.section, subject] = item
    return [item for item in items.values() if item.text]


def _items(whole: Outline) -> Iterator[Item]:
    def one(section: Section, line: Line | None, before: str = "", weight: int = 0) -> Iterator[Item]:
        if line:
            yield Item(section, line.evidence.value, before + line.text, line.address, weight)

    yield from one(Section.GOAL, whole.goal)
    for section, lines in ((Section.REQUIREMENTS, whole.requirements), (Section.DECISIONS, whole.decisions)):
        for line in lines:
            yield from one(section, line)
    for file in whole.files:
        yield from one(Section.FILES, file, "edited: " if file.edited else "read: ", int(file.edited))
    edited_at = whole.edited_at
    for run in whole.commands:
        weight = (run.check is not None) + (run.check == Verdict.FAIL)
        yield from one(Section.COMMANDS, run, f"{_outcome(run, edited_at)}: ", weight)
    if whole.todos and not whole.open_todos:
        yield Item(Section.TODOS, "claimed", "")  # It closes those of the sessions before.
    for todo in whole.open_todos:
        yield from one(Section.TODOS, todo, f"{todo.status.replace('_', ' ')}: ")
    yield from one(Section.STOPPED, whole.last_request, "last request: ")
    yield from one(Section.STOPPED, whole.last_reply, "last reply: ")
    if whole.ending not in ("completed", "unknown"):
        yield Item(Section.STOPPED, "recorded", f"The last turn did not finish: {whole.ending.replace('_', ' ')}.")


def _outcome(run: Command, edited_at: int) -> str:
    verdict = run.outcome if run.check is None else run.check
    is_stale = run.check == Verdict.PASS and run.time < edited_at
    code = f", exit code {run.exit_code}" if run.exit_code else ""
    return _OUTCOMES[verdict] + code + (", but files were edited since" if is_stale else "")


def _label(name: str) -> str:
    return earlier.label_of(name) or ("a card file" if name.startswith(RECEIVED) else "a program")


def _next_title(rows: Rows, session: Record, title: str) -> str:
    """With the first number that is past all of the project's."""

    def split(one: str) -> tuple[str, int]:
        base, number = found.groups() if (found := _NUMBERED.fullmatch(one)) else (one, "1")
        return base.encode()[:_LONGEST_TITLE].decode(errors="ignore").strip() or "Handoff", int(number)

    base, number = split(" ".join(title.split()))
    taken = map(split, rows.column(schema.sessions, "title", scope=session.scope, title__ne=""))
    return f"{base} ({max([number, *(its for other, its in taken if other == base)]) + 1})"
