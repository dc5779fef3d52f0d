"""Write a conversation as each host would, in that host's default place under the current environment.

log = FORMATS["codex"]("some-id", "/src/shop")
log.add(user("Use pnpm"), tool("bash", {"command": "ls"}, "a.txt"), assistant("Done."))
"""

import itertools
import json
import os
import sqlite3
import sys
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import zstandard

FEBRUARY = 1_770_714_000_000  # 2026-02-10, 09:00 UTC
VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GROK_HOME", "PI_CODING_AGENT_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME")
"""These move a host's files, as do DSH_HOME and APPDATA. Clear them, or logs are written among the user's own."""
NOT_SPEECH = ("rules", "summary", "reasoning")
_numbers = itertools.count()


@dataclass(frozen=True)
class Step:
    """`kind` is user, assistant, tool, one of NOT_SPEECH, unknown (a type from the future) or bad (not JSON)."""

    kind: str
    text: str = ""
    time: int = 0
    name: str = ""
    arguments: dict = field(default_factory=dict)
    failed: bool = False
    number: int = field(default_factory=lambda: next(_numbers))

    @property
    def ms(self):
        return self.time or FEBRUARY + 1000 * self.number

    @property
    def iso(self):
        return datetime.fromtimestamp(self.ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    @property
    def id(self):
        return uuid7(self.ms, self.number)

    @property
    def call(self):
        return f"call_{self.number}"


def uuid7(ms, number=0):
    return str(uuid.UUID(f"{ms:012x}70008000{number:012x}"))


def user(text, time=0):
    return Step("user", text, time)


def assistant(text, time=0):
    return Step("assistant", text, time)


def tool(name, arguments, output, failed=False, time=0):
    return Step("tool", output, time, name, arguments, failed)


def blocks(text, kind="text"):
    return [{"type": kind, "text": text}]


def _folder(variable, default):
    return Path(os.environ.get(variable) or Path.home() / default)


def _slug(path):
    return "".join(letter if letter.isalnum() else "-" for letter in path)


def _write(path, data, mode="wb"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(data)


class Log:
    """One session. With a `parent` it is a fork, to which the parent's steps are added again, or else a `subagent`."""

    timed = has_cwd = has_results = True

    def __init__(self, id, cwd="/src/shop", parent=None, subagent=False):
        self.id, self.cwd, self.parent, self.subagent = id, cwd, parent, subagent
        self.name = f"{self.prefix}-{id}"
        self.path = self.place()

    def dump(self, record):
        return json.dumps(record, ensure_ascii=False).encode()

    def encode(self, step, record):
        return b'{"cut": "off' if step and step.kind == "bad" else self.dump(record)


class Lines(Log):
    def header(self):
        return []

    def lines(self, *steps):
        """The header comes with the first of them."""
        records = [] if self.path.exists() else [(None, record) for record in self.header()]
        records += [(step, record) for step in steps for record in self.records(step)]
        return [self.encode(step, record) + b"\n" for step, record in records]

    def pack(self, data):
        return data

    def append(self, data):
        _write(self.path, self.pack(data), "ab")

    def add(self, *steps):
        self.append(b"".join(self.lines(*steps)))
        return self

    def clear(self):
        self.path.unlink()


class Dsh(Lines):
    host = prefix = "dsh"
    file = "session.v4.jsonl"

    def place(self):
        return _folder("DSH_HOME", ".dsh") / "sessions" / f"-{_slug(self.cwd)}--" / self.id / self.file

    def header(self):
        more = ({"parentSession": self.parent} if self.parent else {}) | (
            {"origin": "subagent"} if self.subagent else {}
        )
        return [{"type": "session", "version": 4, "id": self.id, "createdAt": FEBRUARY, "cwd": self.cwd, **more}]

    def records(self, step):
        def event(kind, data, operation="append"):
            return {"type": kind, "seq": step.number, "time": step.ms, "data": data, "surfaceOp": operation}

        body = {"id": step.id, "content": blocks(step.text, "reasoning" if step.kind == "reasoning" else "text")}
        if step.kind == "tool":
            call = {"callId": step.call, "name": step.name, "arguments": json.dumps(step.arguments)}
            result = body | {"toolCallId": step.call, "isError": step.failed}
            return [event("tool/call", call), event("tool/result", {"message": result})]
        if step.kind in ("assistant", "reasoning"):
            return [event("assistant/message", {"message": body})]
        source = {"source": {"kind": "agent-instructions" if step.kind == "rules" else "user"}}
        kind = "hologram" if step.kind == "unknown" else "user/message"
        return [event(kind, body | source, {"op": "replace"} if step.kind == "summary" else "append")]


class PackedDsh(Dsh):
    file = "session.v4.jsonl.zstd"

    def pack(self, data):
        return zstandard.compress(data)


class ClaudeCode(Lines):
    host, prefix = "claude-code", "cc"

    def place(self):
        project = _folder("CLAUDE_CONFIG_DIR", ".claude") / "projects" / _slug(self.cwd)
        if self.subagent:
            self.name = f"cc-agent-{self.id}"
            return project / self.parent / "subagents" / f"agent-{self.id}.jsonl"
        return project / f"{self.id}.jsonl"

    def records(self, step):
        def record(kind, content, id=step.id, **more):
            if self.subagent:
                more |= {"isSidechain": True, "agentId": self.id, "sessionId": self.parent}
            elif self.parent:
                more |= {"forkedFrom": {"sessionId": self.parent, "messageUuid": id}, "uuid": f"{id}-{self.id}"}
            about = {"type": kind, "uuid": id, "sessionId": self.id, "cwd": self.cwd, "timestamp": step.iso}
            return about | {"message": {"role": kind, "content": content}} | more

        match step.kind:
            case "tool":
                use = {"type": "tool_use", "id": step.call, "name": step.name, "input": step.arguments}
                result = {
                    "type": "tool_result",
                    "tool_use_id": step.call,
                    "content": step.text,
                    "is_error": step.failed,
                }
                return [record("assistant", [use]), record("user", [result], uuid7(step.ms + 1, step.number))]
            case "assistant":
                return [record("assistant", blocks(step.text))]
            case "reasoning":
                return [record("assistant", [{"type": "thinking", "thinking": step.text}])]
            case "rules":
                hook = {"type": "hook_additional_context", "content": [step.text]}
                return [record("user", step.text, isMeta=True), record("attachment", None, attachment=hook)]
            case "summary":
                return [record("user", step.text, isCompactSummary=True)]
        return [record("hologram" if step.kind == "unknown" else "user", step.text)]


class Codex(Lines):
    host, prefix, ending = "codex", "cx", "jsonl"
    turn_ids = True

    def place(self):
        return (
            _folder("CODEX_HOME", ".codex") / f"sessions/2026/02/10/rollout-2026-02-10T09-00-00-{self.id}.{self.ending}"
        )

    def header(self):
        meta = {"id": self.id, "cwd": self.cwd, "git": {"repository_url": "https://ann:pw@git.example/team/shop.git"}}
        if self.subagent:
            metas = [meta | {"source": {"subagent": {"thread_spawn": {"parent_thread_id": self.parent}}}}]
        else:
            metas = [meta | {"forked_from_id": self.parent}, meta | {"id": self.parent}] if self.parent else [meta]
        return [{"timestamp": "2026-02-10T09:00:00Z", "type": "session_meta", "payload": meta} for meta in metas]

    def records(self, step):
        def line(kind, **payload):
            forked = self.parent and not self.subagent
            return {"timestamp": "2026-11-01T00:00:00Z" if forked else step.iso, "type": kind, "payload": payload}

        def message(role, text):
            kind = "output_text" if role == "assistant" else "input_text"
            return line("response_item", type="message", role=role, content=blocks(text, kind))

        match step.kind:
            case "tool":
                output = f"Exit code: 2\nOutput:\n{step.text}" if step.failed else step.text
                call = {"name": step.name, "arguments": json.dumps(step.arguments), "call_id": step.call}
                return [
                    line("response_item", type="function_call", **call),
                    line("response_item", type="function_call_output", call_id=step.call, output=output),
                ]
            case "user":
                turn = [line("turn_context", turn_id=step.id)] if self.turn_ids else []
                return [*turn, message("user", step.text), line("event_msg", type="user_message", message=step.text)]
            case "assistant":
                return [message("assistant", step.text)]
            case "reasoning":
                return [line("response_item", type="reasoning", summary=blocks(step.text, "summary_text"))]
            case "rules":
                rules = f"# AGENTS.md instructions for {self.cwd}\n\n<INSTRUCTIONS>\n{step.text}\n</INSTRUCTIONS>"
                return [message("user", rules), message("developer", step.text)]
            case "summary":
                return [
                    line("compacted", message=step.text, replacement_history=[message("user", step.text)["payload"]])
                ]
        return [line("response_item", type="hologram")]


class PackedOldCodex(Codex):
    ending, turn_ids = "jsonl.zst", False

    def pack(self, data):
        return zstandard.compress(data)


class Pi(Lines):
    host = prefix = "pi"

    def place(self):
        return _folder("PI_CODING_AGENT_DIR", ".pi/agent") / f"sessions/-{_slug(self.cwd)}--/2026-02-10_{self.id}.jsonl"

    def header(self):
        parent = {"parentSession": f"C:\\pi\\2026-02-09_{self.parent}.jsonl"} if self.parent else {}
        about = {"id": self.id, "timestamp": "2026-02-10T09:00:00Z", "cwd": self.cwd}
        return [{"type": "session", "version": 3, **about, **parent}]

    def records(self, step):
        def entry(kind, **more):
            return {"type": kind, "id": f"{step.number:08x}", "parentId": None, "timestamp": step.iso, **more}

        def message(role, content, **more):
            return entry("message", message={"role": role, "content": content, **more})

        match step.kind:
            case "tool":
                call = {"type": "toolCall", "id": step.call, "name": step.name, "arguments": step.arguments}
                result = message("toolResult", blocks(step.text), toolCallId=step.call, isError=step.failed)
                return [message("assistant", [call]), result]
            case "user" | "assistant":
                return [message(step.kind, blocks(step.text))]
            case "reasoning":
                return [message("assistant", [{"type": "thinking", "thinking": step.text}])]
            case "rules":
                return [entry("custom_message", content=step.text)]
        return [entry("compaction" if step.kind == "summary" else "hologram", summary=step.text)]


class WorkBuddy(Lines):
    host, prefix = "workbuddy", "wb"

    def place(self):
        project = Path.home() / ".workbuddy/projects" / _slug(self.cwd)
        return (project / self.parent / "subagents" if self.subagent else project) / f"{self.id}.jsonl"

    def records(self, step):
        def record(kind, **more):
            return {"id": step.id, "type": kind, "timestamp": step.ms, "sessionId": self.id, "cwd": self.cwd, **more}

        match step.kind:
            case "tool":
                outcome = {"status": "failed" if step.failed else "completed", "output": blocks(step.text)[0]}
                return [
                    record("function_call", callId=step.call, name=step.name, arguments=json.dumps(step.arguments)),
                    record("function_call_result", callId=step.call, **outcome),
                ]
            case "assistant":
                return [record("message", role="assistant", content=blocks(step.text, "output_text"))]
            case "user" | "rules" | "summary":
                tag = {"user": "user_query", "rules": "system-reminder", "summary": "cb_summary"}[step.kind]
                text = f'<system-reminder data-role="context">Be brief.</system-reminder>\n<{tag}>{step.text}</{tag}>'
                return [record("message", role="user", content=blocks(text, "input_text"))]
        return [record("reasoning" if step.kind == "reasoning" else "hologram", content=blocks(step.text))]


class CursorTranscript(Lines):
    host, prefix = "cursor", "cu"
    timed = has_cwd = has_results = False

    def place(self):
        folder = Path.home() / ".cursor/projects" / _slug(self.cwd).strip("-") / "agent-transcripts"
        return (folder / self.parent / "subagents" if self.subagent else folder / self.id) / f"{self.id}.jsonl"

    def records(self, step):
        role, content = {
            "user": ("user", blocks(f"<user_query>\n{step.text}\n</user_query>")),
            "rules": ("user", blocks(f"<rules>\n{step.text}\n</rules>")),
            "summary": ("user", blocks(f"[Previous conversation summary]: {step.text}")),
            "assistant": ("assistant", blocks(step.text)),
            "reasoning": ("assistant", [{"type": "thinking", "thinking": step.text}]),
            "tool": ("assistant", [{"type": "tool_use", "name": step.name, "input": step.arguments}]),
        }.get(step.kind, (None, None))
        return [{"role": role, "message": {"content": content}} if role else {"type": "hologram"}]


class Grok(Lines):
    host, prefix = "grok", "gk"

    def place(self):
        return _folder("GROK_HOME", ".grok") / "sessions" / quote(self.cwd, safe="") / self.id / "updates.jsonl"

    def header(self):
        summary = {"info": {"id": self.id, "cwd": self.cwd}, "parent_session_id": self.parent}
        kind = {"session_kind": "subagent"} if self.subagent else {}
        _write(self.path.with_name("summary.json"), self.dump(summary | kind))
        return []

    def records(self, step):
        def update(kind, **more):
            params = {"sessionId": self.id, "update": {"sessionUpdate": kind, **more}}
            return {"timestamp": step.ms // 1000, "params": params | {"_meta": {"agentTimestampMs": step.ms}}}

        def chunk(kind, text, **meta):
            return update(f"{kind}_chunk", content=blocks(text)[0], _meta=meta)

        match step.kind:
            case "tool":
                outcome = {"status": "failed" if step.failed else "completed"}
                content = [{"type": "content", "content": blocks(step.text)[0]}]
                return [
                    update("tool_call", toolCallId=step.call, title=step.name, rawInput=step.arguments),
                    update("tool_call_update", toolCallId=step.call, title="Working", status=None),
                    update("tool_call_update", toolCallId=step.call, content=content, **outcome),
                ]
            case "user":
                return [chunk("user_message", step.text, promptIndex=step.number), update("hook_execution")]
            case "assistant":
                return [
                    *(chunk("agent_message", half) for half in (step.text[:3], step.text[3:])),
                    update("turn_completed"),
                ]
            case "reasoning":
                return [chunk("agent_thought", step.text)]
            case "rules":
                return [chunk("user_message", step.text, hideFromScrollback=True)]
        return [update("compaction_checkpoint" if step.kind == "summary" else "hologram", summary=step.text)]


def _opencode_message(step):
    """A message and its parts, in the first two generations."""
    role = "user" if step.kind in ("user", "rules") else "assistant"
    info = {"role": role, "time": {"created": step.ms} | ({} if role == "user" else {"completed": step.ms + 1})}
    part = {"type": {"reasoning": "reasoning", "unknown": "hologram"}.get(step.kind, "text"), "text": step.text}
    if step.kind == "tool":
        outcome = (
            {"status": "error", "error": step.text} if step.failed else {"status": "completed", "output": step.text}
        )
        part = {"type": "tool", "tool": step.name, "callID": step.call, "state": {"input": step.arguments, **outcome}}
    summary = {"summary": step.kind == "summary" if role == "assistant" else {"diffs": []}}
    return info | summary, [part | {"synthetic": step.kind == "rules"}]


class OpenCodeFiles(Log):
    host, prefix = "opencode", "oc"

    def place(self):
        self.storage = _folder("XDG_DATA_HOME", ".local/share") / "opencode/storage"
        return self.storage / "session/project" / f"{self.id}.json"

    def add(self, *steps):
        about = {"id": self.id, "projectID": "project", "directory": self.cwd, "time": {"created": FEBRUARY}}
        _write(self.path, self.dump(about | ({"parentID": self.parent} if self.subagent else {})))
        (self.storage / "message" / self.id).mkdir(parents=True, exist_ok=True)
        for step in steps:
            id, (info, parts) = f"msg_{step.number:012}{self.id}", _opencode_message(step)
            _write(self.storage / "message" / self.id / f"{id}.json", self.encode(step, info))
            for at, part in enumerate(parts):
                _write(self.storage / "part" / id / f"prt_{at}.json", self.dump(part))
        return self

    def clear(self):
        for file in (self.storage / "message" / self.id).iterdir():
            file.unlink()


class Rows(Log):
    def connect(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path)
        connection.executescript(f"PRAGMA synchronous = OFF; {self.schema}")
        return connection

    def add(self, *steps):
        with closing(self.connect()) as connection, connection:
            for table, *values in self.rows(steps):
                values = [value.decode() if isinstance(value, bytes) else value for value in values]
                marks = ", ".join("?" * len(values))
                update = "ON CONFLICT DO UPDATE SET data = excluded.data" * table.endswith(("message", "part"))
                connection.execute(f"REPLACE INTO {table} VALUES ({marks}) {update}", values)
        return self

    def clear(self):
        with closing(self.connect()) as connection, connection:
            connection.execute(f"DELETE FROM {self.table}")


class OpenCode1(Rows):
    host, prefix, table = "opencode", "oc", "message"
    schema = """
        CREATE TABLE IF NOT EXISTS session (id TEXT PRIMARY KEY, parent_id, directory, title, time_updated);
        CREATE TABLE IF NOT EXISTS message (id TEXT PRIMARY KEY, session_id, time_created, data);
        CREATE TABLE IF NOT EXISTS part (id TEXT PRIMARY KEY, message_id, data);
        CREATE INDEX IF NOT EXISTS part_message ON part (message_id, id);
    """

    def place(self):
        return _folder("XDG_DATA_HOME", ".local/share") / "opencode/opencode.db"

    def session(self):
        return self.id, self.parent if self.subagent else None, self.cwd, "A title", FEBRUARY

    def rows(self, steps):
        yield "session", *self.session()
        for step in steps:
            id, (info, parts) = f"msg_{step.number:012}{self.id}", _opencode_message(step)
            yield "message", id, self.id, step.ms, self.encode(step, info)
            yield from (("part", f"prt_{id}{at}", id, self.dump(part)) for at, part in enumerate(parts))


class ZCode(OpenCode1):
    host, prefix = "zcode", "zc"
    schema = OpenCode1.schema.replace("directory, title, time_updated", "path, title, time_updated, task_type")

    def place(self):
        return Path.home() / ".zcode/cli/db/db.sqlite"

    def session(self):
        return self.id, self.parent, self.cwd, "A title", FEBRUARY, "subagent_child" if self.subagent else "interactive"


class OpenCode2(OpenCode1):
    table = "session_message"
    schema = """
        CREATE TABLE IF NOT EXISTS session_v2 (id TEXT PRIMARY KEY, parent_id, directory, title, time_updated);
        CREATE TABLE IF NOT EXISTS session_message (id TEXT PRIMARY KEY, session_id, type, seq, time_created, data);
    """

    def rows(self, steps):
        yield "session_v2", *self.session()
        for step in steps:
            info, (part,) = _opencode_message(step)
            if step.kind == "tool":
                outcome = {"error": {"message": step.text}} if step.failed else {"content": blocks(step.text)}
                state = {"status": part["state"]["status"], "input": step.arguments, **outcome}
                part = {"type": "tool", "id": step.call, "name": step.name, "state": state}
            kind = {"rules": "synthetic", "summary": "compaction", "unknown": "hologram"}.get(step.kind, info["role"])
            data = {"time": info["time"]} | ({"content": [part]} if kind == "assistant" else {"text": step.text})
            id = f"msg_{step.number:012}{self.id}"
            yield "session_message", id, self.id, kind, step.number, step.ms, self.encode(step, data)


class CursorEditor(Rows):
    host, prefix, table = "cursor", "cu", "cursorDiskKV"
    schema = "CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);"

    def place(self):
        self.headers, self.status = [], "completed"
        mac, windows = Path.home() / "Library/Application Support", _folder("APPDATA", "AppData/Roaming")
        data = {"darwin": mac, "win32": windows}.get(sys.platform, _folder("XDG_CONFIG_HOME", ".config"))
        return data / "Cursor/User/globalStorage/state.vscdb"

    def rows(self, steps):
        for step in steps:
            call = {"name": step.name, "toolCallId": step.call, "rawArgs": json.dumps(step.arguments)}
            outcome = {"status": "error" if step.failed else "completed", "result": step.text}
            bubble = {
                "user": {"type": 1, "text": step.text},
                "assistant": {"type": 2, "text": step.text},
                "tool": {"type": 2, "text": "", "toolFormerData": call | outcome},
                "rules": {"type": 1, "text": "", "cursorRules": [{"text": step.text}]},
                "summary": {"type": 2, "text": "", "conversationSummary": {"summary": step.text}},
                "reasoning": {"type": 2, "text": "", "thinking": {"text": step.text}},
            }.get(step.kind, {"type": "hologram"})
            if (header := {"bubbleId": f"{step.id}{self.id}"}) not in self.headers[-1:]:
                self.headers.append(header)
            key = f"bubbleId:{self.id}:{header['bubbleId']}"
            yield self.table, key, self.encode(step, bubble | {"createdAt": step.iso})
        chat = {"name": "A title", "status": self.status, "fullConversationHeadersOnly": self.headers}
        chat["workspaceIdentifier"] = {"uri": {"fsPath": self.cwd}}
        chat["subagentInfo"] = {"parentComposerId": self.parent} if self.subagent else None
        yield self.table, f"composerData:{self.id}", self.dump(chat)


FORMATS = {
    "dsh": Dsh,
    "dsh-zstd": PackedDsh,
    "claude-code": ClaudeCode,
    "codex": Codex,
    "codex-zst": PackedOldCodex,
    "pi": Pi,
    "workbuddy": WorkBuddy,
    "cursor": CursorTranscript,
    "grok": Grok,
    "opencode-files": OpenCodeFiles,
    "opencode-1": OpenCode1,
    "opencode-2": OpenCode2,
    "zcode": ZCode,
    "cursor-editor": CursorEditor,
}
