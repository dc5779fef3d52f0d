"""What the model of one hooked conversation can see now.

The host's log tells, which holds across a resume and a restart of the server. The log lags, so what was handed to the
hook counts too.
"""

import re
import time
from pathlib import Path
from typing import NamedTuple

from kenning.hosts.hooked import Hooked
from kenning.hosts.reading.lines import lines, seal
from kenning.hosts.reading.reader import Skipped
from kenning.hosts.reading.transcript import Session, Transcript
from kenning.hosts.reading.values import Record, decode
from kenning.records import Message

_ENTRY = re.compile(r"^\[[\w-]+ (viking://[^\s\]]+)", re.MULTILINE)
_POLICY = re.compile("^<memory-policy>", re.MULTILINE)
_MOST_SEEN = 20_000


class Seen(NamedTuple):
    """One thing in context. It keeps no text."""

    message_ids: list[str]
    addresses: list[str]
    is_policy: bool = False
    mark: str = ""


class Window:
    def __init__(self, host: Hooked) -> None:
        self._host = host
        self._handed: list[tuple[float, Seen]] = []
        self._compaction_is_due = False
        """The hook has told of one that the log does not show yet."""
        self._begin()

    def _begin(self) -> None:
        self._log = Transcript(self._host.reader, Session(), Skipped())
        self._logged: list[Seen] = []
        self._seal, self._just_compacted = "", False
        self.last: Message | None = None
        """The latest thing said in the log."""

    @property
    def cwd(self) -> str:
        return self._log.session.cwd

    def seen(self) -> list[Seen]:
        return [*self._logged[-_MOST_SEEN:], *(seen for _, seen in self._handed)]

    def hand(self, text: str) -> None:
        seen = Seen([], _ENTRY.findall(text), bool(_POLICY.search(text)))
        self._handed.append((time.monotonic(), seen))

    def take_back(self, seconds: float) -> None:
        """The hook had given up on the answers of these last seconds."""
        self._handed = [(when, seen) for when, seen in self._handed if when < time.monotonic() - seconds]

    def clear(self) -> None:
        self._logged, self._handed = [], []

    def compacted(self) -> None:
        """Codex logs a compaction before it tells the hook, and Claude Code afterwards."""
        if not self._just_compacted:
            self.clear()
            self._compaction_is_due = True

    def follow(self, path: Path) -> None:
        """Read what the log has gained."""
        with path.open("rb") as file:
            if self._seal and self._seal != seal(file, self._log.place):
                self._begin()
            for line, after in lines(file, self._log.place):
                if isinstance(line, bytes):
                    if (record := decode(line)) is not None:
                        self._take(record)
                    elif not line.endswith(b"\n"):
                        break
                self._log.place = after
            self._seal = seal(file, self._log.place)

    def _take(self, record: Record) -> None:
        host = self._host
        if (survivors := host.survivors(record)) is not None:
            self._logged = [seen for seen in self._logged if seen.mark in survivors]
            self._handed = self._handed if self._compaction_is_due else []
            self._just_compacted, self._compaction_is_due = True, False
        host.reader.take(record, self._log)
        said = (
            [message for part in self._log.conversations() for message in part.messages] if self._log.messages else []
        )
        if said:
            self.last, self._just_compacted = said[-1], False
        injected = host.injected(record)
        shown = (text for text in (*injected, *host.printed(record)) if " viking://" in text)
        addresses, is_policy = [a for text in shown for a in _ENTRY.findall(text)], any(map(_POLICY.search, injected))
        if said or addresses or is_policy:
            ids = [(message.key or "").removeprefix(host.reader.message_key("")) for message in said]
            self._logged.append(Seen(ids, addresses, is_policy, host.mark(record)))
