"""Tool calls, with their main arguments under the names that the rest of Kenning looks for."""

import re
from typing import Any

from kenning.hosts.reading.values import decode, obj, string, texts
from kenning.records import ToolCall

# What our tools print is already stored, and what they are told to forget must not come back.
_OWN = re.compile(r"memory_|(?:mcp[_-]+)?(?:user-)?kenning[_-]")
_PATH_NAMES = ("filePath", "target_file", "targetFile", "notebook_path", "relativeWorkspacePath")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: ([^\r\n]+)", re.MULTILINE)
_MOST_PATCHED = 50


def tool_calls(id: str, name: str, arguments: object, output: object, status: str) -> list[ToolCall]:
    """None for a tool of our own, and one for each file of a patch."""
    if isinstance(arguments, str) and (decoded := decode(arguments)) is not None:
        arguments = decoded
    fields = obj(arguments)
    # Some hosts reach every MCP tool through one tool of their own.
    if _OWN.match(name) or _OWN.match(string(fields.get("toolName") or fields.get("tool_name"))):
        return []
    printed = "\n".join(texts(output))
    if "patch" in name.lower():
        patch = string(fields.get("input") or fields.get("patchText") or arguments)
        if paths := _PATCHED.findall(patch)[:_MOST_PATCHED]:
            first = ToolCall(id, name, {"file_path": paths[0], "patch": patch}, printed, status)
            return [first, *(ToolCall(id, name, {"file_path": path}, "", status) for path in paths[1:])]
    return [ToolCall(id, name, _renamed(fields) if fields else arguments, printed, status)]


def _renamed(arguments: dict[str, Any]) -> dict[str, Any]:
    renamed = {"file_path" if name in _PATH_NAMES else name: value for name, value in arguments.items()}
    if isinstance(words := renamed.get("command"), list):
        renamed["command"] = " ".join(map(str, words[2:] if words[1:2] in (["-lc"], ["-c"]) else words))
    return renamed
