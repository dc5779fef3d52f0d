"""Files as OpenViking keeps them, in a workspace or in a pack: taking them in, and laying ours out in the same way."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import groupby
from secrets import token_hex
from typing import NamedTuple

from pydantic import ValidationError

from kenning.errors import Denied, Invalid, KenningError
from kenning.memory import addresses, files, places, projects, sessions, tombstones, tree
from kenning.memory.files import Content
from kenning.memory.user import Memory
from kenning.records import Kind, Message, now
from kenning.server.wire.messages import WireMessage, written
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text import front_matter
from kenning.text.jsonish import parse_json
from kenning.text.redact import redact

_ABSTRACT = ".abstract.md"
_BOOKKEEPING = re.compile(r"\.(?:overview\.md|relations\.json|source\.json|path\.ovlock)")
_TRANSCRIPT = re.compile(r"~/sessions/[^/]+/(?:history/archive_(\d+)/)?messages\.jsonl")
_TRAILER = re.compile(rb"\s{0,8}<!-- MEMORY_FIELDS\s(?:(?!<!-- MEMORY_FIELDS).)*?-->\s*\Z", re.DOTALL)
_FORGOTTEN = "it was forgotten or redacted here"
_BATCH_BYTES, _BATCH_MESSAGES = 500_000, 1000


class Entry(NamedTuple):
    path: str
    read: Callable[[], bytes]
    time: int | None = None
    """A workspace's files have one, and a pack's do not."""

    @property
    def revives(self) -> bool:
        """Whether it may bring back what was forgotten: a pack is asked for by name, and a workspace is not."""
        return self.time is None


@dataclass
class Report:
    carried: Counter[str] = field(default_factory=Counter)
    left: list[tuple[str, str]] = field(default_factory=list)
    """Each path that could not be carried, and why."""


def take_in(memory: Memory, entries: Iterable[Entry], report: Report, tick: Callable[[], None] = lambda: None) -> None:
    """It can be repeated: messages are stored once, and a file that has changed here since its own time is kept."""
    batch: list[Content] = []
    for name, group in groupby(sorted(entries, key=_order), lambda entry: tree.session_name(entry.path)):
        session = _Session(memory, name) if name else None
        for entry in group:
            try:
                if session:
                    session.take(entry, report)
                elif content := _content(memory, entry):
                    batch.append(content)
            except (Invalid, Denied, OSError) as error:
                report.left.append((entry.path, getattr(error, "strerror", None) or str(error)))
            if session or len(batch) >= 200 or sum(len(c.text) + len(c.original or b"") for c in batch) > _BATCH_BYTES:
                _store(memory, batch, report)
                tick()
    _store(memory, batch, report)


def _order(entry: Entry) -> tuple[str, float]:
    """A session's archives come by number, and then its live messages."""
    transcript = _TRANSCRIPT.fullmatch(entry.path)
    return tree.session_name(entry.path) or "", int(transcript[1]) if transcript and transcript[1] else float("inf")


def _content(memory: Memory, entry: Entry) -> Content | None:
    if _BOOKKEEPING.fullmatch(name := addresses.name(entry.path)):
        return None
    if name == _ABSTRACT:
        if not _is_forgotten(memory, entry, addresses.parent(entry.path)):
            _describe(memory, addresses.parent(entry.path), entry.read())
        return None
    if entry.path.startswith("~/privacy/"):
        raise Invalid("Kenning keeps no vault of secrets")
    data = _TRAILER.sub(b"", entry.read()) if places.kind(entry.path) == Kind.MEMORY else entry.read()
    content = files.from_bytes(entry.path, data, entry.time)
    if _is_forgotten(memory, entry, entry.path, content.text):
        raise Invalid(_FORGOTTEN)
    is_document = places.kind(entry.path) == Kind.DOCUMENT
    return replace(content, source=("OpenViking", sha256(data).digest())) if is_document else content


def _is_forgotten(memory: Memory, entry: Entry, path: str, text: str = "") -> bool:
    with memory.space.read() as rows:
        return not entry.revives and tombstones.has_file(places.holder(rows, path), path, text)


def _describe(memory: Memory, folder: str, abstract: bytes) -> None:
    """A model's description of a folder of documents is better than an extract."""
    if folder not in places.FIXED and "resources/" in folder and places.kind(folder) == Kind.DOCUMENT:
        text = redact(front_matter.parse(abstract.decode("utf-8-sig", "replace"))[1].strip()[:1000])
        with memory.space.write() as rows:
            files.ensure_directory(rows, folder)
            places.holder(rows, folder).update(schema.files, {"summary": text}, path=folder, summary="")


def _store(memory: Memory, batch: list[Content], report: Report) -> None:
    if not batch:
        return
    with memory.space.write() as rows:
        times = dict(map(tuple, rows.visible(schema.files, "path updated_at", path=[one.path for one in batch])))
        for content in batch:
            try:
                if content.time is None or times.get(content.path, 0) <= content.time:
                    files.put(rows, [content])
                report.carried[places.kind(content.path).name.lower()] += 1
            except (Invalid, Denied) as error:
                report.left.append((content.path, str(error)))
    batch.clear()


class _Session:
    """Takes in one session's files, in order. Equal messages are counted, and stored as often as they were said."""

    def __init__(self, memory: Memory, name: str) -> None:
        self._memory, self._name = memory, name
        with memory.space.read() as rows:
            ids = rows.column(schema.sessions, "id", name=name)
            self._stored = Counter(map(tuple, rows.all(schema.messages, "time role text", session_id=ids)))
        self._seen: Counter[tuple[object, ...]] = Counter()

    def take(self, entry: Entry, report: Report) -> None:
        if not (transcript := _TRANSCRIPT.fullmatch(entry.path)):
            if "/tool-results/" in entry.path:
                raise Invalid("it is a long tool output, of which its message keeps the start")
            return
        new, said = [], list(_messages(entry, report, self._memory.capture.secrets.of(self._name)))
        for peer, message in said if entry.revives else self._unforgotten(said):
            self._seen[same := (message.time, message.role, message.text)] += 1
            if self._seen[same] > self._stored[same]:
                new.append((peer, replace(message, key=token_hex()) if self._seen[same] > 1 else message))
            report.carried["message"] += 1
        for start in range(0, len(new) or 1, _BATCH_MESSAGES):
            with self._memory.space.write() as rows:
                sessions.add_by_peer(rows, self._name, new[start : start + _BATCH_MESSAGES])
                if transcript[1] and new and start + _BATCH_MESSAGES >= len(new):
                    made = sessions.commit(rows, sessions.get(rows, self._name), 0)
                    rows.update(schema.commits, {"created_at": new[-1][1].time or now()}, id=made.id if made else 0)
                self._backdate(rows)
        report.carried["session"] += not transcript[1]

    def _backdate(self, rows: Rows) -> None:
        session = sessions.get(rows, self._name)
        if not self._stored and (first := rows.first(schema.passages, "time", "time", session_id=session.id)):
            rows.update(schema.sessions, {"created_at": first.time, "updated_at": session.said_at}, id=session.id)

    def _unforgotten(self, said: list[tuple[str | None, Message]]) -> list[tuple[str | None, Message]]:
        with self._memory.space.read() as rows:
            left = tombstones.unforgotten(rows, self._name, said)
            if tombstones.has_session(rows, self._name) or (said and not left):
                raise Invalid(_FORGOTTEN)
        return left


def _messages(entry: Entry, report: Report, secrets: set[str]) -> Iterator[tuple[str | None, Message]]:
    for number, line in enumerate(entry.read().split(b"\n"), 1):
        try:
            if line.removeprefix(b"\xef\xbb\xbf").strip():
                given = WireMessage.model_validate(parse_json(line))
                yield given.peer_id, replace(sessions.clean(given.parsed(), secrets), imported=True)
        except (KenningError, ValidationError):
            report.left.append((f"{entry.path}, line {number}", "it is not a message"))


def laid_out(rows: Rows, path: str, scopes: list[int] | None) -> Iterator[tuple[str, bytes | None]]:
    """Everything below a directory, with each file's bytes. A directory has none."""
    peers = {one.id: one.peer for one in projects.everything(rows)}
    for node in tree.walk(rows, path, addresses.MAX_DEPTH, scopes):
        if node.is_dir:
            yield node.path, None
            if node.summary:
                yield f"{node.path}/{_ABSTRACT}", node.summary.encode()
        elif isinstance(found := tree.read(rows, node.path, scopes), str):
            yield node.path, files.data(rows, node.path)
        elif addresses.name(node.path) != tree.DIFF:  # That is derived from memories, which are laid out themselves.
            yield node.path, "".join(_line(message, peers.get(message.scope)) for message in found).encode()
            if "/history/" in node.path:
                yield f"{addresses.parent(node.path)}/.done", b"{}"


def _line(message: Record, peer: str | None) -> str:
    return json.dumps(written(message) | ({"peer_id": peer} if peer else {}), ensure_ascii=False) + "\n"
