"""WorkBuddy's sessions."""

from collections.abc import Iterable
from pathlib import Path

from kenning.hosts.reading.logs import LogReader
from kenning.hosts.reading.places import find
from kenning.hosts.reading.transcript import Transcript
from kenning.hosts.reading.values import Record, obj
from kenning.text.speech import query, typed

_TALK = ("message", "function_call", "function_call_result")
_SILENT = ("reasoning", "file-history-snapshot", "summary", "topic")
_NOT_SAID = ("isMeta", "isCompactInternal", "isSummary", "skipRun")


class WorkBuddy(LogReader):
    name, label, prefix = "workbuddy", "WorkBuddy", "wb"
    wrappers = ("system-reminder", "cb_summary", "conversation_history_summary", "task-notification", "user_info")
    notices = tuple(f"<{tag}" for tag in wrappers)  # Compaction can leave one of them unclosed.

    def places(self) -> Iterable[Path]:
        return find(Path.home() / ".workbuddy/projects", "*/*.jsonl", "*/*/subagents/*.jsonl")

    def wrote(self, record: Record) -> bool:
        flat = "role" in record or "callId" in record
        return record.get("type") in _TALK and flat and isinstance(record.get("timestamp"), int | float)

    def start(self, path: Path, log: Transcript) -> None:
        super().start(path, log)
        if path.parent.name == "subagents":
            log.begin(log.session.id, parent=path.parent.parent.name, subagent=True)

    def is_unique(self, id: str) -> bool:
        """Nothing says that the records of one reply do not share its id."""
        return False

    def typed(self, text: str) -> str:
        # A summary can quote earlier queries, so it goes first.
        return super().typed(query(typed(text, self.wrappers)))

    def take(self, record: Record, log: Transcript) -> None:
        kind, time, id = record.get("type"), record.get("timestamp"), record.get("id")
        if kind in _TALK:
            log.begin(None if log.session.begun else record.get("sessionId"), record.get("cwd"))
        if kind == "message":
            if not any(map(obj(record, "providerData").get, _NOT_SAID)):
                log.say(record.get("role"), record.get("content"), time, id)
        elif kind == "function_call":
            log.call(record.get("callId"), record.get("name"), record.get("arguments"))
        elif kind == "function_call_result":
            failed = record.get("status", "completed") not in ("completed", "success")
            log.result(record.get("callId"), record.get("output"), failed, time, id)
        elif kind == "ai-title":
            log.title(record.get("aiTitle"))
        elif kind == "custom-title":
            log.title(record.get("customTitle"), by_user=True)
        elif kind not in _SILENT:
            log.unknown(kind)


READER = WorkBuddy()
