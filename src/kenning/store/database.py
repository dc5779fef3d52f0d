"""The SQLite file: opening it, locking it, and saying in words why it failed."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import cast

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from kenning.errors import Unavailable
from kenning.store import migrations

Cursor = sqlite3.Cursor
_PRAGMAS = ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "cache_size=-16000")
REBUILT_UP_TO = 300_000_000
_NO_ROOM = "The disk that holds {} is full or cannot be written. Free some space; what was already stored is safe."
_DAMAGED = "{} is damaged or is not a database. Restore it from a backup, or move it away to start afresh."
_REFUSED = "{} cannot be opened for writing. Check its folder's permissions and free space."
_TROUBLE = {
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CANTOPEN: _REFUSED,
    sqlite3.SQLITE_READONLY: _REFUSED,
    sqlite3.SQLITE_BUSY: "Another program has locked {}. Close it and try again.",
}


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            path.touch(mode=0o600)
        self._writer = threading.Lock()  # SQLite's own wait is a sleeping poll.
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 10, "cached_statements": 512},
            hide_parameters=True,
            max_overflow=-1,
            pool_use_lifo=True,
            json_serializer=partial(json.dumps, ensure_ascii=False),
        )
        event.listen(self._engine, "connect", _configure)
        self.dialect = self._engine.dialect
        with self.connect() as connection:
            found = migrations.stored_format(connection)
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if found != migrations.FORMAT:
            with self.exclusive() as connection:
                migrations.migrate(connection)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """SQLAlchemy's own connection, for what is done once."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._explained(error.orig or error) from None

    @contextmanager
    def exclusive(self) -> Iterator[Connection]:
        with self._writer, self.connect() as connection, connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Cursor]:
        try:
            with closing(self._engine.raw_connection()) as connection, closing(connection.cursor()) as cursor:
                yield cast(Cursor, cursor)
        except sqlite3.Error as error:
            raise self._explained(error) from None

    @contextmanager
    def writing(self) -> Iterator[Cursor]:
        with self._writer, self.reading() as cursor, cursor.connection:
            yield cursor.execute("BEGIN IMMEDIATE")

    def scrub(self, rebuild: bool) -> None:
        """Clear old copies of deleted rows.

        The write-ahead log holds them. So, now and then, does the unused part of a page that a row once moved out of,
        which only rebuilding the file clears. That takes time in proportion to its size, and blocks writers.
        """
        with self._writer, self.reading() as cursor:
            if rebuild and self.path.stat().st_size <= REBUILT_UP_TO:
                cursor.execute("VACUUM")
            if cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise Unavailable(f"It is deleted, but a copy stays in {self.path}-wal while another program reads it.")

    def close(self) -> None:
        self._engine.dispose()

    def _explained(self, error: BaseException) -> BaseException:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return Unavailable(_TROUBLE[code].format(self.path)) if code in _TROUBLE else error


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
