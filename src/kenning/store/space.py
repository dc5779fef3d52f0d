"""The handle that every query goes through. It sees one space's rows, and on request those that its account shares."""

import hmac
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from sqlalchemy import Table, exists, select

from kenning.errors import Unavailable
from kenning.store import statements
from kenning.store.database import ERASED, Cursor, Database
from kenning.store.quota import Quota
from kenning.store.schema import changes, jobs, metadata, spaces, uploads
from kenning.store.statements import Record as Record
from kenning.store.statements import Statement

SHARED = ""
"""The owner of the space that an account shares."""


def everyone(database: Database) -> list[tuple[str, str]]:
    """The account and owner of each space."""
    with database.connect() as connection:
        return [(account, owner) for account, owner in connection.execute(select(spaces.c.account, spaces.c.owner))]


def with_jobs(database: Database, statuses: Sequence[str]) -> Sequence[Record]:
    """The id, account and owner of each space that has such jobs for this server, with their kind."""
    query = select(spaces.c.id, spaces.c.account, spaces.c.owner, jobs.c.kind).join(jobs).distinct()
    is_ours = jobs.c.server.is_(None) | (jobs.c.server == database.server)
    with database.connect() as connection:
        return connection.execute(query.where(jobs.c.status.in_(statuses), is_ours)).all()


def states(database: Database, ids: list[int]) -> dict[int, Record]:
    """The epoch, version and latest purge of those spaces that exist."""
    statement = statements.selecting(database.dialect, spaces, "id epoch version purged", "", (("id", "in"),), False)
    with database.reading() as cursor:
        found = [row for one in statement.filtered({"id": ids}) for row in cursor.execute(*one).fetchall()]
    return {row.id: row for row in statement.records(found)}


def drop_uploads(database: Database, before: int) -> None:
    """Old ones, unless a job may still need them."""
    needed = exists().where(jobs.c.space_id == uploads.c.space_id, jobs.c.status.in_(["pending", "running"]))
    is_unclaimed = uploads.c.scratch.startswith("upload")
    with database.connect() as connection, connection.begin():
        connection.execute(uploads.delete().where(uploads.c.created_at < before, is_unclaimed | ~needed))


class Space:
    def __init__(self, database: Database, account: str, owner: str, shared: "Space | None" = None) -> None:
        self.database, self.account, self.owner, self.shared = database, account, owner, shared
        mine = select(spaces).where(spaces.c.account == account, spaces.c.owner == owner)
        with database.connect() as connection:
            row = connection.execute(mine).first()
        if row is None:
            with database.exclusive() as connection:
                if connection.execute(mine).first() is None:
                    new = {"secret": secrets.token_bytes(32), "epoch": secrets.token_hex(16), "version": 0}
                    connection.execute(spaces.insert().values(account=account, owner=owner, **new))
                row = connection.execute(mine).one()
        self.id: int = row.id
        self.epoch: str = row.epoch
        self._secret: bytes = row.secret
        self.quota = Quota()
        self.on_this_disk = False
        """Whether the paths that its owner names are this machine's. Nobody else's may be opened."""
        self.unacknowledged: dict[int, int] = {}
        """The versions of writes by this process that have not yet returned, each with the one before it."""
        self.listeners: list[Callable[[int], None]] = []
        """Called after each write that changed passages or vectors, with how many. See also `notice`."""
        self.noticed: int = row.version
        """The version up to which they have been called."""
        self._fences: dict[int, Callable[[Rows], None]] = {}

    def exists(self) -> bool:
        """False once another server has erased it."""
        with self.read() as rows:
            return rows.column(spaces, "epoch") == [self.epoch]

    def notice(self) -> None:
        """Tell the listeners of what other servers have written."""
        with self.read() as rows:
            if (version := rows.version()) == self.noticed:
                return
            count, self.noticed = rows.count(changes, version__gt=self.noticed, version__le=version), version
        for listener in self.listeners:
            listener(count)

    @contextmanager
    def fenced(self, check: Callable[["Rows"], None]) -> Iterator[None]:
        """Each write by this thread begins with the check, which stops it by raising."""
        self._fences[thread := threading.get_ident()] = check
        try:
            yield
        finally:
            del self._fences[thread]

    @contextmanager
    def read(self) -> Iterator["Rows"]:
        with self.database.reading() as cursor:
            yield Rows(self, cursor)

    @contextmanager
    def write(self) -> Iterator["Rows"]:
        """One transaction, durable once the block ends."""
        made: list[tuple[Rows, int]] = []
        try:
            with self.database.writing(self.id) as cursor:
                rows = Rows(self, cursor)
                if self._fences and (check := self._fences.get(threading.get_ident())):
                    check(rows)
                yield rows
                for part in (part for part in rows.reached if part.changed):
                    version = self.database.version_after(before := part.version())
                    part.space.unacknowledged[version] = before
                    made.append((part, version))
                    part.update(spaces, {"version": version})
                    part.put(changes, [{"version": version, "passage_id": id} for id in part.changed])
            for part, version in made:
                if part.space.noticed == part.space.unacknowledged.get(version):
                    part.space.noticed = version
                for listener in part.space.listeners:
                    listener(len(part.changed))
        finally:
            for part, version in made:
                part.space.unacknowledged.pop(version, None)

    def erase(self) -> None:
        """Delete the space and all that is in it."""
        with self.write() as rows:
            for table in reversed(metadata.sorted_tables):
                if table is spaces or "space_id" in table.c:
                    rows.delete(table)

    def identify(self, key: str) -> bytes:
        return hmac.digest(self._secret, key.encode(), "sha256")[:16]


class Rows:
    """Queries on one space. `statements` describes the filters."""

    def __init__(self, space: Space, cursor: Cursor) -> None:
        self.space = space
        self.changed: set[int] = set()
        """Add the id of each passage that a write adds, alters or removes: the index follows these."""
        self.reached = [self]
        """These rows, and the account's once they have been asked for."""
        self._cursor, self._dialect = cursor, space.database.dialect

    @cached_property
    def shared(self) -> "Rows":
        """The account's space, in the same transaction. Every write takes it second, so no two wait for each other."""
        if self.space.shared:
            self.space.database.hold(self._cursor, self.space.shared.id)
            self.reached.append(Rows(self.space.shared, self._cursor))
        return self.reached[-1]

    @property
    def both(self) -> tuple["Rows", ...]:
        return (self, self.shared) if self.space.shared else (self,)

    def visible(
        self, table: Table, columns: str = "", order: str = "", limit: int | None = None, **filters: Any
    ) -> list[Record]:
        """Like `all`, followed by the account's rows."""
        return [row for part in self.both for row in part.all(table, columns, order, limit, **filters)]

    def version(self) -> int:
        if found := self.all(spaces, "version"):
            return int(found[0][0])
        raise Unavailable(ERASED)

    def all(
        self, table: Table, columns: str = "", order: str = "", limit: int | None = None, **filters: Any
    ) -> list[Record]:
        filters = self._own(table, filters)
        statement = statements.selecting(self._dialect, table, columns, order, statements.shape(filters), limit is None)
        return statement.records(self._run(statement, filters, "" if limit is None else f" LIMIT {limit:d}"))

    def first(self, table: Table, columns: str = "", order: str = "", **filters: Any) -> Record | None:
        return next(iter(self.all(table, columns, order, 1, **filters)), None)

    def column(
        self, table: Table, name: str, /, order: str = "", limit: int | None = None, **filters: Any
    ) -> list[Any]:
        return [row[0] for row in self.all(table, name, order, limit, **filters)]

    def count(self, table: Table, **filters: Any) -> int:
        filters = self._own(table, filters)
        return sum(
            row[0] for row in self._run(statements.counting(self._dialect, table, statements.shape(filters)), filters)
        )

    def total(self, table: Table, columns: str) -> int:
        """The sum of these columns' numbers, or else of their lengths."""
        filters = self._own(table, {})
        statement = statements.totalling(self._dialect, table, columns, statements.shape(filters))
        return sum(int(one or 0) for one in self._run(statement, filters)[0])

    def add(self, table: Table, /, **values: Any) -> int:
        return self.add_all(table, [values])[0]

    def add_all(self, table: Table, rows: Sequence[dict[str, Any]]) -> list[int]:
        """Insert rows, and return their ids."""
        return self.space.database.inserted(self._cursor, *self._insert(table, rows))

    def put(self, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        """Insert rows into a table that has no ids."""
        if rows:
            self._cursor.executemany(*self._insert(table, rows))

    def update(self, table: Table, values: dict[str, Any], **filters: Any) -> None:
        filters, names = self._own(table, filters), statements.in_order(table, tuple(values))
        statement = statements.updating(self._dialect, table, names, statements.shape(filters))
        self._run(statement, filters, before=statement.stored(values[name] for name in names))

    def delete(self, table: Table, **filters: Any) -> None:
        filters = self._own(table, filters)
        self._run(statements.deleting(self._dialect, table, statements.shape(filters)), filters)

    def _own(self, table: Table, filters: dict[str, Any]) -> dict[str, Any]:
        """Accounts, users and embedders are the server's, and in no space."""
        column = _owner_column(table)
        return filters | {column: self.space.id} if column else filters

    def _insert(self, table: Table, rows: Sequence[dict[str, Any]]) -> tuple[str, list[list[Any]]]:
        if not rows:
            return "", []
        names = statements.in_order(table, tuple(self._own(table, rows[0])))
        statement, owned = statements.inserting(self._dialect, table, names), (self._own(table, row) for row in rows)
        return statement.sql, [statement.stored(map(row.__getitem__, names)) for row in owned]

    def _run(
        self, statement: Statement, filters: dict[str, Any], after: str = "", before: Sequence[Any] = ()
    ) -> list[Any]:
        found = []
        for sql, values in statement.filtered(filters):
            found += self._cursor.execute(sql + after, [*before, *values]).fetchall()
        return found


@cache
def _owner_column(table: Table) -> str:
    return "id" if table is spaces else "space_id" if "space_id" in table.c else ""
