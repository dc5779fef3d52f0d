"""Commands that take everything out, or put it back."""

import os
import time
from contextlib import suppress
from pathlib import Path

import click

from kenning import client, settings
from kenning.cli.terminal import counted, say
from kenning.errors import Invalid, KenningError, NotFound
from kenning.home import Home, remote_url


def _own_home() -> Home:
    if remote_url():
        raise Invalid("KENNING_URL names another server, and this works on the files of this home. Run it there.")
    home, is_on_postgres = Home(), bool(os.environ.get("KENNING_DATABASE"))
    with suppress(Invalid):  # Broken settings are no reason to go without a backup.
        is_on_postgres = bool(settings.load(home.settings).database)
    if is_on_postgres or home.last_database.exists():
        raise Invalid("This home's memory is in PostgreSQL. Use pg_dump and pg_restore: see docs/deployment.md.")
    return home


def _stamped(name: str) -> str:
    return f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.db"


@click.command()
@click.argument("name", required=False, type=click.Path(), metavar="[FILE]")
def backup(name: str | None) -> None:
    """Copy the whole database, every user's, to one file. The server may be running.

    With no FILE, or a folder, it is named by the date.
    """
    from kenning.store import backups

    home, file = _own_home(), Path(name or ".")
    if name and name.endswith(("/", os.sep)):
        file.mkdir(parents=True, exist_ok=True)
    file = file / _stamped("kenning") if file.is_dir() else file
    if not home.database.exists():
        raise NotFound(f"Nothing is stored in {home.path} yet.")
    if file.exists():
        raise Invalid(f"{file} already exists. Name a new file.")
    if not file.parent.is_dir():
        raise NotFound(f"There is no folder {file.parent}.")
    backups.back_up(home.database, file)
    say(f"Backed up to {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    if home.team.exists():
        say("This home is linked: what was stored since is on the team's server. `kenning export` fetches that.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Replace the whole database with a backup.

    A running server is stopped, and started again. The database that is replaced is kept beside the home.
    """
    import shutil
    import sqlite3

    from kenning.memory import pauses
    from kenning.store import backups

    (home := _own_home()).create()
    kept = home.path.with_name(_stamped(f"{home.path.name}-replaced"))
    with backups.checked(file, home.database) as draft:
        was_running = client.is_locked(home)
        with client.paused(home):
            if home.database.exists():
                try:
                    pauses.carry(home.database, draft)
                except (KenningError, sqlite3.DatabaseError):
                    pauses.stop_following(draft)
                    say("The old database cannot tell what was paused, so no log is followed. See `kenning follow`.")
                backups.set_aside(home.database, kept)
            draft.replace(home.database)
            for folder in (home.snapshots, home.uploads):
                shutil.rmtree(folder, ignore_errors=True)
    say(f"Restored {file}." + f" What it replaced is in {kept}." * kept.exists())
    if was_running:
        client.connect(home).close()


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def export(folder: Path) -> None:
    """Write all your memory to a new folder, as plain files.

    Each session becomes Markdown and JSONL. Notes, documents and skills keep their own form.
    """
    import tempfile
    from zipfile import ZipFile

    if folder.exists() and any(folder.iterdir()):
        raise Invalid(f"{folder} is not empty. Name a new folder.")
    with tempfile.TemporaryFile() as file:
        client.connect(Home()).download("export", file)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ZipFile(file) as archive:
            archive.extractall(folder)
            say(f"Wrote {counted(len(archive.namelist()), 'file')} to {folder}.")
