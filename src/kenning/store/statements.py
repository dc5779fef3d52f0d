"""SQL for the simple statements that the use cases need, compiled once for each shape of call.

SQLAlchemy writes the SQL and converts the values, but the driver's cursor runs it: SQLAlchemy's own execution takes
several times as long as an indexed query, and a recall makes eight.

A filter is `column=value`, where None means IS NULL and a list means IN, or `column__gt=value`; likewise `ge`, `lt`,
`le` and `ne`. Both engines give the same answers: NULL sorts first, and text by its bytes.
"""

import json
import re
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any

from sqlalchemy import JSON, ClauseElement, Column, ColumnElement, Dialect, Integer, Table, func, literal_column, select

from kenning.store.database import to_json

Record = Any
"""A named tuple of the columns that were asked for."""
Shape = tuple[tuple[str, str], ...]
_Converters = list[tuple[int, Callable[[Any], Any]]]
_MOST_IN_LIST = 10_000
_VALUE: ColumnElement[Any] = literal_column("?")
_LIST: ColumnElement[Any] = literal_column("({})")


@dataclass(frozen=True)
class Statement:
    sql: str
    writers: _Converters
    """For the values that it stores."""
    readers: _Converters
    record: Callable[[Iterable[Any]], Record]
    takes_arrays: bool
    """Whether a list is passed as one value."""

    def stored(self, values: Iterable[Any]) -> list[Any]:
        return _converted(values, self.writers)

    def records(self, rows: list[Any]) -> list[Record]:
        return list(map(self.record, (_converted(row, self.readers) for row in rows) if self.readers else rows))

    def filtered(self, filters: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
        """The SQL and its values: once; or several times, if a list is too long; or never, if one is empty."""
        values, lists = [], []
        for name, value in filters.items():
            if not isinstance(value, list):
                values += [] if value is None else [value]
            elif self.takes_arrays and value:
                values.append(value)
            elif 0 < len(value) <= _MOST_IN_LIST:
                values += value
                lists.append(",".join("?" * len(value)))
            else:
                for start in range(0, len(value), _MOST_IN_LIST):
                    yield from self.filtered(filters | {name: value[start : start + _MOST_IN_LIST]})
                return
        yield self.sql.format(*lists) if lists else self.sql, values


def shape(filters: dict[str, Any]) -> Shape:
    return tuple([(name, "null" if v is None else "in" if isinstance(v, list) else "") for name, v in filters.items()])


@cache
def selecting(dialect: Dialect, table: Table, names: str, order: str, where: Shape, is_whole: bool) -> Statement:
    """`names` and `order` are joined by spaces, and `-name` sorts downward. `is_whole` says that it has no limit."""
    columns = [table.c[name] for name in names.split() or table.c.keys()]
    sorting = [_sorted(table.c[name.removeprefix("-")], name[0] == "-") for name in order.split()]
    if _is_postgres(dialect) and (sorting or is_whole):  # Otherwise an update would change a row's place.
        sorting += [key for key in table.primary_key if key.name not in order.replace("-", "").split()]
    return _compile(dialect, select(*columns).where(*_conditions(table, where)).order_by(*sorting), read=columns)


@cache
def counting(dialect: Dialect, table: Table, where: Shape) -> Statement:
    return _compile(dialect, select(func.count()).select_from(table).where(*_conditions(table, where)))


@cache
def totalling(dialect: Dialect, table: Table, names: str, where: Shape) -> Statement:
    sizes = (c if isinstance(c.type, Integer) else func.length(c) for c in map(table.c.__getitem__, names.split()))
    return _compile(dialect, select(*map(func.sum, sizes)).where(*_conditions(table, where)))


@cache
def inserting(dialect: Dialect, table: Table, names: tuple[str, ...]) -> Statement:
    """Its values go in the order of the table's columns, and so do an update's."""
    insert = table.insert().values(dict.fromkeys(names, _VALUE)).inline()
    return _compile(dialect, insert.returning(table.c.id) if "id" in table.c else insert, [table.c[n] for n in names])


@cache
def updating(dialect: Dialect, table: Table, names: tuple[str, ...], where: Shape) -> Statement:
    update = table.update().values(dict.fromkeys(names, _VALUE)).where(*_conditions(table, where))
    return _compile(dialect, update, [table.c[name] for name in names])


@cache
def deleting(dialect: Dialect, table: Table, where: Shape) -> Statement:
    return _compile(dialect, table.delete().where(*_conditions(table, where)))


@cache
def in_order(table: Table, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(names, key=table.c.keys().index))


def _is_postgres(dialect: Dialect) -> bool:
    return dialect.name == "postgresql"


def _sorted(column: Column[Any], downward: bool) -> ColumnElement[Any]:
    plain = column.desc() if downward else column.asc()
    return (plain.nulls_last() if downward else plain.nulls_first()) if column.nullable else plain


def _conditions(table: Table, where: Shape) -> Iterator[ColumnElement[bool]]:
    for name, form in where:
        column, _, operator = name.partition("__")
        if name == "space_id" and ("id", "in") in where:
            # With no statistics, SQLite would read the whole space's index rather than look up ten ids.
            yield literal_column("+space_id") == _VALUE
        elif form == "null":
            yield table.c[column].is_(None)
        elif form == "in":
            yield table.c[column].bool_op("IN")(_LIST)
        else:
            yield getattr(table.c[column], f"__{operator or 'eq'}__")(_VALUE)


def _compile(
    dialect: Dialect, clause: ClauseElement, written: Sequence[Column[Any]] = (), read: Sequence[Column[Any]] = ()
) -> Statement:
    sql, numbers = str(clause.compile(dialect=dialect)), count(1)
    writers: list[Any] = [column.type.dialect_impl(dialect).bind_processor(dialect) for column in written]
    readers: list[Any] = [column.type.dialect_impl(dialect).result_processor(dialect, None) for column in read]
    if _is_postgres(dialect):  # Its driver converts all but JSON, which is held as text.
        sql = re.sub(r"\?", lambda _: f"${next(numbers)}", sql.replace("IN ({})", "= ANY(?)"))
        writers = [isinstance(c.type, JSON) and partial(_dumped, c.type.none_as_null) for c in written]
        readers = [isinstance(c.type, JSON) and _loaded for c in read]
    record = namedtuple("Record", [column.name for column in read])  # type: ignore[misc]
    present = ([(at, convert) for at, convert in enumerate(some) if convert] for some in (writers, readers))
    return Statement(sql, next(present), next(present), partial(tuple.__new__, record), _is_postgres(dialect))


def _dumped(none_as_null: bool, value: Any) -> str | None:
    return None if value is None and none_as_null else to_json(value)


def _loaded(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def _converted(values: Iterable[Any], converters: _Converters) -> list[Any]:
    row = list(values)
    for at, convert in converters:
        row[at] = convert(row[at])
    return row
