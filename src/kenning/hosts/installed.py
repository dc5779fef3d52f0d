"""Which hosts are on this machine, and which are connected. It runs none of them: `kenning doctor` does."""

from collections.abc import Callable
from typing import Any

from kenning.errors import KenningError
from kenning.hosts import registry
from kenning.hosts.claude_code.install import ClaudeCodeWiring
from kenning.hosts.codex.install import CodexWiring
from kenning.hosts.dsh.install import PACKAGE, Dsh


def survey() -> list[dict[str, Any]]:
    dsh = Dsh.locate()
    return [
        _host(
            "dsh", bool(dsh.program) or dsh.home.is_dir(), lambda: any(PACKAGE in p.bundles() for p in dsh.profiles())
        ),
        _host("claude-code", ClaudeCodeWiring.is_present(), lambda: ClaudeCodeWiring().is_installed()),
        _host("codex", CodexWiring.is_present(), lambda: CodexWiring().is_installed()),
    ]


def _host(name: str, is_present: bool, is_connected: Callable[[], bool]) -> dict[str, Any]:
    try:
        state, problem = "connected" if is_connected() else "found" if is_present else "absent", ""
    except (KenningError, OSError) as error:
        state, problem = "unreadable", str(error)
    return {"host": name, "label": registry.host(name).label, "state": state, "problem": problem}
