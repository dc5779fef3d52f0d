"""OpenCode's three generations: JSON files, a database of messages and parts, and one of whole messages."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kenning.errors import Invalid
from kenning.hosts.reading.calls import tool_calls
from kenning.hosts.reading.places import find, folder, settled
from kenning.hosts.reading.reader import BAD_RECORD, Batch, Cursor, Handover, Reader, Sample, Skipped
from kenning.hosts.reading.sqlite import Database
from kenning.hosts.reading.tables import LONGEST_CALL, FilesAndDatabase, Pile, Said, Table, TableReader
from kenning.hosts.reading.values import Record, decode, digest, instant, obj, objects, string
from kenning.records import Conversation, Message
from kenning.text.speech import spoken

_SILENT_PARTS = (
    *("reasoning", "step-start", "step-finish", "snapshot", "patch", "file", "agent", "retry", "compaction"),
    "subtask",
)
_SILENT_ROLES = (
    *("synthetic", "system", "skill", "shell", "compaction", "agent-switched", "model-switched", "location-switched"),
    "idle",
)


class Session(NamedTuple):
    about: Conversation
    subagent: bool


def _home() -> Path:
    """The same on every system."""
    return folder("XDG_DATA_HOME", "~/.local/share") / "opencode"


def _session(reader: Reader, id: str, fields: Record) -> Session:
    parent, kind = string(fields.get("parent_id") or fields.get("parentID")), string(fields.get("task_type"))
    elder = parent or string(fields.get("fork_session_id"))
    about = Conversation(
        reader.session_name(id),
        reader.session_name(elder) if elder else None,
        [],
        cwd=string(fields.get("directory") or fields.get("path")) or None,
        title=string(fields.get("title")) or None,
        time=instant(fields.get("time_updated") or obj(fields, "time").get("updated")),
    )
    return Session(about, "child" in kind or (bool(parent) and kind not in ("interactive", "fork")))


def _said(session: Session, row: Record, info: Record, parts: list[Record], size: int, skipped: Skipped) -> Said | None:
    """A message for each text and each call. `row` has the message's id and, from a database, its times."""
    role, times = info.get("role"), obj(info, "time")
    if role not in ("user", "assistant"):
        if role not in _SILENT_ROLES:
            skipped.unknown(role)
        return None
    if info.get("summary") is True or info.get("synthetic") or (role == "user" and session.subagent):
        return None
    time = instant(times.get("created")) or instant(row.get("time_created"))
    messages: list[Message] = []
    ready, running = None, False
    for part in parts:
        kind, state = part.get("type"), obj(part, "state")
        waiting = kind == "tool" and state.get("status") not in ("completed", "error")
        running = running or waiting
        if ready is None and (waiting or (kind == "text" and role == "assistant" and "end" not in obj(part, "time"))):
            ready = len(messages)
        if kind not in ("text", "tool", *_SILENT_PARTS):
            skipped.unknown(kind)
        elif not waiting and (message := _message(role, part, time, row.get("id"))):
            messages.append(message)
    touched = max(time or 0, instant(row.get("time_updated")) or 0)
    if times.get("completed") or info.get("error") or (settled(touched, LONGEST_CALL) if running else settled(touched)):
        return Said(session.about, messages, size)
    return Said(session.about, messages, size, len(messages) if ready is None else ready)


def _message(role: str, part: Record, time: int | None, id: object) -> Message | None:
    """A fork gives its copies new ids but keeps their times, so the key is made of the time and the content."""
    if part["type"] == "text" and not part.get("synthetic") and not part.get("ignored"):
        text = spoken(string(part.get("text")))
        return Message(role, text, time, f"opencode:{digest(time or id, role, text)}") if text else None
    if part["type"] == "tool":
        state, call = obj(part, "state"), string(part.get("callID") or part.get("id"))
        failed = state["status"] == "error" or obj(state, "metadata").get("exit")
        error, name = state.get("error"), string(part.get("tool") or part.get("name"))
        output = obj(error).get("message") or error or state.get("output") or state.get("content")
        if tools := tool_calls(call, name, state.get("input"), output, "error" if failed else "completed"):
            return Message("tool", "", time, f"opencode:{digest(time or id, name, call or tools[0].input)}", tools)
    return None


def _decoded(documents: Iterable[object], skipped: Skipped) -> list[Record]:
    records = [decode(document) for document in documents]
    if bad := records.count(None):
        skipped[BAD_RECORD] += bad
    return [record for record in records if record is not None]


class Databases(TableReader):
    name, label, prefix = "opencode", "OpenCode", "oc"

    def places(self) -> Iterable[Path]:
        return find(_home(), "opencode*.db")

    def recognises(self, sample: Sample) -> bool:
        tables = sample.tables
        return "session_message" in tables or (
            {"session", "part"} <= set(tables) and "data" in tables.get("message", ())
        )

    def tables(self, database: Database, skipped: Skipped) -> list[Table]:
        rows = _Rows(self, database, skipped)
        old = database.has("message", "id", "session_id", "data") and database.has("part", "id", "message_id", "data")
        return [Table("message", "id", rows.old)] * old + [Table("session_message", "id", rows.new)] * rows.has_new


class _Rows:
    def __init__(self, reader: Reader, database: Database, skipped: Skipped) -> None:
        self._reader, self._database, self._skipped = reader, database, skipped
        self._session, self._moved = lru_cache(100)(self._find_session), lru_cache(100)(self._find_move)
        self.has_new = database.has("session_message", "id", "session_id", "type", "time_created", "data")
        updated = "time_updated" if database.has("part", "time_updated") else "0"
        order = "sequence, id" if database.has("part", "sequence") else "id"
        self._parts = f"SELECT data, {updated} FROM part WHERE message_id = ? ORDER BY {order}"

    def _find_session(self, id: object) -> Session:
        tables = [table for table in ("session_v2", "session") if self._database.has(table, "id")]
        rows = (self._database.first(f"SELECT * FROM {table} WHERE id = ?", id) for table in tables)
        return _session(self._reader, str(id), next(filter(None, rows), {}))

    def _find_move(self, session: object) -> range:
        """The times for which the new table has the session's talk. The old tables may still hold it too."""
        talk = "session_message WHERE session_id = ? AND type IN ('user', 'assistant')"
        first, last = self._database.all(f"SELECT min(time_created), max(time_created) FROM {talk}", session)[0]
        return range(instant(first) or 0, (instant(last) or -1) + 1)

    def old(self, row: Record) -> Said | None:
        if self.has_new and (instant(row.get("time_created")) or -1) in self._moved(row["session_id"]):
            return None
        for info in _decoded([row["data"]], self._skipped):
            found = self._database.all(self._parts, row["id"])
            row["time_updated"] = max((instant(part[1]) or 0 for part in found), default=0)
            parts = _decoded((part[0] for part in found), self._skipped)
            size = sum(len(part[0]) for part in found if isinstance(part[0], str | bytes))
            return _said(self._session(row["session_id"]), row, info, parts, size, self._skipped)
        return None

    def new(self, row: Record) -> Said | None:
        for data in _decoded([row["data"]], self._skipped):
            user = row["type"] == "user"
            parts = [{"type": "text", "text": data.get("text")}] if user else objects(data.get("content"))
            info = data | {"role": row["type"]}
            return _said(self._session(row["session_id"]), row, info, parts, len(row["data"]), self._skipped)
        return None


class Files(Reader):
    """The source is a session's file, in `storage/session/<project>`. Its messages and their parts have a file each."""

    name, label, prefix = Databases.name, Databases.label, Databases.prefix

    def places(self) -> Iterable[Path]:
        return find(_home() / "storage/session", "*/*.json")

    def recognises(self, sample: Sample) -> bool:
        document = sample.document
        return string(document.get("id")).startswith("ses") and "created" in obj(document, "time")

    def companions(self, path: Path) -> list[Path | str]:
        return [path.parent.parent.parent.joinpath("message", path.stem)] if path.suffix == ".json" else []

    def batches(self, path: Path, cursor: Cursor) -> Iterator[Batch]:
        fields, storage = decode(path.read_bytes()) or {}, path.parent.parent.parent
        if not (id := string(fields.get("id"))).replace("_", "").replace("-", "").isalnum():
            raise Invalid(f"{path} holds no record that Kenning knows from OpenCode: it has no session id.")
        if not (storage / "message").is_dir():
            raise Invalid(f"{path} is an OpenCode session without its messages. Name the whole storage folder.")
        session, files = _session(self, id, fields), find(storage / "message" / id, "*.json")

        def reached(done: int, given: int) -> Cursor:
            return {"done": done, "given": given, "seal": digest(id, *(file.name for file in files[done - 1 : done]))}

        fits = cursor == reached(cursor.get("done", 0), cursor.get("given", 0))
        done, given = (cursor["done"], cursor["given"]) if fits else (0, 0)
        skipped, pile = Skipped(), Pile()
        handover = Handover(reached(done, given), bool(cursor) and not fits, skipped)
        for file in files[done:]:
            said = _filed(session, file, storage, skipped)
            # Only the last message can still be growing, or the reply that a queued prompt follows.
            last = file == files[-1] or (file == files[-2] and said and said.ready != len(said.messages))
            ready = said.ready if said and last else None
            if said:
                pile.add(said, given, ready)
            if ready is not None:
                given = max(given, ready)
                break
            done, given = done + 1, 0
            if pile.full:
                yield from handover.batches(pile.take(), reached(done, given), done / len(files))
        yield from handover.batches(pile.take(), reached(done, given), 1)


def _filed(session: Session, file: Path, storage: Path, skipped: Skipped) -> Said | None:
    for info in _decoded([file.read_bytes()], skipped):
        found = [part.read_bytes() for part in find(storage / "part" / file.stem, "*.json")]
        return _said(session, {"id": file.stem}, info, _decoded(found, skipped), sum(map(len, found)), skipped)
    return None


READER = FilesAndDatabase(Files(), Databases())
