"""Where the three hosts that Kenning installs itself in keep their files."""

from pathlib import Path

from kenning.hosts.reading.places import folder


def dsh() -> Path:
    return folder("DSH_HOME", "~/.dsh")


def claude_code() -> Path:
    return folder("CLAUDE_CONFIG_DIR", "~/.claude")


def claude_code_servers() -> Path:
    """Beside its folder, unless that has been moved."""
    return folder("CLAUDE_CONFIG_DIR", "~") / ".claude.json"


def codex() -> Path:
    return folder("CODEX_HOME", "~/.codex")
