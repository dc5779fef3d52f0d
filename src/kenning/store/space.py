"""The handle that every query goes through. It sees one space's rows and no others."""

import hmac
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, Row, Table, bindparam, func, select

from kenning.store.database import Database
from kenning.store.schema import changes, spaces

Record = Row[*tuple[Any, ...]]
_Shape = tuple[tuple[str, str], ...]
_MOST_IN_LIST = 10_000

_VERSION = select(spaces.c.version).where(spaces.c.id == bindparam("space"))
_NEXT_VERSION = (
    spaces.update().where(spaces.c.id == bindparam("space")).values(version=spaces.c.version + 1)
).returning(spaces.c.version)


class Space:
    def __init__(self, database: Database, account: str = "default", owner: str = "default") -> None:
        self.database, self.account, self.owner = database, account, owner
        mine = select(spaces).where(spaces.c.account == account, spaces.c.owner == owner)
        with database.reading() as connection:
            row = connection.execute(mine).first()
        if row is None:
            with database.writing() as connection:
                if connection.execute(mine).first() is None:
                    new = {"secret": secrets.token_bytes(32), "epoch": secrets.token_hex(16), "version": 0}
                    connection.execute(spaces.insert().values(account=account, owner=owner, **new))
                row = connection.execute(mine).one()
        self.id: int = row.id
        self.epoch: str = row.epoch
        self._secret: bytes = row.secret
        self.unacknowledged: list[int] = []
        """The versions of writes by this process that have not yet returned."""
        self.listeners: list[Callable[[int], None]] = []
        """Called after each write by this process that changed passages or vectors, with how many."""

    @contextmanager
    def read(self) -> Iterator["Rows"]:
        with self.database.reading() as connection:
            yield Rows(self, connection)

    @contextmanager
    def write(self) -> Iterator["Rows"]:
        """One transaction, durable once the block ends."""
        version = None
        try:
            with self.database.writing() as connection:
                rows = Rows(self, connection)
                yield rows
                if rows.changed:
                    version = connection.execute(_NEXT_VERSION, {"space": self.id}).scalar_one()
                    self.unacknowledged.append(version)
                    rows.put(changes, [{"version": version, "passage_id": id} for id in rows.changed])
            for listener in self.listeners if rows.changed else ():
                listener(len(rows.changed))
        finally:
            if version is not None:
                self.unacknowledged.remove(version)

    def identify(self, key: str) -> bytes:
        return hmac.digest(self._secret, key.encode(), "sha256")[:16]


class Rows:
    """Queries on one space.

    A filter is `column=value`, where None means IS NULL and a list means IN, or `column__gt=value`, likewise `ge`,
    `lt`, `le` and `ne`. A statement is built once for each shape of call: building costs more than running.
    """

    def __init__(self, space: Space, connection: Connection) -> None:
        self.space = space
        self.changed: set[int] = set()
        """Add the id of each passage that a write adds, alters or removes: the index follows these."""
        self._connection = connection

    def version(self) -> int:
        version: int = self._connection.execute(_VERSION, {"space": self.space.id}).scalar_one()
        return version

    def all(
        self, table: Table, columns: str = "", order: str = "", limit: int | None = None, **filters: Any
    ) -> list[Record]:
        """`columns` and `order` are names joined by spaces; `-name` sorts downward."""
        statement = _select(table, columns, order, limit is not None, _shape(filters))
        return [row for values in self._bind(filters) for row in self._run(statement, values | {"limit": limit})]

    def first(self, table: Table, columns: str = "", order: str = "", **filters: Any) -> Record | None:
        return next(iter(self.all(table, columns, order, 1, **filters)), None)

    def column(
        self, table: Table, name: str, /, order: str = "", limit: int | None = None, **filters: Any
    ) -> list[Any]:
        return [row[0] for row in self.all(table, name, order, limit, **filters)]

    def count(self, table: Table, **filters: Any) -> int:
        statement = _count(table, _shape(filters))
        return sum(self._run(statement, values)[0][0] for values in self._bind(filters))

    def add(self, table: Table, /, **values: Any) -> int:
        return self.add_all(table, [values])[0]

    def add_all(self, table: Table, rows: Sequence[dict[str, Any]]) -> list[int]:
        """Insert rows, and return their ids, which rise in the same order."""
        if not rows:
            return []
        owned = [row | {"space_id": self.space.id} for row in rows]
        return sorted(self._connection.execute(_insert(table, True), owned).scalars())

    def put(self, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        """Insert rows into a table that has no ids."""
        if rows:
            self._connection.execute(_insert(table, False), [row | {"space_id": self.space.id} for row in rows])

    def update(self, table: Table, values: dict[str, Any], **filters: Any) -> None:
        for bound in self._bind(filters):
            self._connection.execute(_update(table, _shape(filters)), values | bound)

    def delete(self, table: Table, **filters: Any) -> None:
        for bound in self._bind(filters):
            self._connection.execute(_delete(table, _shape(filters)), bound)

    def _run(self, statement: Executable, values: dict[str, Any]) -> Sequence[Record]:
        return self._connection.execute(statement, values).all()

    def _bind(self, filters: dict[str, Any]) -> Iterable[dict[str, Any]]:
        """One set of parameters; or several, when a list is longer than a statement may hold."""
        values = {f"_{name}": value for name, value in filters.items() if value is not None}
        values["_space"] = self.space.id
        for name, value in values.items():
            if isinstance(value, list) and not 0 < len(value) <= _MOST_IN_LIST:
                return [values | {name: value[at : at + _MOST_IN_LIST]} for at in range(0, len(value), _MOST_IN_LIST)]
        return [values]


def _shape(filters: dict[str, Any]) -> _Shape:
    return tuple(
        (name, "null" if value is None else "in" if isinstance(value, list) else "") for name, value in filters.items()
    )


def _conditions(table: Table, shape: _Shape) -> list[ColumnElement[bool]]:
    conditions = [table.c.space_id == bindparam("_space")]
    for name, form in shape:
        column_name, _, operator = name.partition("__")
        column = table.c[column_name]
        if form == "null":
            conditions.append(column.is_(None))
        elif form == "in":
            conditions.append(column.in_(bindparam(f"_{name}", expanding=True)))
        else:
            conditions.append(getattr(column, f"__{operator or 'eq'}__")(bindparam(f"_{name}")))
    return conditions


@cache
def _select(table: Table, columns: str, order: str, limited: bool, shape: _Shape) -> Executable:
    statement = select(*(table.c[name] for name in columns.split() or table.c.keys())).where(*_conditions(table, shape))
    statement = statement.order_by(*(table.c[n[1:]].desc() if n[0] == "-" else table.c[n] for n in order.split()))
    return statement.limit(bindparam("limit")) if limited else statement


@cache
def _count(table: Table, shape: _Shape) -> Executable:
    return select(func.count()).select_from(table).where(*_conditions(table, shape))


@cache
def _insert(table: Table, returning: bool) -> Executable:
    return table.insert().returning(table.c.id) if returning else table.insert()


@cache
def _update(table: Table, shape: _Shape) -> Executable:
    return table.update().where(*_conditions(table, shape))


@cache
def _delete(table: Table, shape: _Shape) -> Executable:
    return table.delete().where(*_conditions(table, shape))
