"""Readers of logs that hold a JSON record on each line."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from kenning.errors import Invalid
from kenning.hosts.reading.lines import Flaw, Place, lines, seal
from kenning.hosts.reading.places import settled, stamp
from kenning.hosts.reading.reader import (
    BAD_RECORD,
    BATCH_BYTES,
    BATCH_MESSAGES,
    Batch,
    Cursor,
    Handover,
    Reader,
    Sample,
    Skipped,
)
from kenning.hosts.reading.transcript import Call, Session, Transcript
from kenning.hosts.reading.values import Record, decode
from kenning.records import Conversation
from kenning.text.speech import typed

UNFINISHED = "unfinished last line"
_UUID_DIGITS = 32
_BLANK = b" \t\r\n\0\xef\xbb\xbf"


class LogReader(Reader):
    wrappers: tuple[str, ...] = ()
    """The elements that the host adds to what the user typed."""
    notices: tuple[str, ...] = ()
    """How the texts begin that the host sends in the user's name."""

    @abstractmethod
    def wrote(self, record: Record) -> bool:
        """Whether the record is one that only this host writes."""

    @abstractmethod
    def take(self, record: Record, log: Transcript) -> None:
        """Tell the transcript what the record says."""

    def start(self, path: Path, log: Transcript) -> None:
        """Before each reading: what the file's place says about the session."""
        log.session.id = log.session.id or path.name.partition(".jsonl")[0]

    def typed(self, text: str) -> str:
        text = typed(text, self.wrappers)
        return "" if text.startswith(self.notices) else text

    def is_unique(self, id: str) -> bool:
        """Whether a message's id is its key. A shorter one than a UUID needs the time and the text as well."""
        return len(id) >= _UUID_DIGITS

    def recognises(self, sample: Sample) -> bool:
        return any(map(self.wrote, sample.records))

    def read(self, path: Path) -> Iterator[Record]:
        with path.open("rb") as file:
            yield from filter(None, (decode(line) for line, _ in lines(file, Place())))

    def parse(self, header: Record, events: Iterable[Record]) -> Conversation:
        """A tool call counts once its result is among the events too."""
        log = Transcript(self, Session(), Skipped())
        self.take(header, log)
        if not log.session.begun:
            raise Invalid("The session's header has no id.")
        for event in events:
            self.take(event, log)
        log.finish()
        parts = log.conversations()
        return replace(parts[-1], messages=[message for part in parts for message in part.messages])

    def batches(self, path: Path, cursor: Cursor) -> Iterator[Batch]:
        with path.open("rb") as file:
            yield from _Reading(self, path, file, cursor).batches()


class _Reading:
    """One pass over a log."""

    def __init__(self, reader: LogReader, path: Path, file: BinaryIO, cursor: Cursor) -> None:
        self._reader, self._path, self._file = reader, path, file
        _, self._size, self._modified = stamp(path)
        fits = "seal" in cursor and cursor["seal"] == seal(file, Place(*cursor["place"]))
        kept = cursor if fits else {}
        self._recognised: bool = kept.get("recognised", False)
        self._log = log = Transcript(reader, Session(**kept.get("session", {})), Skipped())
        self._handover = Handover(kept, bool(cursor) and not fits, log.skipped)
        log.place = Place(*kept.get("place", ()))
        log.calls = {id: Call(Place(*place)) for id, place in kept.get("calls", [])}
        log.calls_at = self._calls_at
        reader.start(path, log)

    def batches(self) -> Iterator[Batch]:
        log, weight, seen = self._log, 0, False
        for line, after in lines(self._file, log.place):
            if isinstance(line, Flaw):
                log.skipped[line.value] += 1
                seen = True
            elif (record := decode(line)) is not None:
                self._reader.take(record, log)
                self._recognised = self._recognised or bool(log.messages) or self._reader.wrote(record)
                weight, seen = weight + len(line), True
            elif not line.endswith(b"\n") and (self._recognised or line.lstrip(_BLANK)[:1] in (b"{", b"")):
                log.skipped.update([UNFINISHED] if line.strip(_BLANK) else [])
                break
            elif line.strip(_BLANK):
                log.skipped[BAD_RECORD] += 1
                seen = True
            log.place = after
            if len(log.messages) >= BATCH_MESSAGES or (weight >= BATCH_BYTES and self._recognised):
                yield from self._hand_over(after.extent / max(self._size, 1))
                weight = 0
        if log.draft and settled(log.draft.latest or self._modified):
            log.finish()
        if seen and not self._recognised:
            found = ", ".join(f"{reason} ({count:,})" for reason, count in log.skipped.most_common(3))
            raise Invalid(
                f"{self._path} holds no record that Kenning knows from {self._reader.label}, "
                f"whose logs are UTF-8 with a JSON object on each line. It has: {found or 'other records'}."
            )
        yield from self._hand_over(1)

    def _hand_over(self, progress: float) -> Iterator[Batch]:
        log = self._log
        conversations = [replace(part, time=self._modified) for part in log.conversations()]
        place = log.draft.place if log.draft else log.place
        cursor = {
            "place": list(place),
            "seal": seal(self._file, place),
            "recognised": self._recognised,
            "session": dict(vars(log.session)),
            "calls": [[id, list(call.place)] for id, call in log.calls.items()],
        }
        return self._handover.batches(conversations, cursor, progress)

    def _calls_at(self, place: Place) -> dict[str, Call]:
        """A cursor holds only the place of a call that awaits its result, since the arguments are text."""
        scratch = Transcript(self._reader, replace(self._log.session), Skipped())
        line, _ = next(lines(self._file, place), (b"", place))
        self._reader.take(decode(line) or {}, scratch)
        return scratch.calls
