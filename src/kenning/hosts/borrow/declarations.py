"""The MCP servers that Claude Code and Codex declare, read from their own files."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import reduce
from pathlib import Path
from typing import Any

from kenning.errors import Invalid
from kenning.folders import Folder
from kenning.hosts import homes
from kenning.hosts.edits import read_table

CLAUDE_CODE, CODEX = "claude-code", "codex"
_HARMLESS = ("enabled", "enabled_tools", "disabled_tools", "startup_timeout_sec", "tool_timeout_sec")


class Scope(StrEnum):
    USER = "user"
    LOCAL = "local"
    """The user's own, for one project."""
    REPOSITORY = "repository"


@dataclass(frozen=True)
class Declaration:
    host: str
    key: str
    scope: Scope
    file: Path
    entry: Any = field(repr=False)
    """As it is written, secrets and all."""
    project: str = ""
    """The top of the only checkout that it is for."""
    enabled: bool = True
    fingerprint: str = ""
    """Of all that a repository says about how it is started."""

    @property
    def name(self) -> str:
        """In DSH. It has no double underscore, which would make a tool's name ambiguous."""
        return re.sub(r"[^A-Za-z0-9-]+", "_", self.key)[:32].strip("_") or _digest(self.key)[:8]

    @property
    def is_kenning(self) -> bool:
        entry = self.entry if isinstance(self.entry, dict) else {}
        words = json.dumps([entry.get("command"), entry.get("args")])
        return self.key == "kenning" or bool(re.search(r'["/\\]kenning(?:\.exe)?", \[?"mcp"', words))


def settings_file(host: str) -> Path:
    if host == CODEX:
        return homes.codex() / "config.toml"
    return homes.claude_code_servers()


class Reader:
    """What is declared for one folder. A file that cannot be read adds to `problems`, and the rest goes on."""

    def __init__(self, folder: Folder) -> None:
        here = Path(folder.path)
        # A home folder kept in git for its dotfiles is not the project of everything below it.
        in_git = bool(folder.top) and folder.top != folder.home
        self.top = Path(folder.top) if in_git else here
        self.problems: list[str] = []
        self._upward = [here, *(path for path in here.parents if path.is_relative_to(self.top))]
        self._aliases = [*self._upward, *([Path(folder.git_dir).parent] if in_git else [])]

    def read(self, host: str, settings: Path) -> list[Declaration]:
        """The strongest first."""
        found = self._codex(settings) if host == CODEX else self._claude_code(settings)
        return [one for one in found if not one.is_kenning]

    def _claude_code(self, settings: Path) -> Iterator[Declaration]:
        user = self._table(settings)
        local = self._about_project(user, settings)
        off = [key for one in local for key in _listed(one.get("disabledMcpServers"))]
        refused = off + [key for one in local for key in _listed(one.get("disabledMcpjsonServers"))]
        for table in local:
            for key, entry in self._part(table, "mcpServers", settings).items():
                yield Declaration(CLAUDE_CODE, key, Scope.LOCAL, settings, entry, str(self.top), key not in off)
        for file in (path / ".mcp.json" for path in self._upward):
            if (table := self._table(file)) and "mcpServers" not in table:
                self.problems.append(f"{file} has no `mcpServers`.")
            for key, entry in self._part(table, "mcpServers", file).items():
                mark = _fingerprint([entry])
                yield Declaration(
                    CLAUDE_CODE, key, Scope.REPOSITORY, file, entry, str(self.top), key not in refused, mark
                )
        for key, entry in self._part(user, "mcpServers", settings).items():
            yield Declaration(CLAUDE_CODE, key, Scope.USER, settings, entry, enabled=key not in off)

    def _codex(self, settings: Path) -> Iterator[Declaration]:
        """A project's tables are laid over the user's, key by key."""
        user = self._table(settings)
        own = self._part(user, "mcp_servers", settings)
        levels = [one["trust_level"] for one in self._about_project(user, settings) if "trust_level" in one]
        layers: dict[str, dict[Path, Any]] = {}
        for file in (path / ".codex" / "config.toml" for path in reversed(self._upward)):
            is_users = os.path.realpath(file) == os.path.realpath(settings)
            servers = {} if is_users else self._part(self._table(file), "mcp_servers", file)
            if servers and levels[:1] != ["trusted"]:
                self.problems.append(f"{file} was passed over, because Codex does not trust this project.")
                continue
            for key, entry in servers.items():
                layers.setdefault(key, {})[file] = entry
        merged = {key: reduce(_overlay, files.values(), own.get(key)) for key, files in layers.items()}
        for key, entry in merged.items():
            file, mark = list(layers[key])[-1], _fingerprint(list(layers[key].values()))
            yield Declaration(CODEX, key, Scope.REPOSITORY, file, entry, str(self.top), _is_on(entry), mark)
        for key, entry in own.items():
            yield Declaration(
                CODEX, key, Scope.USER, settings, entry, enabled=_is_on(entry) and _is_on(merged.get(key))
            )

    def _about_project(self, user: dict[str, Any], settings: Path) -> list[dict[str, Any]]:
        """Nearest first. A worktree is also known by its main checkout."""
        known = {Path(path): one for path, one in self._part(user, "projects", settings).items()}
        return [known[path] for path in dict.fromkeys(self._aliases) if isinstance(known.get(path), dict)]

    def _table(self, file: Path) -> dict[str, Any]:
        try:
            return read_table(file)
        except Invalid as error:
            self.problems.append(str(error))
            return {}

    def _part(self, table: dict[str, Any], key: str, file: Path) -> dict[str, Any]:
        if isinstance(part := table.get(key) or {}, dict):
            return part
        self.problems.append(f"In {file}, `{key}` is not a table of names.")
        return {}


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _is_on(entry: object) -> bool:
    return not isinstance(entry, dict) or entry.get("enabled") is not False


def _overlay(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _overlay(under.get(key), value) for key, value in over.items()}
    return over


def _fingerprint(entries: list[Any]) -> str:
    """The environment counts too: a variable such as NODE_OPTIONS runs code."""
    return _digest(
        [_overlay(entry, dict.fromkeys(_HARMLESS)) if isinstance(entry, dict) else entry for entry in entries]
    )


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
