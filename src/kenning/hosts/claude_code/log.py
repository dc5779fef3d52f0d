"""Claude Code's transcripts."""

from collections.abc import Iterable
from pathlib import Path

from kenning.hosts import homes
from kenning.hosts.reading.logs import LogReader
from kenning.hosts.reading.places import find
from kenning.hosts.reading.transcript import Transcript
from kenning.hosts.reading.values import Record, obj, objects, string, texts
from kenning.records import STEP, Ending

_TALK = ("user", "assistant", "attachment")
_SILENT = (
    *("system", "progress", "summary", "queue-operation", "file-history-snapshot", "attribution-snapshot", "mode"),
    *("permission-mode", "last-prompt", "agent-name", "agent-color", "agent-setting", "tag", "pr-link", "frame-link"),
    *("relocated", "worktree-state", "bridge-session", "content-replacement", "tools-used", "cost-state"),
    *("api-request", "api-request-route", "api-request-blob", "api-request-shape", "atis-latch"),
)
_MARKS = ("sessionId", "uuid", "leafUuid", "messageId")
_NOT_SAID = ("isMeta", "isCompactSummary", "isApiErrorMessage", "isVisibleInTranscriptOnly")
_PROGRAMS = ("task-notification", "coordinator", "peer")
_ENDINGS = {"end_turn": Ending.COMPLETED, "max_tokens": Ending.CUT_OFF, "refusal": Ending.BLOCKED}
_READ = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class ClaudeCode(LogReader):
    name, label, prefix = "claude-code", "Claude Code", "cc"
    wrappers = (
        *("system-reminder", "command-name", "command-message", "command-args", "command-contents"),
        *("local-command-stdout", "local-command-stderr", "local-command-caveat", "task-notification"),
        *("bash-input", "bash-stdout", "bash-stderr", "ide_opened_file", "ide_selection", "ide_diagnostics"),
        *("user-prompt-submit-hook", "session-start-hook", "teammate-message"),
    )
    notices = (
        *("[Request interrupted", "This session is being continued from a previous conversation"),
        *("<local-command-", "<task-notification>"),
    )

    def places(self) -> Iterable[Path]:
        return find(homes.claude_code() / "projects", "*/*.jsonl", "*/*/subagents/**/agent-*.jsonl")

    def wrote(self, record: Record) -> bool:
        kind = record.get("type")
        # WorkBuddy has records of files and titles too, but gives them a time.
        bookkeeping = kind in (*_SILENT, "ai-title", "custom-title") and not isinstance(record.get("timestamp"), int)
        return (kind in _TALK or bookkeeping) and any(mark in record for mark in _MARKS)

    def take(self, record: Record, log: Transcript) -> None:
        kind = record.get("type")
        if kind in _TALK:
            _begin(record, log)
            _talk(record, log)
        elif kind == "custom-title":
            log.title(record.get("customTitle"), by_user=True)
        elif kind == "ai-title":
            log.title(record.get("aiTitle"))
        elif kind not in _SILENT:
            log.unknown(kind)


def _begin(record: Record, log: Transcript) -> None:
    """A resumed session may open with records that still name the one before, and a subagent's name its parent."""
    id, session = string(record.get("sessionId")), log.session
    if record.get("isSidechain") and (agent := string(record.get("agentId"))):
        log.begin(f"agent-{agent}", record.get("cwd"), None if id == f"agent-{agent}" else id, subagent=True)
    else:
        before = session.id if session.begun and not session.subagent else None
        log.begin(id, record.get("cwd"), obj(record, "forkedFrom").get("sessionId") or before)


def _talk(record: Record, log: Transcript) -> None:
    # The SDK gives a fork's messages new ids, and notes the old ones.
    id = string(obj(record, "forkedFrom").get("messageUuid") or record.get("uuid"))
    role, time, message = record["type"], record.get("timestamp"), obj(record, "message")
    content = message.get("content")
    if role == "attachment":
        attachment = obj(record, "attachment")
        if attachment.get("type") != "queued_command" or attachment.get("commandMode", "prompt") != "prompt":
            return
        role, content, record = "user", attachment.get("prompt"), record | attachment
    by_program = obj(record, "origin").get("kind") in _PROGRAMS or message.get("model") == "<synthetic>"
    if not (by_program or any(map(record.get, _NOT_SAID)) or (role == "user" and record.get("isSidechain"))):
        log.say(role, content, time, id)
    for block in objects(content):
        if block.get("type") == "tool_use":
            log.call(block.get("id"), block.get("name"), block.get("input"))
        elif block.get("type") == "tool_result":
            call = block.get("tool_use_id")
            log.result(call, block.get("content"), block.get("is_error"), time, id and f"{id}:{string(call)}")
    _mark(record, id, log)


def _mark(record: Record, id: str, log: Transcript) -> None:
    """One reply can span records, which share its id and repeat its usage and its reason to stop."""
    time, message = record.get("timestamp"), obj(record, "message")
    said = "".join(texts(message.get("content"))[:1])
    if record.get("isApiErrorMessage"):
        log.mark(Ending.FAILED, id, time)
    elif record["type"] == "user" and said.startswith("[Request interrupted"):
        log.mark(Ending.STOPPED, id, time)
    elif (usage := obj(message, "usage")) and message.get("model") != "<synthetic>":
        log.mark(STEP, string(message.get("id")) or id, time, map(usage.get, _READ), usage.get("output_tokens"))
        if said and (ending := _ENDINGS.get(string(message.get("stop_reason")))):
            log.mark(ending, id, time)


READER = ClaudeCode()
