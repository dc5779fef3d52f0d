"""The SQLite file: opening it, locking it, and saying in words why it failed."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from io import FileIO
from pathlib import Path
from typing import cast

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from kenning.errors import Unavailable
from kenning.store import migrations
from kenning.store.database import Cursor, Database, to_json

_PRAGMAS = ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "cache_size=-16000")
_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # By the first byte of a b-tree page: see sqlite.org/fileformat2.html.
_MOST_PAGES = 2 << 24  # Other pages begin with a page's number, whose first byte is 0 or 1 below this.
_LOCK_PAGE = 1 << 30  # Its offset. It holds nothing, and Windows forbids reading it.
_IN_USE = "It is deleted, but a copy stays in {}-wal while another program uses the database."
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


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        if not path.exists():
            path.touch(mode=0o600)
        self._writer = threading.Lock()  # SQLite's own wait is a sleeping poll.
        self._file: FileIO | None = None
        """Stays open once used: closing any descriptor of a file releases the locks that SQLite holds on it."""
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 10, "cached_statements": 512},
            hide_parameters=True,
            max_overflow=-1,
            pool_use_lifo=True,
            json_serializer=to_json,
        )
        event.listen(self._engine, "connect", _configure)
        self.dialect = self._engine.dialect
        with self.connect() as connection:
            found = migrations.stored_format(connection, self.name)
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if found != migrations.FORMAT:
            with self.exclusive() as connection:
                migrations.migrate(connection, self.name)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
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
    def reading(self) -> Iterator[sqlite3.Cursor]:
        try:
            with closing(self._engine.raw_connection()) as connection, closing(connection.cursor()) as cursor:
                yield cast(sqlite3.Cursor, cursor)
        except sqlite3.Error as error:
            raise self._explained(error) from None

    @contextmanager
    def writing(self, space_id: int = 0) -> Iterator[sqlite3.Cursor]:
        with self._writer, self.reading() as cursor, cursor.connection:
            yield cursor.execute("BEGIN IMMEDIATE")

    def hold(self, cursor: Cursor, space_id: int) -> None:
        """A write holds the whole file already."""

    def scrub(self, rebuild: bool = False) -> None:
        """Clear old copies of deleted rows. Writers wait meanwhile.

        The write-ahead log holds them. So, now and then, does the unused middle of a page that a row once moved out
        of, which `secure_delete` misses. Rebuilding clears that too and shrinks the file, but is many times slower.
        """
        with self._writer, self.reading() as cursor:
            pages, size, is_mapped = (_pragma(cursor, name) for name in ("page_count", "page_size", "auto_vacuum"))
            if rebuild := rebuild or bool(is_mapped) or pages >= _MOST_PAGES:
                cursor.execute("VACUUM")
            if _pragma(cursor, "wal_checkpoint(TRUNCATE)"):
                raise Unavailable(_IN_USE.format(self.path))
            if not rebuild:
                self._clear_pages(cursor, size)

    def _clear_pages(self, cursor: sqlite3.Cursor, size: int) -> None:
        with cursor.connection:
            cursor.execute("BEGIN IMMEDIATE")
            if Path(f"{self.path}-wal").stat().st_size:
                raise Unavailable(_IN_USE.format(self.path))
            try:
                self._file = self._file or FileIO(self.path, "r+")
                _zero_unused(self._file, _pragma(cursor, "page_count"), size)
            except OSError:
                raise Unavailable(_NO_ROOM.format(self.path)) from None
            # A cached page would be written back with its old bytes. Any write makes other connections drop theirs.
            cursor.execute(f"PRAGMA user_version={_pragma(cursor, 'user_version')}")
        cursor.execute("PRAGMA shrink_memory")

    def close(self) -> None:
        self._engine.dispose()
        if self._file:
            self._file.close()

    def _explained(self, error: BaseException) -> BaseException:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return Unavailable(_TROUBLE[code].format(self.path)) if code in _TROUBLE else error


def _pragma(cursor: sqlite3.Cursor, name: str) -> int:
    return int(cursor.execute(f"PRAGMA {name}").fetchall()[0][0])


def _zero_unused(file: FileIO, pages: int, size: int) -> None:
    """Between each page's cell pointers and its cells. SQLite reads nothing there, so a crash midway does no harm."""
    zeros = bytes(size)
    for offset in range(size, pages * size, size):  # The first page holds only the schema.
        file.seek(offset)
        if offset != _LOCK_PAGE and (header := _HEADER_SIZES.get((page := file.read(size))[0])):
            start, end = header + 2 * int.from_bytes(page[3:5]), int.from_bytes(page[5:7]) or 65536
            if start < end <= size and not zeros.startswith(page[start:end]):
                file.seek(offset + start)
                file.write(zeros[start:end])
    os.fsync(file.fileno())


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
