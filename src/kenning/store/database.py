"""What the store asks of an engine. `sqlite.py` and `postgres.py` are the two that answer."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Protocol

from sqlalchemy import Connection, Dialect

ERASED = "This user's memory was deleted a moment ago."
to_json = partial(json.dumps, ensure_ascii=False)


class Cursor(Protocol):
    def execute(self, sql: str, values: Sequence[Any], /) -> "Cursor": ...
    def executemany(self, sql: str, rows: Sequence[Sequence[Any]], /) -> object: ...
    def fetchall(self) -> list[Any]: ...


class Database(ABC):
    name: str
    """Fit to show: it holds no password."""
    dialect: Dialect
    is_shared = False
    """Whether other servers may be using it too."""
    server = ""
    """If so, what tells this one from them."""

    @abstractmethod
    def connect(self) -> AbstractContextManager[Connection]:
        """SQLAlchemy's own connection, for what is done once."""

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[Connection]:
        """The same, in a transaction that no other such runs beside."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Cursor]:
        """Each statement sees all that was committed before it."""

    @abstractmethod
    def writing(self, space_id: int) -> AbstractContextManager[Cursor]:
        """A transaction, beside which nobody writes to that space."""

    @abstractmethod
    def hold(self, cursor: Cursor, space_id: int) -> None:
        """Keep other writers out of a second space, until the cursor's transaction ends, if it has one."""

    @abstractmethod
    def scrub(self, rebuild: bool = False) -> None:
        """Clear old copies of deleted rows, as far as the engine allows."""

    @abstractmethod
    def close(self) -> None: ...

    def inserted(self, cursor: Cursor, sql: str, rows: Sequence[Sequence[Any]]) -> list[int]:
        """Run an insert for each row, and return their ids."""
        return [cursor.execute(sql, row).fetchall()[0][0] for row in rows]

    def version_after(self, version: int) -> int:
        return version + 1

    @contextmanager
    def lease(self, space_id: int, work: str) -> Iterator[bool]:
        """Whether this server is the one to do that work now. A lease can be lost at any time, without notice."""
        yield True

    def renew_leases(self) -> None:  # noqa: B027
        """Call every few seconds."""
