"""`kenning doctor`: each finding comes with its fix."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from kenning import __version__, client, settings
from kenning.cli import dsh, report, wiring
from kenning.cli.findings import Finding
from kenning.cli.terminal import here
from kenning.errors import KenningError
from kenning.home import Home

_LOW_DISK = 200 * 1024 * 1024


def examine(home: Home) -> Iterator[Finding]:
    yield from _home(home)
    try:
        settings.load(home.settings)
    except KenningError as error:
        yield Finding("problem", str(error), "Correct that setting, or remove it to get the default.")
    else:
        yield from _server(home)
    if not shutil.which("git"):
        yield Finding("note", "Git is not on the PATH, so each folder is a project of its own.", "Install git.")
    yield from _hosts(home)


def _home(home: Home) -> Iterator[Finding]:
    if not home.path.is_dir():
        return
    if (free := shutil.disk_usage(home.path).free) < _LOW_DISK:
        yield Finding("problem", f"Only {free >> 20} MB are free on the disk of {home.path}.", "Free some space.")
    for path in (home.key_file, home.team, home.database):
        if os.name == "posix" and path.exists() and path.stat().st_mode & 0o077:
            yield Finding("problem", f"Other users may be able to read {path}.", f"Run `chmod 600 {path}`.")
    if home.database.exists():
        try:
            with closing(sqlite3.connect(home.database)) as database:
                verdict = database.execute("PRAGMA quick_check(1)").fetchone()[0]
        except sqlite3.DatabaseError as error:
            verdict = str(error)
        if verdict == "ok":
            yield Finding("ok", f"{home.database} is sound.")
        else:
            fix = "Run `kenning stop`, then restore it from a backup, or move it away to start afresh."
            yield Finding("problem", f"{home.database} is damaged: {verdict}", fix)


def _server(home: Home) -> Iterator[Finding]:
    try:
        server = client.connect(home)
        found = server.call("status", folder=here())
    except (KenningError, OSError) as error:
        yield Finding(
            "problem",
            f"The server cannot be used. {error}",
            "Deal with that, then run `kenning stop` and `kenning start`.",
        )
        return
    if found["version"] == __version__:
        yield Finding("ok", f"The server answers at {server.url}.")
    else:
        yield Finding(
            "problem",
            f"The server is version {found['version']}, and this command {__version__}.",
            "Run `kenning setup`.",
        )
    if link := found.get("link"):
        yield from _link(link)
        if link["problem"]:
            return
    if found["embedder"]["stage"] == "failed":
        fix = f"Check the network and the embedder in {home.settings}, then run `kenning setup` to try again."
        yield Finding("problem", f"Search uses {report.search(found)}.", fix)
    else:
        yield Finding("ok", f"Search uses {report.search(found)}.")
    if (project := found["project"])["mode"] != "on":
        yield Finding("note", f"Memory is {project['mode']} for {project['name']}.", "Run `kenning project on` here.")
    for name in ("recall", "capture"):
        if not found[name]:
            yield Finding(
                "note",
                f"The setting {name} is off.",
                f"Set {name} = true in {home.settings}, and unset KENNING_{name.upper()}.",
            )
    if trouble := report.vault_trouble(found["vault"]):
        yield Finding("note", trouble, "Run `kenning vault` for the details.")
    for gap in found["gaps"]:
        yield Finding("note", report.gap(gap), "Use `kenning remember` for anything that mattered in them.")


def _link(link: dict[str, Any]) -> Iterator[Finding]:
    if link["problem"]:
        yield Finding("problem", link["problem"], "Turns are sent once it answers. `kenning setup --local` unlinks.")
        return
    yield Finding("ok", f"The team server answers at {link['url']}, and knows you as {link['user']}.")
    if link["unsent"]:
        yield Finding("problem", report.unsent(link), "Ask the team server's admin if this goes on.")
    if link["version"] != __version__:
        yield Finding("note", f"The team server is version {link['version']}.", "Upgrade the older of the two.")
    if link["unmoved"]:
        yield Finding("note", "What this home stored before the link is not recalled.", "Run `kenning move`.")


def _hosts(home: Home) -> Iterator[Finding]:
    yield from dsh.examine(home)
    for kind in wiring.KINDS.values():
        yield from wiring.examine(home, kind)
    if not (dsh.is_connected() or wiring.any_connected()):
        fix = "Run `kenning setup`, with DSH_HOME, CLAUDE_CONFIG_DIR or CODEX_HOME set if its files are elsewhere."
        yield Finding("problem", "No agent is connected to Kenning.", fix)
