"""What Codex lets a hook add, and how its rollout tells what the model can see."""

from collections.abc import Collection

from kenning.hosts.codex.log import READER
from kenning.hosts.hooked import Hooked
from kenning.hosts.reading.values import Record, digest, obj, objects, texts


class CodexHooks(Hooked):
    reader, tools, limit = READER, "mcp__kenning.", 10_000

    def size(self, text: str) -> int:
        """Codex states its limit as 2,500 tokens, and counts four bytes as one."""
        return len(text.encode(errors="replace"))

    def injected(self, record: Record) -> list[str]:
        item = _item(record)
        return texts(item.get("content")) if item.get("role") == "developer" else []

    def printed(self, record: Record) -> list[str]:
        return texts(_item(record).get("output"))

    def mark(self, record: Record) -> str:
        return _mark(_item(record))

    def survivors(self, record: Record) -> Collection[str] | None:
        if record.get("type") != "compacted":
            return None
        return {_mark(item) for item in objects(obj(record, "payload").get("replacement_history")) if "role" in item}


def _item(record: Record) -> Record:
    return obj(record, "payload") if record.get("type") == "response_item" else {}


def _mark(item: Record) -> str:
    return digest(item.get("role"), *texts(item.get("content")))


HOOKS = CodexHooks()
