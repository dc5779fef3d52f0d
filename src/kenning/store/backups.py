"""Copies of the whole database."""

import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Text

from kenning.errors import Invalid, Unavailable
from kenning.store.schema import spaces
from kenning.store.sqlite import SQLite


def back_up(database: Path, target: Path) -> None:
    """The copy is of one moment, however much is written meanwhile, and holds nothing that was deleted."""
    with _draft(target) as draft:
        _copy(database, draft)
        draft.replace(target)


def set_aside(database: Path, target: Path) -> None:
    """Copy a database that nothing has open, damaged or not, and clear away its log so that it can be replaced."""
    if (log := Path(f"{database}-wal")).exists():
        shutil.copy2(log, f"{target}-wal")
    shutil.copy2(database, target)
    for suffix in ("-wal", "-shm"):
        Path(f"{database}{suffix}").unlink(missing_ok=True)


@contextmanager
def checked(backup: Path, database: Path) -> Iterator[Path]:
    """A sound copy of a backup in this release's format, beside the database that it is to replace."""
    with _draft(database) as draft:
        _copy(backup, draft)
        with closing(sqlite3.connect(draft)) as copy:
            is_ours = copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'spaces'").fetchone()
        if not is_ours:
            raise Invalid(f"{backup} is not a backup of Kenning.")
        try:
            opened = SQLite(draft)
        except Unavailable as error:
            raise Invalid(str(error).replace(str(draft), str(backup))) from None
        with closing(opened), opened.exclusive() as connection:
            # No snapshot of an index may pass for one of this database.
            connection.execute(spaces.update().values(epoch=secrets.token_hex(12) + spaces.c.id.cast(Text)))
        yield draft


def _copy(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True, timeout=10)) as connection:
            if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(f"it is malformed ({' '.join(verdict.split())})")
            connection.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.Error as error:
        raise Invalid(f"{source} could not be copied as a database: {error}.") from None
    with target.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _draft(beside: Path) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(dir=beside.parent, prefix=f".{beside.name}.")
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
