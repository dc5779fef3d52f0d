"""`kenning use`: which skills and MCP servers DSH may use in this project."""

import re
from pathlib import Path
from typing import Any

import click

from kenning import client, folders
from kenning.cli.options import json_option
from kenning.cli.terminal import show
from kenning.errors import Invalid
from kenning.home import Home

_KINDS = ("skills", "servers")


@click.command()
@click.argument("kind", required=False, type=click.Choice(_KINDS, case_sensitive=False))
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--only", is_flag=True, help="Allow these and no others, now or later. With no NAME, none.")
@click.option("--allow", is_flag=True, help="Allow these too.")
@click.option("--deny", is_flag=True, help="Deny these.")
@click.option("--reset", is_flag=True, help="Allow all again.")
@json_option
def use(kind: str | None, names: tuple[str, ...], as_json: bool, **flags: bool) -> None:
    """Show or choose the skills and MCP servers that DSH may use in this project.

    For example, `kenning use servers --deny jira`. A change holds from the next turn, in a running DSH too.
    """
    from kenning.hosts.borrow import project

    action, kinds = _action(kind, names, flags), [kind] if kind else list(_KINDS)
    home, folder = Home(), folders.inspect(Path.cwd())
    asked = {"kinds": kinds, "action": action, "names": names} if action else {}
    answer = client.connect(home).call("choices/change" if action else "choices", folder=vars(folder), **asked)
    project.keep_choices(home, folder, answer["choices"])
    found = project.overview(home, folder, answer["choices"], [skill["name"] for skill in answer["skills"]])
    lines = [line for one in kinds for line in _describe(f"{one.capitalize()} in {answer['project']}", found[one])]
    show({"project": answer["project"]} | {one: found[one] for one in kinds}, as_json, "\n".join(lines))


def _action(kind: str | None, names: tuple[str, ...], flags: dict[str, bool]) -> str:
    action, *others = [flag for flag, given in flags.items() if given] or [""]
    if others or (names and action in ("", "reset")):
        raise Invalid("Give names with one of --only, --allow and --deny, or give --reset alone.")
    if (action == "only" and not kind) or (action in ("allow", "deny") and not names):
        raise Invalid(f"Say what to change, as in `kenning use skills --{action} NAME`.")
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", name):
            raise Invalid(f"{name!r} is not a name in DSH. Separate names with spaces; `kenning use` shows them.")
    return action


def _describe(title: str, found: dict[str, Any]) -> list[str]:
    rule = "all but those denied" if found["denied"] else "all"
    if found["only"]:
        rule = "only those allowed" if found["allowed"] else "none"
    labels = {"allowed": "allowed", "denied": "denied", "unknown": "named, but not found here"}
    return [
        f"{title}: {rule}.",
        *(f"    {text}: {', '.join(found[key])}" for key, text in labels.items() if found[key]),
    ]
