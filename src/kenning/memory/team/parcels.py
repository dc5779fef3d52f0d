"""Conversations on their way from a linked home, which parsed and redacted them, to the team server that keeps them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from kenning.memory import intake, projects, provisional, sessions, tombstones
from kenning.memory.intake import Prepared
from kenning.memory.projects import Checkout, Mode
from kenning.memory.team.link import Link
from kenning.records import LAST_TIME, START, STEP, Conversation, Ending, Message
from kenning.store import schema
from kenning.store.space import Rows, Space

NEW = "new"
_SHORTEST_CUT = 20_000


@dataclass(frozen=True)
class Parcel:
    conversation: Conversation
    place: Checkout | str | None

    def __post_init__(self) -> None:
        times = [self.conversation.time, *(message.time for message in self.conversation.messages)]
        times += [n for mark in self.conversation.marks for n in (mark.time, mark.tokens_in, mark.tokens_out)]
        if not all(0 <= (time or 0) <= LAST_TIME for time in times):
            raise ValueError("a time must lie between 1970 and the year 9000")
        if not {mark.kind for mark in self.conversation.marks} <= {START, STEP, *Ending}:
            raise ValueError("a mark is of an unknown kind")

    def smaller(self) -> list[Self]:
        """Its halves; or, of one message, the two ends: a server's limit must not hold up the rest of a log."""
        said = self.conversation.messages
        if half := len(said) // 2:
            parts = [said[:half], said[half:]]
        elif said and len(said[0].text) > _SHORTEST_CUT:
            parts = [[intake.within_limit(said[0], len(said[0].text) // 2)]]
        else:
            parts = [[replace(one, tools=one.tools[: len(one.tools) // 2])] for one in said if one.tools[1:]]
        return [replace(self, conversation=replace(self.conversation, messages=part)) for part in parts]


def send(
    link: Link, space: Space, batch: Sequence[Prepared], patient: bool = False, dry_run: bool = False
) -> list[Counter[str]]:
    """For each, how many messages were `NEW` there, and how many it left out for each reason."""
    with space.read() as rows:
        parcels = [_parcel(rows, _wordless(one) if dry_run else one) for one in batch]
    wanted = [one for one in parcels if one]
    answers = iter(link.deliver("intake", wanted, patient, dry_run=dry_run) if wanted else [])
    if batch and not dry_run:
        with space.write() as rows:  # No words: what it takes to place a log whose folder has gone.
            for one in batch:
                tombstones.put(rows, one.barred)
                if one.conversation.messages:
                    projects.ensure(rows, one.place)
    return [sum(map(Counter[str], next(answers) if one else []), Counter()) for one in parcels]


def _wordless(prepared: Prepared) -> Prepared:
    """A dry run is how a user decides whether to send it at all. Keys and times tell what is new."""
    said = [Message(one.role, time=one.time, key=one.key) for one in prepared.conversation.messages]
    return replace(prepared, conversation=replace(prepared.conversation, messages=said, title=None))


def receive(space: Space, secrets: sessions.Secrets, parcels: Sequence[Parcel], dry_run: bool) -> list[Counter[str]]:
    """The sender is not trusted to have redacted, and does not know what was forgotten or paused here."""
    with space.read() as rows:
        batch = [prepare(rows, one, secrets) for one in parcels]
    if dry_run:
        return [one.left_out + Counter({NEW: len(one.conversation.messages)}) for one in batch]
    with space.write() as rows:
        for one, parcel in zip(batch, parcels, strict=True):
            if not parcel.conversation.messages:  # As a hook sends at the end of a turn.
                retracted = [*one.conversation.retracted, *provisional.overtaken(rows, one.conversation.name)]
                one.conversation = replace(one.conversation, retracted=retracted)
        return [store(rows, one) for one in batch]


def prepare(rows: Rows, parcel: Parcel, secrets: sessions.Secrets) -> Prepared:
    objection = None if projects.find(rows, parcel.place).mode == Mode.ON else intake.CLOSED
    known = secrets.of(parcel.conversation.name)
    return intake.prepare(rows, parcel.conversation, parcel.place, None, known, lambda _: objection)


def store(rows: Rows, prepared: Prepared) -> Counter[str]:
    new = intake.store(rows, prepared)
    return prepared.left_out + Counter({NEW: new, intake.KNOWN: len(prepared.conversation.messages) - new})


def _parcel(rows: Rows, prepared: Prepared) -> Parcel | None:
    """Of a conversation from before the link, or in a project that is off, not even the title leaves."""
    conversation, place = prepared.conversation, prepared.place
    if not conversation.messages and (+prepared.left_out or projects.find(rows, place).mode != Mode.ON):
        return None
    marks = {rows.space.identify(mark.key): mark for mark in conversation.marks}
    for known in rows.column(schema.marks, "identity", identity=list(marks)):
        del marks[known]
    conversation = replace(conversation, marks=list(marks.values()))
    return Parcel(conversation, place if isinstance(place, str) else projects.checkout_of(place))
