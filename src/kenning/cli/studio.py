"""`kenning studio`."""

from contextlib import suppress
from urllib.parse import urlencode

import click

from kenning import client
from kenning.cli.terminal import here, say
from kenning.errors import KenningError
from kenning.home import Home


@click.command()
@click.option("--print", "only_print", is_flag=True, help="Print the link, and open nothing.")
def studio(only_print: bool) -> None:
    """See, check and correct memory in a browser.

    It opens on this folder's project. The link works once, within ten minutes.
    """
    import webbrowser

    server, project = client.connect(Home()), ""
    with suppress(KenningError):  # If a team server is away, Studio says so.
        project = server.call("projects", folder=here())["current"]
    url = f"{server.url}/studio/#/?{urlencode({'code': server.call('studio/link'), 'project': project})}"
    say("Studio is opening in your browser." if not only_print and webbrowser.open(url) else url)
