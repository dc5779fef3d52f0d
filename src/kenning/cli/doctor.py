"""`kenning doctor`: each finding comes with its fix."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from kenning import __version__, client, settings
from kenning.cli import report
from kenning.cli.terminal import here
from kenning.errors import KenningError
from kenning.home import Home
from kenning.hosts.dsh import upload
from kenning.hosts.dsh.install import PACKAGE, Dsh, Profile

_LOW_DISK = 200 * 1024 * 1024


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "problem"]
    text: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.level:8} {self.text}" + (f"\n{'':8} Fix: {self.fix}" if self.fix else "")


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
    yield from _dsh(home)


def _home(home: Home) -> Iterator[Finding]:
    if not home.path.is_dir():
        return
    if (free := shutil.disk_usage(home.path).free) < _LOW_DISK:
        yield Finding("problem", f"Only {free >> 20} MB are free on the disk of {home.path}.", "Free some space.")
    for path in (home.key_file, home.database):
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
    for gap in found["gaps"]:
        yield Finding("note", report.gap(gap), "Use `kenning remember` for anything that mattered in them.")


def _dsh(home: Home) -> Iterator[Finding]:
    dsh, used = Dsh.locate(), []
    for profile in dsh.profiles():
        try:
            if PACKAGE in profile.bundles():
                used.append(profile)
                yield from _profile(home, profile)
            else:
                yield Finding(
                    "note", f"DSH {profile.name} has no memory.", f"Run `kenning setup dsh --profile {profile.name}`."
                )
        except KenningError as error:
            yield Finding("problem", str(error), "Repair that file, or restore a .kenning-backup from beside it.")
    if not used:
        yield Finding(
            "problem",
            f"No DSH profile in {dsh.home} uses Kenning.",
            "Run `kenning setup dsh`, with DSH_HOME set if it is elsewhere.",
        )


def _profile(home: Home, profile: Profile) -> Iterator[Finding]:
    again = f"kenning setup dsh --profile {profile.name}"
    if problem := profile.problem(home):
        yield Finding("problem", f"DSH {profile.name}: {problem}.", f"Run `{again}`.")
    else:
        yield Finding("ok", f"DSH {profile.name} {'loads' if profile.can_be_run else 'has'} the plugin.")
    if profile.rivals():
        yield Finding(
            "problem", f"DSH {profile.name} also runs OpenViking's plugin.", f"Run `{again} --replace-openviking`."
        )
    if upload.is_on(profile):
        yield Finding(
            "note",
            f"DSH {profile.name} uploads its session log, memories included.",
            f"Run `{again} --stop-log-upload`.",
        )
