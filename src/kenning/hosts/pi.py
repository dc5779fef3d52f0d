"""Pi's sessions. A log is a tree, and all of its branches are read: the current one can change at any time."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from kenning.hosts.reading.logs import LogReader
from kenning.hosts.reading.places import find, folder
from kenning.hosts.reading.transcript import Transcript
from kenning.hosts.reading.values import Record, obj, objects, string

_SILENT = ("model_change", "thinking_level_change", "compaction", "branch_summary", "custom", "custom_message", "label")
_SILENT_ROLES = ("system", "custom", "hookMessage", "branchSummary", "compactionSummary")


class Pi(LogReader):
    name, label, prefix = "pi", "Pi", "pi"
    wrappers = ("skill", "file")

    def places(self) -> Iterable[Path]:
        return find(folder("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions", "*/*.jsonl")

    def wrote(self, record: Record) -> bool:
        kind = record.get("type")
        entry = kind == "message" and "parentId" in record and "role" in obj(record, "message")
        return entry or (kind == "session" and "timestamp" in record and "createdAt" not in record)

    def take(self, record: Record, log: Transcript) -> None:
        kind = record.get("type")
        if kind == "message":
            _message(obj(record, "message"), record.get("timestamp"), record.get("id"), log)
        elif kind == "session":
            # The parent is a path, written on any system, that ends in <time>_<id>.jsonl.
            parent = PureWindowsPath(string(record.get("parentSession"))).stem.rpartition("_")[2]
            log.begin(record.get("id"), record.get("cwd"), parent)
        elif kind == "session_info":
            log.title(record.get("name"))
        elif kind not in _SILENT:
            log.unknown(kind)


def _message(message: Record, time: object, id: object, log: Transcript) -> None:
    role, content = message.get("role"), message.get("content")
    if role in ("user", "assistant"):
        log.say(role, content, time, id)
        for block in objects(content):
            if block.get("type") == "toolCall":
                log.call(block.get("id"), block.get("name"), block.get("arguments"))
    elif role == "toolResult":
        log.result(message.get("toolCallId"), content, message.get("isError"), time, id)
    elif role == "bashExecution":
        if not message.get("excludeFromContext"):  # The user kept it from the model, and recall would undo that.
            status = "error" if message.get("exitCode") or message.get("cancelled") else "completed"
            log.used(None, "bash", {"command": message.get("command")}, message.get("output"), status, time, id)
    elif role not in _SILENT_ROLES:
        log.unknown(role)


READER = Pi()
