"""A PostgreSQL database that any number of servers share: connecting, locking, leasing, and saying why it failed."""

import re
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import chain, count
from typing import Any, cast

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format, TransactionStatus
from sqlalchemy import JSON, Column, Connection, Integer, Text, create_engine, exc
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.types import TypeEngine

from kenning.errors import Disconnected, Invalid, KenningError, TooLarge, Unavailable
from kenning.store import migrations
from kenning.store.database import ERASED, Cursor, Database

Driver = psycopg.Connection[Any]
LEASE_SECONDS = 30
"""A server that is silent for this long loses its leases, and the locks of a write that it had begun."""
_CONNECTIONS, _WRITERS = 16, 10  # A writer may read beside its transaction, so some are always left for that.
_ROWS_AT_ONCE = 200
_DEFAULTS = {"application_name": "kenning", "connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
# Every query has an index. A plan that was made while a table was empty would otherwise go on scanning it.
_SESSION = """
    SET enable_seqscan = off; SET jit = off; SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '{0}s'; SET lock_timeout = '60s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_HOLD = "SELECT 1 FROM spaces WHERE id = {:d} FOR NO KEY UPDATE"
_SCHEMA_LOCK = int.from_bytes(b"kenning")
_URL = re.compile(r"postgres(?:ql)?://(?:[^@/]*@)?[^@]*")
_BAD_URL = (
    "The database must be a URL such as postgresql://user:password@host:5432/name. "
    "In its user and password, write @ as %40, / as %2F and % as %25."
)


@compiles(Integer, "postgresql")
@compiles(Text, "postgresql")
@compiles(JSON, "postgresql")
def _column_type(kind: TypeEngine[Any], compiler: Any, **more: Any) -> str:
    """As SQLite holds them: integers have 64 bits, text sorts by its bytes, and JSON is the text that was written."""
    if not isinstance(more.get("type_expression"), Column):  # A cast, as in SQLAlchemy's own queries.
        return str(getattr(compiler, f"visit_{kind.__visit_name__}")(kind, **more))
    return "BIGINT" if isinstance(kind, Integer) else 'TEXT COLLATE "C"'


class _TextDumper(Dumper):
    """PostgreSQL cannot hold NUL. This escape keeps both the text and its order."""

    def dump(self, text: str) -> bytes:
        return text.encode().replace(b"\1", b"\1\3").replace(b"\0", b"\1\2")


class _TextLoader(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return text.replace("\1\2", "\0").replace("\1\3", "\1") if "\1" in text else text


class _Transaction:
    def __init__(self, connection: Driver) -> None:
        self.raw = psycopg.RawCursor(connection)

    def execute(self, sql: str, values: Sequence[Any]) -> "_Transaction":
        self.raw.execute(sql.encode(), values, binary=True)
        return self

    def executemany(self, sql: str, rows: Sequence[Sequence[Any]]) -> list[Any]:
        """An insert. The driver would use a pipeline, after which PostgreSQL never times the transaction out."""
        found = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            values, is_common = list(chain.from_iterable(some)), len(some) < 5
            self.raw.execute(_widened(sql, len(some)), values, binary=True, prepare=None if is_common else False)
            found += self.fetchall()
        return found

    def fetchall(self) -> list[Any]:
        return [] if self.raw.rownumber is None else self.raw.fetchall()


class _Reader:
    """Takes a connection for each statement, so that a slow reader holds none, and a restart costs it nothing."""

    def __init__(self, database: "PostgreSQL") -> None:
        self._database, self._found = database, list[Any]()

    def execute(self, sql: str, values: Sequence[Any]) -> "_Reader":
        for is_last in (False, True):
            with self._database.borrowed(is_last) as connection:
                self._found = _Transaction(connection).execute(sql, values).fetchall()
                break
        return self

    def executemany(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        raise TypeError("A reader cannot write.")

    def fetchall(self) -> list[Any]:
        return self._found


class PostgreSQL(Database):
    is_shared = True

    def __init__(self, url: str, server: str = "") -> None:
        self.server = server
        self._parameters: dict[str, Any] = _DEFAULTS | _parsed(url) | {"client_encoding": "utf8"}
        host, port, name = (self._parameters.get(key, "") for key in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{f':{port}' * bool(port)}/{name}"
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._new_connection,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            use_native_hstore=False,
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_use_lifo=True,
            pool_reset_on_return=None,
        )
        self.dialect = self._engine.dialect
        self._writers = threading.Semaphore(_WRITERS)
        self._turns: dict[int, threading.Lock] = defaultdict(threading.Lock)
        """Those who wait for a space wait here, without a connection."""
        self._leasing = threading.Lock()
        self._leases: Driver | None = None
        try:
            with self.exclusive() as connection:
                if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                    raise Unavailable(f"{self.name} holds {encoding} text. Make one with `createdb -E UTF8`.")
                if migrations.stored_format(connection, self.name) != migrations.FORMAT:
                    migrations.migrate(connection, self.name)
        except KenningError:
            self.close()
            raise

    def _new_connection(self) -> Driver:
        connection = psycopg.connect(autocommit=True, **self._parameters)
        connection.adapters.register_dumper(str, _TextDumper)
        connection.adapters.register_loader("text", _TextLoader)
        connection.execute(_SESSION.format(LEASE_SECONDS).encode())
        return connection

    @contextmanager
    def borrowed(self, is_last_try: bool = True) -> Iterator[Driver]:
        """If the connection turns out to be broken, the block just ends, unless this is the last try."""
        with self._explaining(), closing(self._engine.raw_connection()) as pooled:
            connection = cast(Driver, pooled.driver_connection)
            try:
                yield connection
            except psycopg.Error:
                if is_last_try or not connection.closed:
                    raise
            finally:
                if connection.pgconn.transaction_status != TransactionStatus.IDLE:
                    pooled.invalidate()
                    self._engine.dispose()  # The idle ones are likely to be broken too.

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        _Reader(self).execute("SELECT 1", ())
        with self._explaining(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[Connection]:
        with self._writers, self.connect() as connection, connection.begin():
            connection.exec_driver_sql(f"BEGIN; SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Cursor]:
        yield _Reader(self)

    @contextmanager
    def writing(self, space_id: int) -> Iterator[Cursor]:
        with self._turns[space_id], self._writers:
            for is_last in (False, True):
                with self.borrowed(is_last) as connection:
                    transaction = _Transaction(connection)
                    transaction.raw.execute(f"BEGIN; {_HOLD.format(space_id)}".encode(), prepare=False).nextset()
                    # From here on nothing is tried again.
                    with self._explaining(), _committed(connection), transaction.raw:
                        if not transaction.fetchall():
                            raise Unavailable(ERASED)
                        yield transaction
                    return

    def hold(self, cursor: Cursor, space_id: int) -> None:
        if isinstance(cursor, _Transaction) and not cursor.raw.closed:
            cursor.raw.execute(_HOLD.format(space_id).encode(), prepare=False)

    def inserted(self, cursor: Cursor, sql: str, rows: Sequence[Sequence[Any]]) -> list[int]:
        return sorted(id for (id,) in cast(_Transaction, cursor).executemany(sql, rows))

    def version_after(self, version: int) -> int:
        """By the clock, so that none is used twice when the database is restored, and an index can tell that it was."""
        return max(version + 1, time.time_ns() // 1000)

    @contextmanager
    def lease(self, space_id: int, work: str) -> Iterator[bool]:
        """An advisory lock, on a connection that holds all of this server's, and ends with it."""
        key = f"{space_id:d}, {zlib.crc32(work.encode()) >> 1}"
        is_ours = self._on_leases(f"SELECT pg_try_advisory_lock({key})")
        try:
            yield is_ours
        finally:
            if is_ours:
                with suppress(Disconnected):
                    self._on_leases(f"SELECT pg_advisory_unlock({key})")

    def renew_leases(self) -> None:
        self._on_leases("SELECT true")

    def _on_leases(self, sql: str) -> bool:
        with self._leasing, self._explaining():
            if self._leases:
                with suppress(psycopg.Error):
                    return bool(self._leases.execute(sql.encode(), prepare=False).fetchall()[0][0])
                self._leases.close()
            self._leases = self._new_connection()
            self._leases.execute(f"SET idle_session_timeout = '{LEASE_SECONDS}s'".encode())
            return bool(self._leases.execute(sql.encode()).fetchall()[0][0])

    def scrub(self, rebuild: bool = False) -> None:
        """Its vacuum reuses the room in its own time, and its write-ahead log is not ours to clear."""

    def close(self) -> None:
        self._engine.dispose()
        if self._leases:
            self._leases.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError:
            raise Unavailable(f"Every connection to {self.name} is busy. Try again.") from None
        except (psycopg.Error, exc.DBAPIError) as error:
            raise self._explained(getattr(error, "orig", error)) from None

    def _explained(self, error: Any) -> Exception:
        """The driver's own error is left behind: its details quote users' rows."""
        state, said = error.sqlstate or "", error.diag.message_primary or str(error).partition("\n")[0]
        if state == "54000":
            return TooLarge("On PostgreSQL an address, a path or a name may take at most 2,600 bytes.")
        if state in ("53100", "58030"):
            return Unavailable(f"The disk of {self.name} is full or cannot be written. What was stored is safe.")
        if state == "42501":
            return Unavailable(f"{self.name} refuses this role ({said}). Make it the database's owner.")
        if isinstance(error, psycopg.OperationalError) or state in ("25006", "25P03", "57P05"):
            return Disconnected(f"{self.name} cannot be used now ({said.rstrip('.')}).")
        return RuntimeError(f"PostgreSQL answered {type(error).__name__}: {said}")


@lru_cache(256)
def _widened(insert: str, rows: int) -> bytes:
    """From one row to several."""
    head, row, tail = re.split(r"(\(\$1\b[^)]*\))", insert)
    numbers = count(1)
    return (head + re.sub(r"\d+", lambda _: str(next(numbers)), ",".join([row] * rows)) + tail).encode()


@contextmanager
def _committed(connection: Driver) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(psycopg.Error):
            connection.rollback()
        raise
    if connection.execute("COMMIT").statusmessage != "COMMIT":
        raise Unavailable("PostgreSQL refused a part of the write, so none of it was stored.")


def _parsed(url: str) -> dict[str, Any]:
    """With a stray @ or /, a piece of the password would pass for the host, and be shown. So it would in an error."""
    with suppress(psycopg.Error, UnicodeError):
        if _URL.fullmatch(url):
            return conninfo_to_dict(url)
    raise Invalid(_BAD_URL)
