"""Commands that lend other agents' skills and MCP servers to DSH."""

import click

from kenning.home import Home


def attach(skills: click.Group, mcp: click.Group, app: click.Group) -> None:
    """Add the commands to their groups."""


def take_down(home: Home) -> None:
    """For `kenning uninstall`: remove the links and the mounts that Kenning made in DSH."""
