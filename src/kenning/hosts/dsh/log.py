"""DSH's session records, the same whether the bundle sends them or they are read from its log."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import zstandard

from kenning.errors import Invalid
from kenning.records import LAST_TIME, Conversation, Message, ToolCall
from kenning.text.jsonish import parse_json

Record = dict[str, Any]
_CHUNK = 1 << 14
_OWN_TOOLS = "memory_"  # What these print is already stored, and what they are told to forget must not come back.
_BAD_EXIT = re.compile(r"^\[(?:exit code:|Command finished with exit code) [1-9]\d*\]\s*\Z", re.MULTILINE)


def session_name(id: str) -> str:
    """The same name that OpenViking's plugin gives the session."""
    return f"dsh-{quote(id, safe='')}"[:255]


def message_key(id: str) -> str:
    """DSH's message ids are UUIDs, and a fork keeps those of the messages that it copies."""
    return f"dsh:{id}"


def read(path: Path) -> Iterator[Record]:
    """The header, then the events. Lines that are torn or are no records are left out."""
    with path.open("rb") as file:
        for line in _unpacked_lines(file) if path.suffix.lower() == ".zstd" else file:
            try:
                record = parse_json(line)
            except Invalid:
                continue
            if isinstance(record, dict):
                yield record


def _unpacked_lines(file: BinaryIO) -> Iterator[bytes]:
    """DSH appends a frame for each batch of whole lines. One frame at a time, damage loses nothing that precedes it."""
    frame, unfinished = zstandard.ZstdDecompressor().decompressobj(), bytearray()
    with suppress(zstandard.ZstdError):
        while data := file.read(_CHUNK):
            while data:
                complete, newline, rest = frame.decompress(data).rpartition(b"\n")
                if newline:
                    yield from bytes(unfinished + complete).split(b"\n")
                    unfinished.clear()
                unfinished += rest
                data = frame.unused_data
                if frame.eof:
                    frame = zstandard.ZstdDecompressor().decompressobj()
    yield bytes(unfinished)


def parse(header: Record, events: Iterable[Record]) -> Conversation:
    """A tool call counts once its result is among the events too."""
    if not isinstance(id := header.get("id"), str) or not id:
        raise Invalid("The session's header has no id.")
    messages: list[Message] = []
    calls: dict[str, Record] = {}
    for event in events:
        if event.get("surfaceOp", "append") != "append":
            continue  # Compaction rewrote something that was said earlier.
        data = _object(event.get("data"))
        kind, body = event.get("type"), _object(data.get("message", data))
        time = event["time"] if isinstance(event.get("time"), int) and 0 <= event["time"] <= LAST_TIME else None
        key = message_key(str(body.get("id") or f"{id}:{event.get('seq')}"))
        if kind == "user/message":
            # A subagent's brief is marked as the user's, but its parent wrote it.
            if _object(body.get("source")).get("kind") == "user" and header.get("origin") != "subagent":
                messages.append(Message("user", _text(body), time, key))
        elif kind == "assistant/message":
            messages.append(Message("assistant", _text(body), time, key))
        elif kind == "tool/call":
            calls[str(data.get("callId"))] = data
        elif kind == "tool/result" and (call := calls.pop(str(body.get("toolCallId")), None)):
            messages.append(Message("tool", "", time, key, _tool_calls(call, body)))
    parent = header.get("parentSession")
    said = [message for message in messages if message.text.strip() or message.tools]
    return Conversation(session_name(id), session_name(parent) if isinstance(parent, str) else None, said)


def _tool_calls(call: Record, result: Record) -> list[ToolCall]:
    name, written, output = str(call.get("name")), str(call.get("arguments", "")), _text(result)
    if name.startswith(_OWN_TOOLS):
        return []
    try:
        arguments = parse_json(written.encode())
    except Invalid:
        arguments = written
    # A shell command that fails is a tool call that worked, with the status on its last line.
    failed = result.get("isError") or _BAD_EXIT.search(output[-200:])
    return [ToolCall(str(call.get("callId")), name, arguments, output, "error" if failed else "completed")]


def _text(message: Record) -> str:
    content = message.get("content")
    blocks = map(_object, content) if isinstance(content, list) else ()
    return "\n".join(b["text"] for b in blocks if b.get("type") == "text" and isinstance(b.get("text"), str))


def _object(value: object) -> Record:
    return value if isinstance(value, dict) else {}
