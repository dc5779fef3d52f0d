"""Another program's SQLite database, read without changing it or leaving anything beside it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kenning.errors import Invalid, Unavailable
from kenning.hosts.reading.places import stamp

_MAGIC = b"SQLite format 3\0"
_WAL_FLAG = slice(18, 19)
_PATIENCE_SECONDS = 1


class Database:
    def __init__(self, path: Path, connection: sqlite3.Connection, unlocked_at: str | None) -> None:
        self.path, self._connection, self._unlocked_at = path, connection, unlocked_at
        connection.text_factory = lambda text: text.decode("utf-8", "replace")

    @cached_property
    def tables(self) -> dict[str, set[str]]:
        """Each table's columns."""
        names = self.all("SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'")
        return {name: {row[0] for row in self.all("SELECT name FROM pragma_table_info(?)", name)} for (name,) in names}

    def has(self, table: str, *columns: str) -> bool:
        return table in self.tables and self.tables[table].issuperset(columns)

    def all(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql, values).fetchall()

    def first(self, sql: str, *values: object) -> dict[str, Any]:
        result = self._connection.execute(sql, values)
        rows = result.fetchall()
        return {column[0]: value for column, value in zip(result.description, rows[0], strict=True)} if rows else {}

    def hold(self) -> None:
        """Keep one lock, and one view, until `release`. Taking it anew costs more than a small query does."""
        self._connection.execute("BEGIN")

    def release(self) -> None:
        """What was read with no lock can be trusted only if nobody wrote meanwhile."""
        self._connection.rollback()
        if self._unlocked_at not in (None, stamp(self.path)[0]):
            raise Unavailable(f"{self.path} changed while it was being read. Try again.")


def is_database(path: Path) -> bool:
    return _header(path).startswith(_MAGIC)


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """To read a database in WAL mode, SQLite creates whichever of its `-wal` and `-shm` files is missing."""
    real, options, unlocked_at = path.resolve(), "mode=ro", None
    try:
        with ExitStack() as stack:
            if _header(real)[_WAL_FLAG] == b"\2" and not all(Path(f"{real}-{end}").exists() for end in ("wal", "shm")):
                unlocked_at = stamp(real)[0]
                if stamp(f"{real}-wal")[1]:
                    copy = Path(stack.enter_context(TemporaryDirectory()), "copy")
                    shutil.copyfile(f"{real}-wal", f"{copy}-wal")
                    real = shutil.copyfile(real, copy)
                else:
                    options = "mode=ro&immutable=1"
            # A generator may be resumed in another thread.
            connection = sqlite3.connect(
                f"{real.as_uri()}?{options}", _PATIENCE_SECONDS, uri=True, check_same_thread=False
            )
            yield Database(path, stack.enter_context(closing(connection)), unlocked_at)
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise Unavailable(f"{path} is locked by another program. Try again, or close that program.") from None
        raise Invalid(f"{path} cannot be read as a SQLite database: {error}.") from None
