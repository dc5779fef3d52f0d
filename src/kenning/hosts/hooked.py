"""What differs between the hosts that run `kenning hook`, whose events and answers have one shape."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path

from kenning.hosts.reading.calls import tool_calls
from kenning.hosts.reading.logs import LogReader
from kenning.hosts.reading.values import Record, obj, string

PROBE = "KenningProbe"
"""The event by which setup sees that the hook reaches the server."""
_SHOWS_FILES = re.compile(r"\b(?:cat|sed|head|tail|nl|bat|less|type|Get-Content)\s")
_LONGEST_COMMAND = 2000


class Hooked(ABC):
    reader: LogReader
    tools: str
    """What the model sees before the name of one of our tools."""
    limit: int
    """Longer context than this is put in a file, and the model gets only a preview."""

    @property
    def name(self) -> str:
        return self.reader.name

    @abstractmethod
    def size(self, text: str) -> int:
        """In the units of `limit`."""

    @abstractmethod
    def injected(self, record: Record) -> list[str]:
        """What hooks gave the model, if the log's record says."""

    @abstractmethod
    def printed(self, record: Record) -> list[str]:
        """What a tool gave the model."""

    @abstractmethod
    def mark(self, record: Record) -> str:
        """What a compaction knows the record by."""

    @abstractmethod
    def survivors(self, record: Record) -> Collection[str] | None:
        """If the record is a compaction, the marks of those that stay in context."""


def touched(tool: str, arguments: object, cwd: str) -> list[str]:
    """The files that a call read or changed. Codex reads them with the shell, and sends a patch as a command."""
    command = string(obj(arguments).get("command"))
    calls = tool_calls("", tool, command if command and "patch" in tool else arguments, "", "")
    paths = [path for call in calls if (path := string(obj(call.input).get("file_path")))]
    if not paths and _SHOWS_FILES.search(command := command[:_LONGEST_COMMAND]):
        paths = [word for word in _words(command) if re.fullmatch(r"[^-<>|&;*$][^\n*$]*[./]\w[\w.-]*", word)]
    return [str(Path(cwd, path)) for path in dict.fromkeys(paths)]


def _words(command: str) -> list[str]:
    words = shlex.shlex(command.replace("\\", "/"), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        return list(words)
    except ValueError:
        return command.split()
