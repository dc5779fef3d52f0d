"""Cursor's agent transcripts, and the chats in its editor's database."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from kenning.errors import Invalid, Unavailable
from kenning.hosts.reading import sqlite
from kenning.hosts.reading.calls import tool_calls
from kenning.hosts.reading.logs import LogReader
from kenning.hosts.reading.places import application_data, find, settled
from kenning.hosts.reading.reader import BAD_RECORD, Reader, Sample, Skipped
from kenning.hosts.reading.sqlite import Database
from kenning.hosts.reading.tables import LONGEST_CALL, FilesAndDatabase, Said, Table, TableReader
from kenning.hosts.reading.transcript import Transcript
from kenning.hosts.reading.values import Record, decode, digest, instant, obj, objects, string
from kenning.records import Conversation, Message
from kenning.text.speech import query, spoken

_USER, _ASSISTANT = 1, 2
_CHATS = "+key GLOB 'bubbleId:*' OR +key GLOB 'composerData:*'"
_STATUSES = {"completed": "completed", "error": "error", "cancelled": "error"}


class Transcripts(LogReader):
    name, label, prefix = "cursor", "Cursor", "cu"
    wrappers = (
        *("system_reminder", "user_info", "rules", "attached_files", "additional_data", "git_status", "timestamp"),
        *("open_and_recently_viewed_files", "agent_skills", "cursor_commands", "system_notification"),
    )
    notices = ("[Previous conversation summary]",)

    def places(self) -> Iterable[Path]:
        """Without those of the editor's own chats, which its database has with their times and results."""
        paths = find(Path.home() / ".cursor/projects", "*/agent-transcripts/**/*.jsonl", "*/agent-transcripts/*.txt")
        return _not_in(_editor_database(), paths)

    def wrote(self, record: Record) -> bool:
        return "type" not in record and "role" in record and "content" in obj(record, "message")

    def start(self, path: Path, log: Transcript) -> None:
        if not log.session.begun:
            project = next((up.parent for up in path.parents if up.name == "agent-transcripts"), None)
            parent = path.parent.parent.name if path.parent.name == "subagents" else None
            log.begin(path.stem, project and _folder_of(project.name), parent, subagent=bool(parent))

    def typed(self, text: str) -> str:
        return query(super().typed(text))

    def take(self, record: Record, log: Transcript) -> None:
        role, content = record.get("role"), obj(record, "message").get("content")
        if role in ("user", "assistant"):
            log.say(role, content)
            for block in objects(content):
                if block.get("type") == "tool_use":  # No result is ever written.
                    log.used(block.get("id"), block.get("name"), block.get("input"), "", "unknown", None, None)
        elif record.get("type") != "turn_ended":
            log.unknown(record.get("type") or role)


class _Chat(NamedTuple):
    about: Conversation
    subagent: bool
    order: dict[str, int]
    growing: set[str]


class Editor(TableReader):
    name, label, prefix = Transcripts.name, Transcripts.label, Transcripts.prefix

    def places(self) -> Iterable[Path]:
        return find(_editor_database().parent, "state.vscdb")

    def recognises(self, sample: Sample) -> bool:
        return "cursorDiskKV" in sample.tables

    def tables(self, database: Database, skipped: Skipped) -> list[Table]:
        table = Table("cursorDiskKV", "key", _Bubbles(self, database, skipped).said, _CHATS)
        return [table] if database.has(table.name, "key", "value") else []


class _Bubbles:
    def __init__(self, reader: Reader, database: Database, skipped: Skipped) -> None:
        self._reader, self._database, self._skipped = reader, database, skipped
        self._chat = lru_cache(20)(self._find_chat)

    def said(self, row: Record) -> Said | None:
        kind, chat_id, id, *_ = f"{row['key']}::".split(":")
        if (data := decode(row["value"])) is None:
            self._skipped.update([] if row["value"] is None else [BAD_RECORD])  # Deleting a chat leaves NULLs.
            return None
        # Older chats hold their bubbles themselves.
        bubbles = objects(data.get("conversation")) if kind == "composerData" else [data | {"bubbleId": id}]
        if not bubbles:
            return None
        chat, last = self._chat(chat_id), bubbles[-1]
        *earlier, latest = (self._messages(chat, bubble) for bubble in bubbles)
        final = [message for messages in earlier for message in messages]
        ready = len(final) if _is_growing(chat, last) else None
        return Said(chat.about, final + latest, len(row["value"]), ready, chat.order.get(id, len(chat.order)))

    def _messages(self, chat: _Chat, bubble: Record) -> list[Message]:
        kind, tool = bubble.get("type"), obj(bubble, "toolFormerData")
        if kind not in (_USER, _ASSISTANT):
            self._skipped.unknown(str(kind))
            return []
        role, time, messages = "user" if kind == _USER else "assistant", _time(bubble), []
        # An edited prompt keeps its id, and a duplicated chat its times.
        when, text, key = time or bubble.get("bubbleId"), spoken(string(bubble.get("text"))), self._reader.message_key
        if text and not (bubble.get("isThought") or bubble.get("isSimulatedMsg") or (kind == _USER and chat.subagent)):
            messages.append(Message(role, text, time, key(digest(when, role, text))))
        if name := string(tool.get("name")):
            call, status = string(tool.get("toolCallId")), _STATUSES.get(string(tool.get("status")), "unknown")
            arguments, output = tool.get("rawArgs") or tool.get("params"), tool.get("error") or tool.get("result")
            if tools := tool_calls(call, name, arguments, output, status):
                messages.append(Message("tool", "", time, key(digest(when, name, call or arguments)), tools))
        return messages

    def _find_chat(self, id: str) -> _Chat:
        row = self._database.first("SELECT value FROM cursorDiskKV WHERE key = ?", f"composerData:{id}")
        data, name = decode(row.get("value")) or {}, self._reader.session_name
        headers = objects(data.get("fullConversationHeadersOnly") or data.get("conversation"))
        ids, generating = [string(header.get("bubbleId")) for header in headers], data.get("generatingBubbleIds")
        growing = set(map(string, generating)) if isinstance(generating, list) else set()
        growing.update(ids[-1:] if data.get("status") == "generating" else [])
        parent = string(obj(data, "subagentInfo").get("parentComposerId"))
        about = Conversation(
            name(id),
            name(parent) if parent else None,
            [],
            cwd=string(obj(data, "workspaceIdentifier", "uri").get("fsPath")) or self._folders.get(id),
            title=string(data.get("name")) or None,
            time=instant(data.get("lastUpdatedAt") or data.get("createdAt")),
        )
        return _Chat(about, bool(parent), {id: at for at, id in enumerate(ids)}, growing)

    @cached_property
    def _folders(self) -> dict[str, str]:
        """Each workspace has a database of its own, which lists its chats."""
        folders: dict[str, str] = {}
        for storage, folder in _workspaces(self._database.path):
            with suppress(Invalid, OSError), sqlite.opened(storage / "state.vscdb") as database:
                row = database.first("SELECT value FROM ItemTable WHERE key = 'composer.composerData'")
                chats = objects(obj(decode(row.get("value"))).get("allComposers"))
                folders |= {string(chat.get("composerId")): folder for chat in chats}
        return folders


def _time(bubble: Record) -> int | None:
    return instant(bubble.get("createdAt") or obj(bubble, "timingInfo").get("clientRpcSendTime"))


def _is_growing(chat: _Chat, bubble: Record) -> bool:
    touched, id = max(_time(bubble) or 0, chat.about.time or 0), string(bubble.get("bubbleId"))
    if obj(bubble, "toolFormerData").get("status") in ("loading", "running", "pending"):
        return not settled(touched, LONGEST_CALL)
    # A bubble can be written before its chat lists it.
    return bubble.get("type") == _ASSISTANT and (id in chat.growing or id not in chat.order) and not settled(touched)


def _not_in(editor: Path, transcripts: list[Path]) -> list[Path]:
    if not transcripts:
        return []
    try:
        with sqlite.opened(editor) as database:
            sql = "SELECT 1 FROM cursorDiskKV WHERE key > ? AND key < ? LIMIT 1"
            return [one for one in transcripts if not database.all(sql, *(f"bubbleId:{one.stem}{end}" for end in ":;"))]
    except Unavailable:
        return []  # They wait for the database, whose own reading reports the lock.
    except (Invalid, OSError):
        return transcripts


def _editor_database() -> Path:
    return application_data() / "Cursor/User/globalStorage/state.vscdb"


def _workspaces(database: Path) -> Iterator[tuple[Path, str]]:
    """The storage and the folder of each workspace that is one local folder."""
    for file in find(database.parent.parent / "workspaceStorage", "*/workspace.json"):
        with suppress(OSError):
            uri = string(obj(decode(file.read_bytes())).get("folder"))
            if uri.startswith("file:///"):
                yield file.parent, re.sub(r"^/(?=[A-Za-z]:)", "", unquote(uri.removeprefix("file://")))


def _folder_of(slug: str) -> str | None:
    """A slug fits many paths. It counts when it fits one workspace alone, or else one folder that exists."""
    fitting = {folder for _, folder in _workspaces(_editor_database()) if _slug(folder) == slug}
    drive, _, rest = slug.partition("-")
    fitting = fitting or set(_folders_fitting(f"{drive}:\\", rest) if os.name == "nt" else _folders_fitting("/", slug))
    return fitting.pop() if len(fitting) == 1 else None


def _folders_fitting(root: str, slug: str) -> Iterator[str]:
    if not slug:
        yield root
    with suppress(OSError), os.scandir(root) as entries:
        for entry in entries:
            part = _slug(entry.name)  # Empty for a name with no ASCII letter or digit.
            if (not part or f"{slug}-".startswith(f"{part}-")) and entry.is_dir(follow_symlinks=bool(part)):
                yield from _folders_fitting(entry.path, slug.removeprefix(part).removeprefix("-"))


def _slug(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")


class _Both(FilesAndDatabase):
    def current(self, paths: list[Path]) -> list[Path]:
        """A chat's transcript and its rows share no keys, so only one of them may be read."""
        transcripts = [path for path in paths if path.suffix in (".jsonl", ".txt")]
        others = [path for path in paths if path.suffix not in (".jsonl", ".txt")]
        for path in others:
            transcripts = _not_in(path, transcripts) if path.is_file() and sqlite.is_database(path) else transcripts
        return others + transcripts


READER = _Both(Transcripts(), Editor())
