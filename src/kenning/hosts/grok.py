"""Grok Build's sessions: a stream of updates, with a summary beside it."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from kenning.hosts.reading.logs import LogReader
from kenning.hosts.reading.places import find, folder
from kenning.hosts.reading.transcript import Transcript
from kenning.hosts.reading.values import Record, decode, obj, objects, string
from kenning.text.speech import query

_ROLES = {"user_message_chunk": "user", "agent_message_chunk": "assistant"}
_NOT_SAID = ("hideFromScrollback", "syntheticPrompt", "hostTurn")
_SILENT = (
    *("agent_thought_chunk", "hook_execution", "compaction_checkpoint", "turn_completed", "plan", "rewind_marker"),
    *("task_backgrounded", "task_completed", "session_recap", "available_commands_update", "current_mode_update"),
)


class Grok(LogReader):
    name, label, prefix = "grok", "Grok", "gk"
    wrappers = ("system-reminder", "user_info")
    bystanders = ("chat_history.jsonl",)

    def places(self) -> Iterable[Path]:
        return find(folder("GROK_HOME", "~/.grok") / "sessions", "*/*/updates.jsonl")

    def wrote(self, record: Record) -> bool:
        return "sessionUpdate" in obj(record, "params", "update")

    def start(self, path: Path, log: Transcript) -> None:
        beside = path.with_name("summary.json")
        summary = (decode(beside.read_bytes()) if beside.is_file() else None) or {}
        info, subagent = obj(summary, "info"), string(summary.get("session_kind")).startswith("subagent")
        encoded = path.parent.parent.name
        cwd = info.get("cwd") or (unquote(encoded) if "%2F" in encoded or "%5C" in encoded else None)
        log.begin(info.get("id"), cwd, summary.get("parent_session_id"), subagent=subagent)
        log.title(summary.get("generated_title"))
        log.session.id = log.session.id or (path.parent.name if path.name == "updates.jsonl" else path.stem)

    def typed(self, text: str) -> str:
        return query(super().typed(text))

    def take(self, record: Record, log: Transcript) -> None:
        params = obj(record, "params")
        update, meta = obj(params, "update"), obj(params, "_meta")
        if not log.session.begun and "sessionId" in params:
            log.begin(params["sessionId"])
        kind, call, exact = string(update.get("sessionUpdate")), update.get("toolCallId"), meta.get("agentTimestampMs")
        time, id = exact or record.get("timestamp"), str(exact or "")[:20]
        flags = obj(update, "_meta") | obj(update, "content", "_meta")
        if kind in _ROLES and not any(map(flags.get, _NOT_SAID)):
            run = flags.get("promptIndex") if _ROLES[kind] == "user" else meta.get("promptId")
            log.go_on(_ROLES[kind], update.get("content"), time, id, run)
            return
        log.finish()
        if kind == "tool_call":
            log.call(call, obj(flags, "x.ai/tool").get("name") or update.get("title"), update.get("rawInput"))
        if kind in ("tool_call", "tool_call_update"):
            if (status := update.get("status")) in ("completed", "failed"):
                raw = update.get("rawOutput")
                output = [block.get("content", block) for block in objects(update.get("content"))] or raw
                log.result(call, output, status == "failed" or obj(raw).get("exit_code"), time, id)
        elif kind not in _SILENT and kind not in _ROLES:
            log.unknown(kind)


READER = Grok()
