"""`kenning journal`."""

import json
import warnings
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from kenning import client
from kenning.cli.options import json_option, text_of
from kenning.cli.terminal import here, say, show
from kenning.errors import Invalid, Unavailable
from kenning.home import Home

_ID = click.IntRange(0, 2**62)


@click.command()
@click.argument("period", nargs=-1)
@click.option("--here", "is_here", is_flag=True, help="Only this folder's project. A note then belongs to it.")
@click.option("--full/--brief", "detail", default=None, help="With files, commits and checks, or titles alone.")
@click.option("--zone", help="A time zone such as Asia/Shanghai, if not this machine's.")
@click.option(
    "--note", metavar="TEXT", help="Add a note to today, or to the day or period named. - reads standard input."
)
@click.option("--edit", type=_ID, metavar="ID", help="Give this note the text of --note.")
@click.option("--remove", type=_ID, metavar="ID", help="Remove this note or summary.")
@click.option(
    "--summarise", "--summarize", is_flag=True, help="Have a model sum it up. It counts against the daily cap."
)
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write it to this file.")
@click.option("--force", is_flag=True, help="Change a past week, or write over the file.")
@json_option
def journal(period: tuple[str, ...], is_here: bool, zone: str | None, force: bool, as_json: bool, **what: Any) -> None:
    """Show what was done, with every agent, as Markdown.

    PERIOD is this week unless it is given: 2026-W53, 2026-12, 2026-Q4, 2026, a day such as 2026-12-31 for its week, or
    month, quarter, year, last-week and the like.
    """
    is_writing, is_removing, output = what["note"] is not None, what["remove"] is not None, what["output"]
    if what["edit"] is not None and not is_writing:
        raise Invalid("--edit needs the new text, in --note.")
    if is_writing + is_removing + bool(what["summarise"] or output) > 1:
        raise Invalid("Give --note or --remove without the other, and without --summarise and --output.")
    if output and output.exists() and not force:
        raise Invalid(f"{output} exists. Add --force to write over it.")
    asked = {
        "period": text_of(period),
        "zone": zone or _own_zone(),
        "folder": here() if is_here else None,
        "force": force,
    }
    server = client.connect(Home())
    if is_writing:
        done = server.call("journal/note", id=what["edit"], text=text_of((what["note"],)), **asked)
        return show(done, as_json, f"Kept note {done['id']}" + (f", on {done['day']}." if "day" in done else "."))
    if is_removing:
        return show(server.call("journal/remove", id=what["remove"], **asked), as_json, f"Removed {what['remove']}.")
    if what["summarise"]:
        server.call("journal/summarise", **asked)
    found = server.call("journal", detail=what["detail"], markdown=not as_json, **asked)
    if output:
        output.write_text(f"{json.dumps(found, indent=2) if as_json else found['markdown']}\n", encoding="utf-8")
        say(f"Wrote {found['name']} to {output}.")
    else:
        show(found, as_json, found.get("markdown", ""))
    if what["summarise"] and found["summary"] and found["summary"]["state"] == "failed":
        raise Unavailable(f"The summary failed: {found['summary']['error']}.")
    return None


def _own_zone() -> str:
    """The server may run in another. A zone with no name, such as TZ=CST-8, is given by its offset."""
    from tzlocal import get_localzone_name

    from kenning.text.calendar import zone_named

    clock = datetime.now().astimezone()
    with suppress(LookupError, ValueError, Invalid), warnings.catch_warnings(action="ignore"):
        if (name := get_localzone_name()) and clock.astimezone(zone_named(name)).utcoffset() == clock.utcoffset():
            return name
    return f"{clock:%z}"
