"""A handoff card: lines that are marked by their evidence, fitted to a budget, in a frame that they cannot leave."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import zip_longest
from typing import Literal
from urllib.parse import quote

from kenning.text.speech import CARD_PREAMBLE
from kenning.text.tokens import clip, count_quarters

MAX_TOKENS = 2000
SWITCHED_OFF = "Handoff is switched off. Set handoff = true in the settings to use it."
_LEGEND = (
    "user = the user's own words. recorded = in the log of tool calls. claimed = the assistant said it, and nothing "
    "checked it. memory_read expands an address."
)
_TAG = re.compile(r"<(?=\s{0,3}/?\s{0,3}(?:handoff|memory|system-reminder)(?![^\W_]))", re.IGNORECASE)


class Section(StrEnum):
    """In the order shown. The words are stored, and travel in files."""

    GOAL = "goal"
    REQUIREMENTS = "requirements"
    DECISIONS = "decisions"
    FILES = "files"
    COMMANDS = "commands"
    TODOS = "todos"
    STOPPED = "stopped"
    CHECKOUT = "checkout"


@dataclass(frozen=True)
class Item:
    section: Section
    evidence: Literal["user", "recorded", "claimed"]
    text: str
    uri: str = ""
    weight: int = 0
    """Within a section the heavier get room first, as a failing check does."""


@dataclass(frozen=True)
class Card:
    text: str
    items: list[Item]
    """Those that fitted, as they were cut."""
    left_out: dict[Section, int]


# Each section's heading, the tokens that it is sure of, and the most for one line. What is left goes in this order.
_ROOM = {
    Section.CHECKOUT: ("The checkout that it was sent from", 130, 50),
    Section.REQUIREMENTS: ("Requirements, oldest first", 500, 200),
    Section.STOPPED: ("Where it stopped", 340, 130),
    Section.GOAL: ("Goal", 220, 200),
    Section.TODOS: ("Open todos", 160, 60),
    Section.COMMANDS: ("Commands, each at its last run", 160, 60),
    Section.DECISIONS: ("Decisions", 160, 80),
    Section.FILES: ("Files", 130, 50),
}


def make(session: str, about: str, items: Sequence[Item], missing: dict[Section, int] | None = None) -> Card:
    """`items` are oldest first, and `missing` counts those that an earlier fitting left out."""
    opening = [f'<handoff session="{quote(session)}">', CARD_PREAMBLE, _LEGEND, f"From: {_escaped(about, 120)}"]
    counts = {one: sum(item.section == one for item in items) + (missing or {}).get(one, 0) for one in Section}
    headings = [_heading(one, count) for one, count in counts.items() if count]
    chosen = _fit(items, 4 * MAX_TOKENS - count_quarters("\n".join([*opening, *headings, "</handoff>"])))
    lines, left_out = opening, dict[Section, int]()
    for section, count in counts.items():
        own = [item for item in chosen if item.section == section]
        left_out |= {section: count - len(own)} if count > len(own) else {}
        lines += [_heading(section, count - len(own)), *map(_line, own)] if count else []
    return Card("\n".join([*lines, "</handoff>"]), chosen, left_out)


def _fit(items: Sequence[Item], room: int) -> list[Item]:
    """`room` is in quarters of a token."""
    chosen: dict[int, Item] = {}
    wanted = {section: list(_by_worth(items, section))[:MAX_TOKENS] for section in _ROOM}
    for is_sharing_out in (True, False):
        for section, (_, share, longest) in _ROOM.items():
            own = 4 * share if is_sharing_out else room
            for place in (place for place in wanted[section] if place not in chosen):
                item = replace(items[place], text=clip(items[place].text.strip(), longest))
                if (cost := count_quarters(_line(item)) + 1) <= min(own, room):
                    chosen[place], own, room = item, own - cost, room - cost
                elif min(own, room) < 4 * longest // 2:
                    break
    return [chosen[place] for place in sorted(chosen)]


def _by_worth(items: Sequence[Item], section: Section) -> Iterator[int]:
    """The newest first; but what the user asked at the start matters as much, so theirs are taken from both ends."""
    places = [place for place, item in enumerate(items) if item.section == section]
    if section in (Section.GOAL, Section.REQUIREMENTS):
        half = (len(places) + 1) // 2
        ends = zip_longest(places[:half], reversed(places[half:]))
        return (place for pair in ends for place in pair if place is not None)
    if section != Section.TODOS:
        places.reverse()
    return iter(sorted(places, key=lambda place: -items[place].weight))


def _heading(section: Section, left_out: int) -> str:
    return f"\n{_ROOM[section][0]}{f' ({left_out:,} more did not fit)' if left_out else ''}:"


def _line(item: Item) -> str:
    return f"- [{f'{item.evidence} {item.uri}'.strip()}] {_escaped(item.text, MAX_TOKENS)}"


def _escaped(text: str, tokens: int) -> str:
    """Stored text can neither close the frame nor begin a line of its own."""
    return _TAG.sub(r"<\\", "\n  | ".join(filter(str.strip, clip(text, tokens).splitlines())))
