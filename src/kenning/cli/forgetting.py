"""Commands that delete for good."""

import click

from kenning import client
from kenning.cli.options import json_option
from kenning.cli.terminal import show
from kenning.home import Home


@click.command()
@click.argument("uri")
@click.option("--recursive", "-r", is_flag=True, help="Needed for a whole session or directory.")
@click.option("--every-project", is_flag=True, help="Needed too for all sessions, or all projects' notes.")
@json_option
def forget(uri: str, recursive: bool, every_project: bool, as_json: bool) -> None:
    """Delete what an address names, for good.

    URI is a viking:// address, as `recall` prints.
    """
    receipt = client.connect(Home()).call("forget", uri=uri, recursive=recursive, every_project=every_project)
    show(receipt, as_json, receipt["summary"])


COMMANDS: list[click.Command] = [forget]
