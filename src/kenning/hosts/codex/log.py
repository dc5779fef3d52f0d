"""Codex's rollouts. Their messages have no ids, and a fork opens with a copy of its parent that is dated anew."""

import re
from collections.abc import Iterable
from pathlib import Path

from kenning.hosts import homes
from kenning.hosts.reading.logs import LogReader
from kenning.hosts.reading.places import find
from kenning.hosts.reading.transcript import Transcript
from kenning.hosts.reading.values import Record, decode, instant, obj, string, texts
from kenning.records import START, STEP, Ending

_ENVELOPES = ("session_meta", "response_item", "turn_context", "event_msg")
_SILENT = (
    *("event_msg", "world_state", "inter_agent_communication", "inter_agent_communication_metadata", "state"),
    *("reasoning", "agent_message", "ghost_snapshot", "compaction", "tool_search_call", "tool_search_output"),
    *("image_generation_call", "token_usage_record"),
)
_FAILED = re.compile(
    r"^(?:Exit code:|Process exited with code) -?[1-9]|\A(?:apply_patch verification failed|Script failed|aborted)",
    re.MULTILINE,
)
_MARKS = {"task_started": START, "task_complete": Ending.COMPLETED, "turn_aborted": Ending.STOPPED, "token_count": STEP}
_REQUEST = "## My request for Codex:"
_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")


class Codex(LogReader):
    name, label, prefix = "codex", "Codex", "cx"
    wrappers = (
        *("environment_context", "user_instructions", "INSTRUCTIONS", "skill", "turn_aborted", "user_shell_command"),
        *("subagent_notification", "hook_prompt", "recommended_plugins", "goal_context", "codex_internal_context"),
        "user_action",
    )
    notices = ("# AGENTS.md", "Another language model started to solve this problem", "<image name=", "</image>")

    def places(self) -> Iterable[Path]:
        home = homes.codex()
        return find(home, "sessions/**/rollout-*.jsonl*", "archived_sessions/**/rollout-*.jsonl*")

    def wrote(self, record: Record) -> bool:
        return (record.get("type") in _ENVELOPES and "payload" in record) or record.get("record_type") == "state"

    def typed(self, text: str) -> str:
        if text.lstrip().startswith(("# Context from my IDE", "# Files mentioned by the user")):
            text = text.split(_REQUEST, 1)[-1]
        return "" if text == "<image>" else super().typed(text)

    def take(self, record: Record, log: Transcript) -> None:
        # The first rollouts had no envelope, and a header with no type.
        kind, payload = record.get("type") or record.get("record_type"), obj(record.get("payload", record))
        if kind == "session_meta" or (kind is None and "instructions" in record):
            _begin(payload, log)
        elif kind == "turn_context" or (kind == "event_msg" and payload.get("type") == "task_started"):
            # A fork keeps the ids of turns, which are unique.
            if self.is_unique(turn := string(payload.get("turn_id"))) and turn != log.session.root:
                log.session.root, log.session.position = turn, 0
        elif kind == "compacted":
            # The summary may have been logged as a reply just before.
            log.take_back(string(payload.get("message")).strip())
        elif kind == "response_item" or ("payload" not in record and kind not in _SILENT):
            _item(payload, record.get("timestamp"), log)
        elif kind not in _SILENT:
            log.unknown(kind)
        if kind == "event_msg" and not _is_inherited(log):
            _mark(payload, record.get("timestamp"), log)


def _mark(event: Record, time: object, log: Transcript) -> None:
    """A count of tokens is repeated when only the rate limits change, so a step is known by the running total."""
    kind, usage = _MARKS.get(string(event.get("type"))), obj(event, "info", "last_token_usage")
    if kind == STEP and usage:
        total = obj(event, "info", "total_token_usage").get("total_tokens")
        log.mark(STEP, f"{log.session.id} {total}", time, [usage.get("input_tokens")], usage.get("output_tokens"))
    elif kind and kind != STEP:
        log.mark(Ending.FAILED if event.get("error") else kind, f"{log.session.id} {time}", time)


def _is_inherited(log: Transcript) -> bool:
    return bool(log.session.parent) and 0 < _minted(log.session.root) < _minted(log.session.id)


def _begin(meta: Record, log: Transcript) -> None:
    """The first header is the session's own. Those of its ancestors may follow, the oldest last."""
    session, source = log.session, obj(meta, "source")
    if not session.begun:
        spawner = obj(source, "subagent", "thread_spawn").get("parent_thread_id") or meta.get("parent_thread_id")
        parent, origin = spawner or meta.get("forked_from_id"), obj(meta, "git").get("repository_url")
        log.begin(meta.get("id"), meta.get("cwd"), parent, origin, subagent="subagent" in source)
    if not session.position:
        session.root = f"session {meta.get('forked_from_id') or meta.get('id')}"


def _item(item: Record, time: object, log: Transcript) -> None:
    kind, call, session = item.get("type"), item.get("call_id"), log.session
    if _is_inherited(log):
        if session.subagent:
            return  # Its copy of the parent is filtered, so the positions differ.
        time = instant(_minted(session.root))  # The turn was inherited, and its id tells when it began.
    if kind == "message":
        log.say(item.get("role"), item.get("content"), time)
    elif kind in ("function_call", "custom_tool_call"):
        namespace, name = string(item.get("namespace")).rstrip("_"), string(item.get("name"))
        name = f"{namespace}__{name}" if namespace.startswith("mcp") else name
        log.call(call, name, item.get("arguments", item.get("input")))
    elif kind == "local_shell_call":
        log.call(call, "shell", item.get("action"))
    elif kind in ("function_call_output", "custom_tool_call_output"):
        log.result(call, *_outcome(item.get("output")), time)
    elif kind == "web_search_call":
        log.used(None, "web_search", item.get("action"), "", "completed", time, None)
    elif kind not in _SILENT:
        log.unknown(kind)


def _outcome(output: object) -> tuple[str, bool]:
    text = "\n".join(texts(output))
    if text.startswith('{"output"') and (wrapped := decode(text)):
        return string(wrapped.get("output")), bool(obj(wrapped, "metadata").get("exit_code"))
    return text, bool(_FAILED.search(text[:300].partition("Output:")[0]))


def _minted(id: str) -> int:
    """When a version 7 UUID was made, or 0."""
    return int(found[1] + found[2], 16) if (found := _UUID7.match(id)) else 0


READER = Codex()
