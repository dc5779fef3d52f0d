"""`kenning skills link` and `unlink`."""

import sys
from typing import Any

import click

from kenning.cli.asking import pick
from kenning.cli.options import json_option
from kenning.cli.terminal import counted, has_terminal, show


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--from", "source", default="", metavar="AGENT|PATH", help="Whose skill to take when names clash.")
@click.option("--list", "only_list", is_flag=True, help="Show what there is, and change nothing.")
@json_option
def link(names: tuple[str, ...], source: str, only_list: bool, as_json: bool) -> None:
    """Link other agents' skills into DSH, without copying them.

    With no NAME, it links all that you have not switched off. A NAME switches that skill on, and exits with 1 if DSH
    does not have it afterwards.
    """
    from kenning.hosts.borrow.links import Links, State
    from kenning.hosts.dsh.install import Dsh

    links = Links(Dsh.locate())
    for name in () if only_list else names:
        links.choose(name, source)
    offers = [one for one in links.offers() if not names or one.name in names]
    for clash in (one for one in offers if one.state == State.CLASH and not only_list):
        if source and sum(one.is_from(source) for one in clash.candidates) == 1:
            links.choose(clash.name, source)
        elif has_terminal() and not as_json:
            options = [f"{_place(one)}: {one['description'][:100]}" for one in clash.summary()["sources"]]
            if (at := pick(f"Which skill should DSH have as {clash.name}?", options)) is not None:
                links.choose(clash.name, str(clash.candidates[at].path))
    found = [one.summary() for one in (offers if only_list else links.apply(names))]
    lines = [_describe(one) for one in found] or ["No skills were found in other agents' folders."]
    if any(one["state"] == State.CLASH for one in found):
        lines.append("To choose a source: kenning skills link NAME --from AGENT")
    show(found, as_json, "\n".join(lines))
    had = {one["name"] for one in found if one["state"] in (State.LINKED, State.SEEN)}
    sys.exit(0 if only_list or had >= set(names) else 1)


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@json_option
def unlink(names: tuple[str, ...], as_json: bool) -> None:
    """Switch linked skills off, or with no NAME remove all of Kenning's links.

    A skill that is switched off stays off until `kenning skills link NAME`. The skills themselves are never touched.
    """
    from kenning.hosts.borrow.links import Links
    from kenning.hosts.dsh.install import Dsh

    links = Links(Dsh.locate())
    for name in names:
        links.switch_off(name)
    if names:
        found = [one.summary() for one in links.apply(names)]
        show(found, as_json, "\n".join(map(_describe, found)))
    else:
        removed = links.remove_all()
        show({"removed": removed}, as_json, f"Removed {counted(len(removed), 'link')}.")


def _describe(offer: dict[str, Any]) -> str:
    head = f"{offer['name']}: {offer['state']}. {offer['reason']}".strip()
    several = len(offer["sources"]) > 1
    return "\n".join(
        [head, *(f"    {_place(one)}{' (chosen)' * (several and one['chosen'])}" for one in offer["sources"])]
    )


def _place(source: dict[str, Any]) -> str:
    return f"{', '.join(source['agents'])}  {source['path']}"
