"""Commands that lend other agents' skills and MCP servers to DSH."""

import click

from kenning.cli import links, mounts, use
from kenning.cli.terminal import counted, say
from kenning.errors import KenningError
from kenning.home import Home


def attach(skills: click.Group, mcp: click.Group, app: click.Group) -> None:
    """Add the commands to their groups."""
    for command in (links.link, links.unlink):
        skills.add_command(command)
    for command in (mounts.import_servers, mounts.unmount, mounts.resolve):
        mcp.add_command(command)
    app.add_command(use.use)


def take_down(home: Home) -> None:
    """For `kenning uninstall`: remove the links and the mounts that Kenning made in DSH."""
    from kenning.hosts.borrow.links import Links
    from kenning.hosts.borrow.mounts import ledger_file
    from kenning.hosts.dsh.install import Dsh

    if ledger_file(home).exists():
        ledger_file(home).unlink()
        say("DSH: unmounted the imported MCP servers.")
    try:
        if removed := Links(Dsh.locate()).remove_all(forget=True):
            say(f"DSH: removed {counted(len(removed), 'skill link')}.")
    except KenningError as error:
        say(f"DSH: the skill links were not removed. {error}")
