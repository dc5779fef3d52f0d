"""How a host's messages get in, live or from a log. `prepare` does the slow part, outside the write lock."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from kenning.folders import Folder
from kenning.memory import files, likeness, projects, provisional, sessions, tombstones, touches
from kenning.memory.projects import Place
from kenning.records import UNDATED, Conversation, Message, now
from kenning.store import schema
from kenning.store.space import Rows

KNOWN, FORGOTTEN, PAUSED = "already stored", "forgotten", "said while the project was paused"
CLOSED = "in a project that is off or read-only"


@dataclass
class Prepared:
    conversation: Conversation
    """Redacted, and with only the messages to store."""
    place: Place
    left_out: Counter[str] = field(default_factory=Counter)
    barred: list[bytes] = field(default_factory=list)
    """Messages with no time that were said in a pause or before a forgetting, which a later reading could not tell."""


def prepare(
    rows: Rows,
    conversation: Conversation,
    place: Place,
    folder: Folder | None,
    secrets: set[str],
    objection: Callable[[int], str | None] = lambda _: None,
    pace: Callable[[list[Message]], Iterable[Message]] = iter,
) -> Prepared:
    """`objection` gives the reason to leave out what was said at a time."""
    said, project = conversation.messages, projects.find(rows, place)
    prepared = Prepared(replace(conversation, messages=[], title=None, marks=[]), place)
    if tombstones.has_session(rows, conversation.name):
        prepared.left_out[FORGOTTEN] = len(said)
        return prepared
    said = _set_apart(rows, conversation, project.id)
    identities = [rows.space.identify(message.key or "") for message in said]
    settled = dict.fromkeys(rows.column(schema.messages, "identity", identity=identities), KNOWN)
    settled |= dict.fromkeys(tombstones.among(rows, identities), FORGOTTEN)
    wanted, ended = [], forgotten_at(rows, place)
    for message, identity in zip(said, identities, strict=True):
        time = message.time or conversation.time or now()
        reason = settled.get(identity) or (FORGOTTEN if time < ended else None)
        reason = reason or (PAUSED if project.was_paused(time) else objection(time))
        wanted.append(not reason)
        if reason:
            prepared.left_out[reason] += 1
        if reason in (PAUSED, FORGOTTEN) and message.time == UNDATED:
            prepared.barred.append(identity)
    kept = []
    if any(wanted):  # Those left out are cleaned too: they may name a secret that a later one repeats.
        cleaned = (sessions.clean(touches.with_relative_paths(within_limit(m), folder), secrets) for m in pace(said))
        kept = [message for message, is_wanted in zip(cleaned, wanted, strict=True) if is_wanted]
        kept = tombstones.survivors(rows, conversation.name, kept)
        prepared.left_out[FORGOTTEN] += sum(wanted) - len(kept)
        prepared.left_out[KNOWN] += len(kept) - len(kept := likeness.unmoved(rows, conversation.name, kept))
    written = conversation.time or now()
    title = conversation.title if not (project.was_paused(written) or objection(written)) else None
    title = title and sessions.clean_title(title, secrets)
    marks = [m for m in conversation.marks if not (m.time < ended or project.was_paused(m.time) or objection(m.time))]
    prepared.conversation = replace(conversation, messages=kept, title=title, marks=marks)
    return prepared


def store(rows: Rows, prepared: Prepared) -> int:
    """Return how many messages were new."""
    conversation, added = prepared.conversation, 0
    tombstones.put(rows, prepared.barred)
    if conversation.messages and not tombstones.has_session(rows, conversation.name):
        project = projects.ensure(rows, prepared.place)
        session = sessions.ensure(rows, conversation.name, conversation.parent)
        added = sessions.add(rows, session, [(project.id, message) for message in conversation.messages])
        if conversation.model:
            rows.update(schema.sessions, {"model": conversation.model[:500]}, id=session.id)
    overtaken = provisional.overtaken(rows, conversation.name, added) if added else []
    _retract(rows, [*conversation.retracted, *overtaken])
    if conversation.title and not tombstones.has_title(rows, conversation.name):
        by = sessions.Namer.USER_IN_HOST if conversation.named_by_user else sessions.Namer.HOST
        sessions.retitle(rows, conversation.name, conversation.title, by)
    if conversation.marks:
        _mark(rows, conversation)
    return added


def _mark(rows: Rows, conversation: Conversation) -> None:
    """A step that is told of twice keeps its higher count: a host may log a reply while it grows."""
    for session_id in rows.column(schema.sessions, "id", name=conversation.name):
        new = {rows.space.identify(mark.key): mark for mark in conversation.marks}
        for id, identity, tokens in rows.all(schema.marks, "id identity tokens_out", identity=list(new)):
            if (now_known := new.pop(identity).tokens_out) > tokens:
                rows.update(schema.marks, {"tokens_out": now_known}, id=id)
        fields = ("kind", "time", "tokens_in", "tokens_out")
        rows.put(
            schema.marks,
            [
                {"session_id": session_id, "identity": identity, **{name: getattr(mark, name) for name in fields}}
                for identity, mark in new.items()
            ],
        )


def size(message: Message) -> int:
    return len(message.text) + sum(len(str(call.input)) + len(call.output) for call in message.tools)


def forgotten_at(rows: Rows, place: Place) -> int:
    if checkout := projects.checkout_of(place):
        return tombstones.project_forgotten_at(rows, [checkout.root, checkout.origin, checkout.peer])
    return tombstones.project_forgotten_at(rows, [place] if isinstance(place, str) else [])


def _set_apart(rows: Rows, conversation: Conversation, scope: int) -> list[Message]:
    """With no ids and no times, sessions that open alike have equal keys. In two projects they are no fork or copy."""
    undated = [rows.space.identify(one.key) for one in conversation.messages if one.key and one.time == UNDATED]
    if not (undated and conversation.cwd):
        return conversation.messages
    own = rows.column(schema.sessions, "id", name=conversation.name)
    stored = rows.all(schema.messages, "identity session_id", identity=undated, scope__ne=scope)
    taken = {identity for identity, session_id in stored if session_id not in own}
    return [
        replace(one, key=f"{one.key} {conversation.cwd}") if rows.space.identify(one.key or "") in taken else one
        for one in conversation.messages
    ]


def _retract(rows: Rows, keys: list[str]) -> None:
    for row in rows.all(schema.messages, "id session_id", identity=list(map(rows.space.identify, keys))):
        ids = rows.column(schema.passages, "id", message_id=row.id)
        for cited in rows.all(schema.evidence, "id quote", passage_id=ids):  # Or a forgetting would miss its memory.
            others = rows.all(schema.passages, "id text", "-id", session_id=row.session_id, message_id__ne=row.id)
            if heir := next((id for id, text in others if cited.quote in text), None):
                rows.update(schema.evidence, {"passage_id": heir}, id=cited.id)
        files.drop_passages(rows, ids)
        rows.delete(schema.messages, id=row.id)
        sessions.recount(rows, row.session_id)


def within_limit(message: Message, most: int = sessions.MAX_TEXT) -> Message:
    """A host cannot be asked to say less, so an overlong message keeps its two ends."""
    if len(message.text) <= most:
        return message
    half = most // 2 - 100
    return replace(
        message, text=f"{message.text[:half]}\n[cut from {len(message.text):,} characters]\n{message.text[-half:]}"
    )
