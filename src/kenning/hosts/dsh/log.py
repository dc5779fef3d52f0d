"""DSH's session records, the same whether the bundle sends them or they are read from its log."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from kenning.hosts import homes
from kenning.hosts.reading.logs import LogReader
from kenning.hosts.reading.places import find
from kenning.hosts.reading.transcript import Transcript
from kenning.hosts.reading.values import Record, obj, objects, string, texts
from kenning.records import GOAL, START, STEP, Conversation, Ending

_BAD_EXIT = re.compile(r"^\[(?:exit code:|Command finished with exit code) [1-9]\d*\]\s*\Z", re.MULTILINE)
_GENERATION = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_SILENT = re.compile(
    r"(?:agent|agent-preset|approval|command|compaction|goal|hook|job|llm|model|permission|plan|request|sandbox"
    r"|session|step|subagent|system|todo|turn)/|assistant/(?:chunk|attempt)|[\w-]+-chunks$"
)
_NO_ID = "#"
_ENDINGS = {
    "completed": Ending.COMPLETED,
    "aborted": Ending.STOPPED,
    "forked": Ending.STOPPED,
    "max-tokens": Ending.CUT_OFF,
    "error": Ending.FAILED,
    "interrupted": Ending.CRASHED,
    "blocked": Ending.BLOCKED,
}
_READ = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")


class Dsh(LogReader):
    name, label, prefix = "dsh", "DSH", "dsh"

    def places(self) -> Iterable[Path]:
        return find(homes.dsh() / "sessions", "*/*/session*.jsonl*")

    def current(self, paths: list[Path]) -> list[Path]:
        """DSH leaves the old log beside the one that it migrated it to."""
        newest: dict[str, tuple[int, Path]] = {}
        for path in paths:
            named = _GENERATION.fullmatch(name := path.name)
            session, version = (str(path).removesuffix(name), int(named[1] or 0)) if named else (str(path), 0)
            if session not in newest or version >= newest[session][0]:
                newest[session] = version, path
        return [path for _, path in newest.values()]

    def wrote(self, record: Record) -> bool:
        kind = string(record.get("type"))
        return "createdAt" in record if kind == "session" else "/" in kind and "seq" in record and "data" in record

    def start(self, path: Path, log: Transcript) -> None:
        log.session.id = log.session.id or (path.parent.name if _GENERATION.fullmatch(path.name) else path.stem)

    def is_unique(self, id: str) -> bool:
        """DSH's message ids are UUIDs, and a fork keeps those of the messages that it copies."""
        return not id.startswith(_NO_ID)

    def parse(self, header: Record, events: Iterable[Record]) -> Conversation:
        return super().parse(header | {"type": "session"}, events)

    def take(self, record: Record, log: Transcript) -> None:
        if record.get("surfaceOp", "append") != "append":
            return  # Compaction rewrote something that was said earlier.
        kind, time, data = string(record.get("type")), record.get("time"), obj(record, "data")
        body = obj(data.get("message", data))
        id = string(body.get("id")) or f"{_NO_ID}{record.get('seq')}"
        if kind == "user/message":
            if obj(body, "source").get("kind") == "user":
                log.say("user", body.get("content"), time, id)
            elif obj(body, "source").get("part") == "handoff":
                log.handed(body.get("content"), time, id)
        elif kind == "assistant/message":
            log.say("assistant", body.get("content"), time, id)
            route = {name: string(obj(body, "source").get(name)) for name in ("provider", "model")}
            log.model = json.dumps(route) if all(route.values()) else log.model
            usage = obj(data, "usage")
            log.mark(STEP, f"{id} {time}", time, map(usage.get, _READ), usage.get("outputTokens"))
        elif kind in ("turn/start", "turn/end"):
            ending = _ENDINGS.get(string(obj(data, "reason").get("kind")), Ending.UNKNOWN)
            # Conversations that run side by side can reach the same position in the same millisecond.
            log.mark(START if kind == "turn/start" else ending, f"{log.session.id} {id}", time)
        elif kind == "goal/change":
            goal = {"description": obj(data, "goal").get("objective"), "phase": obj(data, "goal").get("phase")}
            log.used(None, GOAL, {name: string(value) for name, value in goal.items()}, "", "completed", time, id)
        elif kind == "tool/call":
            log.call(data.get("callId"), data.get("name"), data.get("arguments", ""))
        elif kind == "tool/result":
            # The oldest logs have the result in a block of the message.
            result = body if "toolCallId" in body else next(iter(objects(body.get("content"))), {})
            output = "\n".join(texts(result.get("content")))
            # A shell command that fails is a tool call that worked, with the status on its last line.
            failed = result.get("isError") or _BAD_EXIT.search(output[-200:])
            log.result(result.get("toolCallId"), output, failed, time, id)
        elif kind == "session":
            subagent = record.get("origin") == "subagent"
            log.begin(record.get("id"), record.get("cwd"), record.get("parentSession"), subagent=subagent)
        elif kind == "session/title":
            log.title(data.get("title"), by_user=obj(data, "source").get("kind") == "user")
        elif not _SILENT.match(kind):
            log.unknown(kind)


READER = Dsh()
