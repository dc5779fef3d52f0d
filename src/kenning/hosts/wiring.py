"""Put the hooks and the MCP server into the settings of Claude Code or Codex, and take exactly those out again."""

import json
import shlex
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kenning.home import LAUNCHER, Home
from kenning.hosts.configuration import Configuration, Table
from kenning.hosts.hooked import PROBE, Hooked
from kenning.hosts.reading.values import objects

SERVER = "kenning"
_MCP = [*LAUNCHER[1:], "mcp"]
# Codex asks the user to trust a hook again when its definition changes, so these must stay as they are.
_TIMEOUTS = dict.fromkeys(("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SubagentStop", "PreCompact"), 10)
_TIMEOUTS["SessionEnd"] = 3
_PROBE_SECONDS = 30


class Wiring(ABC):
    """Making one reads all of the files, so that a broken one stops the work before any is changed."""

    host: Hooked
    program: str
    file_tools: str
    """A pattern for the tools that may touch a file."""
    servers_key: str

    def __init__(self, hooks: Path, servers: Path) -> None:
        self.hooks, self.servers = Configuration(hooks), Configuration(servers)
        self._replaced = Configuration(self.folder() / "kenning-replaced.json")
        for event in _TIMEOUTS:
            if not isinstance(self.hooks.table("hooks").get(event, []), list):
                raise self.hooks.refusal(f"has something other than a list at hooks.{event}")

    @classmethod
    @abstractmethod
    def folder(cls) -> Path: ...

    @classmethod
    def is_present(cls) -> bool:
        return cls.folder().is_dir() or shutil.which(cls.program) is not None

    @abstractmethod
    def plugins(self) -> dict[str, bool]:
        """The host's plugins, and whether each is switched on."""

    @abstractmethod
    def switch(self, plugin: str, on: bool) -> None: ...

    @abstractmethod
    def on_windows(self, words: list[str]) -> dict[str, Any]:
        """The fields of a handler that runs these words, whichever shell the host uses there."""

    @abstractmethod
    def server_fields(self) -> dict[str, Any]:
        """What this host needs to know of the MCP server, beside how to start it."""

    @abstractmethod
    def obstacle(self) -> str:
        """The user's own setting that keeps hooks from running, or ""."""

    def awaited(self) -> str:
        """What the user has yet to do before the hooks run, or ""."""
        return ""

    def rivals(self) -> list[str]:
        return [name for name, on in self.plugins().items() if on and "openviking" in name.lower()]

    def is_installed(self) -> bool:
        return any(map(self._ours, self.hooks.table("hooks"))) or self._has_our_server()

    def positions(self) -> Iterator[tuple[str, int, int]]:
        """Each hook of ours: its event, its group's place in that, and its own in the group."""
        for event in _TIMEOUTS:
            for at, group in enumerate(objects(self.hooks.table("hooks").get(event))):
                yield from ((event, at, n) for n, one in enumerate(objects(group.get("hooks"))) if self._is_ours(one))

    def install(self, home: Home) -> list[Path]:
        """Switch off any rival, and return the backups of the files that changed."""
        for rival in self.rivals():
            self.switch(rival, False)
            self._replaced.root[rival] = True
        for event in dict.fromkeys([*self.hooks.table("hooks"), *_TIMEOUTS]):
            self._put_hook(event, self._group(home, event) if event in _TIMEOUTS else None)
        if not (server := self._server()):
            self.servers.put(self.servers_key, SERVER, self._declaration(home, {}))
        elif self._has_our_server():
            declared = self._declaration(home, self.servers.table(self.servers_key, SERVER, "env"))
            server.update({name: value for name, value in declared.items() if server.get(name) != value})
        return self._save()

    def uninstall(self) -> bool:
        """Return whether it was installed. What it replaced is switched on again."""
        installed = self.is_installed()
        for event in list(self.hooks.table("hooks")):
            self._put_hook(event, None)
        if self._has_our_server():
            self.servers.remove(self.servers_key, SERVER)
        for rival in self._replaced.root.keys() & self.plugins():
            self.switch(rival, True)
        self._save()
        self._replaced.path.unlink(missing_ok=True)
        return installed

    def problem(self, home: Home) -> str:
        """What is wrong with what is installed, or "". Runs the hook as the host would."""
        if missing := [event for event in _TIMEOUTS if not self._ours(event)]:
            return f"{self.hooks.path} has no hook of Kenning's for {', '.join(missing)}"
        if not self._server():
            return f"{self.servers.path} does not declare the MCP server"
        handler = self._command(home)
        if not all(handler.items() <= found.items() for event in _TIMEOUTS for found in self._ours(event)):
            return f"its hooks start another copy of Kenning, or keep memory elsewhere than in {home.path}"
        return self.obstacle() or _probe(handler)

    def _save(self) -> list[Path]:
        return list(filter(None, (file.save() for file in (self._replaced, self.hooks, self.servers))))

    def _server(self) -> Table:
        return self.servers.table(self.servers_key, SERVER)

    def _has_our_server(self) -> bool:
        """One of that name that the user declared is left to serve."""
        return self._server().get("args") == _MCP

    def _declaration(self, home: Home, environment: Table) -> dict[str, Any]:
        start = {"command": LAUNCHER[0], "args": _MCP}
        return start | self.server_fields() | {"env": {**environment, "KENNING_HOME": str(home.path)}}

    def _command(self, home: Home) -> dict[str, Any]:
        words = [*LAUNCHER, "hook", self.host.name, "--home", str(home.path)]
        return self.on_windows(words) if sys.platform == "win32" else {"command": shlex.join(words)}

    def _group(self, home: Home, event: str) -> dict[str, Any]:
        handler = {"type": "command", **self._command(home), "timeout": _TIMEOUTS[event]}
        return ({"matcher": self.file_tools} if event == "PostToolUse" else {}) | {"hooks": [handler]}

    def _is_ours(self, handler: Table) -> bool:
        words = [handler.get("command"), *(given if isinstance(given := handler.get("args"), list) else [])]
        return f" -m kenning hook {self.host.name} --home " in " ".join(map(str, words))

    def _ours(self, event: str) -> list[dict[str, Any]]:
        groups = objects(self.hooks.table("hooks").get(event))
        return [handler for group in groups for handler in objects(group.get("hooks")) if self._is_ours(handler)]

    def _put_hook(self, event: str, wanted: dict[str, Any] | None) -> None:
        """Ours keeps its place, or else goes last: Codex knows the hooks that it trusts by their positions."""
        if not (wanted or self._ours(event)):
            return
        groups = []
        for group in self.hooks.table("hooks").get(event, []):
            ours = list(filter(self._is_ours, objects(group.get("hooks")))) if isinstance(group, dict) else []
            if not ours:
                groups.append(group)
            elif theirs := [handler for handler in group["hooks"] if handler not in ours]:
                groups.append(group | {"hooks": theirs})
            elif wanted:
                groups.append(wanted)
                wanted = None
        if groups := groups + ([wanted] if wanted else []):
            self.hooks.put("hooks", event, groups)
        else:
            self.hooks.remove("hooks", event)


def _probe(handler: dict[str, Any]) -> str:
    command = [handler["command"], *handler["args"]] if "args" in handler else handler["command"]
    event = json.dumps({"hook_event_name": PROBE, "session_id": PROBE}).encode()
    try:
        done = subprocess.run(
            command, shell=isinstance(command, str), input=event, capture_output=True, timeout=_PROBE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the hook could not be run ({error})"
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
    return "" if PROBE.encode() in done.stdout else "the hook did not reach the server" + f" ({said})" * bool(said)
