"""What a reader of lines writes to. It keeps speech only, pairs calls with results and gives messages their keys."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from kenning.hosts.reading.calls import tool_calls
from kenning.hosts.reading.lines import Place
from kenning.hosts.reading.reader import Skipped
from kenning.hosts.reading.values import digest, instant, lacks_text, string, texts
from kenning.records import HANDOFF, Conversation, Mark, Message
from kenning.text.speech import continued, spoken

if TYPE_CHECKING:
    from kenning.hosts.reading.logs import LogReader

_MOST_WAITING = 200
_MOST_TOKENS = 10**9
_NO_TEXT = "message with no text"


@dataclass
class Session:
    """What later records depend on. It goes into the cursor, so it must hold nothing that was said."""

    id: str = ""
    begun: bool = False
    """A record gave the id. Until then it is a guess from the file's name."""
    parent: str = ""
    cwd: str = ""
    origin: str = ""
    subagent: bool = False
    named_by_user: bool = False
    root: str = ""
    """What the positions count from. A fork must find the same one; by default it is a hash of the first message."""
    position: int = 0
    reply: list[Any] | None = None
    """If the last message handed over was a reply: its key, and its text's length and hash."""


class Call(NamedTuple):
    place: Place
    content: tuple[str, object] | None = None
    """Its name and arguments, unless an earlier reading met it."""


@dataclass
class Draft:
    """A message that arrives in pieces."""

    place: Place
    role: str
    run: object
    time: object
    id: str
    latest: int | None = None
    pieces: list[str] = field(default_factory=list)


class Transcript:
    """Arguments are taken straight from the host's records, so most may have any type."""

    def __init__(self, reader: "LogReader", session: Session, skipped: Skipped) -> None:
        self._reader, self.session, self.skipped = reader, session, skipped
        self._earlier: list[Conversation] = []
        self._title = ""
        self.model: str | None = None
        self._retracted: list[str] = []
        self.messages: list[Message] = []
        self._marks: list[Mark] = []
        self.place = Place()
        """Where the current record starts."""
        self.calls: dict[str, Call] = {}
        self.calls_at: Callable[[Place], dict[str, Call]] = lambda _: {}
        self.draft: Draft | None = None

    def begin(
        self, id: object, cwd: object = None, parent: object = None, origin: object = None, subagent: bool = False
    ) -> None:
        """Name the session that the following messages belong to. The first folder and origin stay."""
        session = self.session
        if isinstance(id, str) and id and (id != session.id or not session.begun):
            if session.begun:
                self._earlier = self.conversations()
            session.id, session.begun, session.parent, session.subagent = id, True, string(parent), subagent
        session.cwd = session.cwd or string(cwd)
        if origin and not session.origin:
            session.origin = re.sub(r"//[^/]*@", "//", string(origin))

    def title(self, title: object, by_user: bool = False) -> None:
        if string(title).strip() and (by_user or not self.session.named_by_user):
            self._title, self.session.named_by_user = string(title).strip(), by_user

    def say(self, role: object, content: object, time: object = None, id: object = None) -> None:
        """What the system or a developer says is left out, as is a subagent's brief."""
        if role not in ("user", "assistant", "system", "developer"):
            self.unknown(role)
        elif role == "assistant" or (role == "user" and not self.session.subagent):
            if role == "user":
                self.handed(content, time, id)
            words = map(self._reader.typed if role == "user" else spoken, texts(content))
            if text := "\n".join(filter(None, words)):
                when = instant(time)
                self.messages.append(Message(str(role), text, when, self._key(string(id), when, f"{role} {text}")))
            elif lacks_text(content):
                self.skipped[_NO_TEXT] += 1

    def handed(self, content: object, time: object, id: object) -> None:
        """Note the sessions whose handoff cards are in a message."""
        for name in (name for text in texts(content) for name in continued(text)):
            key = self._key(string(id) and f"{id} {name}", when := instant(time), f"{HANDOFF} {name}")
            self.messages.append(Message(HANDOFF, name, when, key))

    def take_back(self, summary: str) -> None:
        """Withdraw the last message if it is a reply that the summary ends with, even from an earlier batch."""
        if (reply := self._last_reply()) and digest(summary[-reply[1] :]) == reply[2]:
            self._retracted += [] if self.messages else [reply[0]]
            del self.messages[-1:]
            self.session.reply = None

    def _last_reply(self) -> list[Any] | None:
        if not self.messages:
            return self.session.reply
        last = self.messages[-1]
        return [last.key, len(last.text), digest(last.text)] if last.role == "assistant" else None

    def go_on(self, role: str, content: object, time: object, id: str, run: object) -> None:
        """Add a piece to the draft. Another role or run begins a new one."""
        if self.draft is None or (self.draft.role, self.draft.run) != (role, run):
            self.finish()
            self.draft = Draft(self.place, role, run, time, id)
        self.draft.pieces += texts(content)
        if lacks_text(content):
            self.skipped[_NO_TEXT] += 1
        self.draft.latest = instant(time)

    def finish(self) -> None:
        if draft := self.draft:
            self.draft = None
            self.say(draft.role, "".join(draft.pieces), draft.time, draft.id)

    def call(self, call_id: object, name: object, arguments: object) -> None:
        """It becomes a message when its result arrives."""
        self.calls[string(call_id)] = Call(self.place, (string(name), arguments))
        if len(self.calls) > _MOST_WAITING:
            del self.calls[next(iter(self.calls))]
            self.skipped["tool call with no result"] += 1

    def result(self, call_id: object, output: object, failed: object, time: object = None, id: object = None) -> None:
        call = self.calls.pop(string(call_id), None)
        if call and not call.content:
            call = self.calls_at(call.place).get(string(call_id))
        if call and call.content:
            self.used(call_id, *call.content, output, "error" if failed else "completed", time, id)
        else:
            self.skipped["tool result with no call"] += 1

    def used(
        self, call_id: object, name: object, arguments: object, output: object, status: str, time: object, id: object
    ) -> None:
        """A call and its outcome at once."""
        if tools := tool_calls(string(call_id), string(name), arguments, output, status):
            when = instant(time)
            content = f"tool {tools[0].name} {tools[0].id or tools[0].input}"
            self.messages.append(Message("tool", "", when, self._key(string(id), when, content), tools))

    def mark(self, kind: str, id: object, time: object, read: Iterable[object] = (), written: object = 0) -> None:
        """`id` tells it from every other mark of its kind. `read` and `written` count tokens."""
        if when := instant(time):
            key = self._reader.message_key(f"{kind} {id}")
            self._marks.append(Mark(str(kind), key, when, sum(map(_count, read)), _count(written)))

    def unknown(self, kind: object) -> None:
        self.skipped.unknown(kind)

    def _key(self, id: str, time: int | None, content: str) -> str:
        session = self.session
        if not id:
            session.root = session.root or digest(time, content)
            session.position += 1
            id = digest(session.root, session.position, content)
        elif not self._reader.is_unique(id):
            id = digest(id, time or session.id, content)
        return self._reader.message_key(id)

    def conversations(self) -> list[Conversation]:
        """Hand over what has gathered."""
        session, name = self.session, self._reader.session_name
        parent = name(session.parent) if session.parent else None
        about = (session.cwd or None, session.origin or None, self._title or None)
        latest = Conversation(name(session.id), parent, self.messages, *about, model=self.model, marks=self._marks)
        gathered = [*self._earlier, replace(latest, retracted=self._retracted, named_by_user=session.named_by_user)]
        session.reply = self._last_reply()
        self._earlier, self.messages, self._title, self._retracted, self._marks = [], [], "", [], []
        return gathered


def _count(tokens: object) -> int:
    return tokens if type(tokens) is int and 0 <= tokens <= _MOST_TOKENS else 0
