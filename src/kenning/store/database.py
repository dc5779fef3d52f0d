"""The SQLite file: opening it, locking it, and saying in words why it failed."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.engine import ExceptionContext

from kenning.errors import Unavailable
from kenning.store import migrations

_PRAGMAS = ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "temp_store=MEMORY")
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
            connect_args={"timeout": 10},
            hide_parameters=True,
            pool_reset_on_return=None,  # Leaving a connection has already ended its transaction.
            max_overflow=-1,
            pool_use_lifo=True,
            json_serializer=partial(json.dumps, ensure_ascii=False),
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "handle_error", self._explain)
        with self.reading() as connection:
            found = migrations.stored_format(connection)
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if found != migrations.FORMAT:
            with self.writing() as connection:
                migrations.migrate(connection)

    def reading(self) -> Connection:
        return self._engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._writer, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds old copies of deleted rows."""
        with self._writer, self.reading() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    def _explain(self, context: ExceptionContext) -> None:
        code = getattr(context.original_exception, "sqlite_errorcode", 0) & 0xFF
        if code in _TROUBLE:
            raise Unavailable(_TROUBLE[code].format(self.path))


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
