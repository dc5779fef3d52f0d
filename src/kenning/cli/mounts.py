"""`kenning mcp import` and `unmount`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kenning import folders
from kenning.cli.asking import pick
from kenning.cli.options import json_option
from kenning.cli.terminal import has_terminal, say, show
from kenning.errors import Conflict, Invalid
from kenning.home import Home

if TYPE_CHECKING:
    from kenning.hosts.borrow.mounts import Mount, Mounts, Offer

_REACH = {"user": "yours", "local": "yours, for this project", "repository": "written by this repository's authors"}


@click.command("import")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--from", "host", type=click.Choice(["claude-code", "codex"]), help="Whose, when both declare the name.")
@click.option("--list", "only_list", is_flag=True, help="Show what there is, and ask nothing.")
@json_option
def import_servers(names: tuple[str, ...], host: str | None, only_list: bool, as_json: bool) -> None:
    """Mount MCP servers that Claude Code and Codex declare in DSH.

    With no NAME, it lists them, and on a terminal asks which to mount. Their secrets stay in their own files.
    """
    mounts, may_ask = _mounts(Path.cwd()), has_terminal() and not as_json and not only_list
    if only_list or not names:
        offers = [one for one in mounts.offers() if host in (None, one.mount.host)]
        found = [one.summary() for one in offers if not names or one.mount.name in names]
        lines = [_describe(one) for one in found] or ["Claude Code and Codex declare no MCP servers here."]
        show({"servers": found, "problems": mounts.problems}, as_json, "\n".join(lines + mounts.problems))
        if not (may_ask and found):
            return
        names = tuple(click.prompt("Names to mount, or none", "", show_default=False).replace(",", " ").split())
    if chosen := [offer for name in names if (offer := _settle(name, mounts.candidates(name, host), may_ask))]:
        mounts.mount(chosen)
        mounted = {offer.mount for offer in chosen}
        found = [one.summary() for one in mounts.offers() if one.mount in mounted]
        lines = [*map(_describe, found), *mounts.problems, _next_step()]
        show({"servers": found, "problems": mounts.problems}, as_json, "\n".join(lines))


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "everything", is_flag=True, help="All of them, in every project.")
def unmount(names: tuple[str, ...], everything: bool) -> None:
    """Stop giving DSH's new conversations an imported MCP server."""
    if bool(names) == everything:
        raise Invalid("Give the servers' names, or --all.")
    removed = _mounts(Path.cwd()).unmount(list(names))
    say("\n".join(f"Unmounted {one.name} from {_where(one)}." for one in removed) or "Nothing was mounted.")


@click.command(hidden=True)
@click.argument("folder", type=click.Path(path_type=Path))
def resolve(folder: Path) -> None:
    """For the DSH plugin, through a pipe: the servers to start in a folder, with their secrets."""
    if sys.stdout.isatty():
        raise Invalid("This prints secrets, and is for the DSH plugin. Use `kenning mcp import --list`.")
    print(json.dumps(_mounts(folder).for_dsh()))


def _mounts(folder: Path) -> "Mounts":
    from kenning.hosts.borrow.mounts import Mounts

    return Mounts(Home(), folders.inspect(folder))


def _settle(name: str, candidates: list["Offer"], may_ask: bool) -> "Offer | None":
    if len(candidates) == 1:
        return candidates[0]
    if not may_ask:
        raise Conflict(f"More than one server is called {name}. Choose with --from claude-code or --from codex.")
    at = pick(f"Which server should DSH have as {name}?", [_describe(one.summary()) for one in candidates])
    return None if at is None else candidates[at]


def _next_step() -> str:
    from kenning.hosts.dsh.install import Dsh

    if any((profile.copy / "mounts.js").exists() for profile in Dsh.locate().profiles()):
        return "DSH's next conversation has what is mounted."
    return "Run `kenning setup dsh`: it is Kenning's plugin that starts what is mounted."


def _where(mount: "Mount") -> str:
    return mount.project or "every project"


def _describe(server: dict[str, Any]) -> str:
    details = [
        server["runs"],
        *(f"{verb} {', '.join(server[verb])}" for verb in ("sets", "reads") if server[verb]),
        f"{server['host']}, {_REACH[server['scope']]}: {server['file']}",
    ]
    head = f"{server['name']}: {server['state']}. {server['reason']}".strip()
    return "\n    ".join([head, *(" ".join(line.split()) for line in details if line)])
