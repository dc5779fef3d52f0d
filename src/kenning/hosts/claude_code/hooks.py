"""What Claude Code lets a hook add, and how its transcript tells what the model can see."""

from collections.abc import Collection

from kenning.hosts.claude_code.log import READER
from kenning.hosts.hooked import Hooked
from kenning.hosts.reading.values import Record, obj, objects, string, texts


class ClaudeCodeHooks(Hooked):
    reader, tools, limit = READER, "mcp__kenning__", 10_000

    def size(self, text: str) -> int:
        return len(text.encode("utf-16-le", "replace")) // 2

    def injected(self, record: Record) -> list[str]:
        attachment = obj(record, "attachment")
        content = attachment.get("content") if attachment.get("type") == "hook_additional_context" else []
        return list(map(string, content if isinstance(content, list) else [content]))

    def printed(self, record: Record) -> list[str]:
        blocks = objects(obj(record, "message").get("content")) if record.get("type") == "user" else []
        return [text for block in blocks if block.get("type") == "tool_result" for text in texts(block.get("content"))]

    def mark(self, record: Record) -> str:
        return string(record.get("uuid"))

    def survivors(self, record: Record) -> Collection[str] | None:
        if record.get("subtype") != "compact_boundary":
            return None
        kept = obj(record, "compactMetadata", "preservedMessages").get("uuids")
        return set(map(string, kept)) if isinstance(kept, list) else ()


HOOKS = ClaudeCodeHooks()
