"""Commands for agents' histories."""

import click

from kenning import client

COMMANDS: list[click.Command] = []


def offer(server: client.Client, flag: bool | None) -> None:
    """For `kenning setup`: show the histories that were found, and import them if the user or the flag agrees."""
