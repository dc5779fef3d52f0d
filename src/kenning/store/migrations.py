"""Bring a database to this release's format."""

from collections.abc import Callable

from sqlalchemy import Connection, inspect, select
from sqlalchemy.schema import CreateColumn

from kenning.errors import Unavailable
from kenning.records import now
from kenning.store.schema import about, accounts, metadata


def _add_what_is_missing(connection: Connection) -> None:
    """New tables, indexes and columns. A new column of an old table must be nullable, or have a `server_default`."""
    metadata.create_all(connection)
    for table in metadata.sorted_tables:
        present = {column["name"] for column in inspect(connection).get_columns(table.name)}
        for column in (column for column in table.c if column.name not in present):
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD {CreateColumn(column).compile(connection)}")
        for index in table.indexes:
            index.create(connection, checkfirst=True)


# Step n takes format n to format n + 1. A new database is made in the latest format directly.
STEPS: list[Callable[[Connection], None]] = [_add_what_is_missing]
FORMAT = len(STEPS) + 1


def stored_format(connection: Connection, name: str) -> int | None:
    """None for an empty database. Refuses one that this release must not touch."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return None
    if about.name not in tables:
        raise Unavailable(f"{name} is another program's database. Give Kenning an empty one, or another home.")
    found: int = connection.execute(select(about.c.format)).scalar_one()
    if found > FORMAT:
        raise Unavailable(
            f"{name} was written by a newer Kenning (format {found}; this release reads up to {FORMAT}). "
            "Upgrade Kenning to open it. Nothing was changed."
        )
    return found


def migrate(connection: Connection, name: str) -> None:
    """Call inside the transaction that holds the database's write lock."""
    found = stored_format(connection, name)
    if found is None:
        metadata.create_all(connection)
        connection.execute(about.insert().values(format=FORMAT))
        connection.execute(accounts.insert().values(name="default", created_at=now()))
        return
    for step in STEPS[found - 1 :]:
        step(connection)
    connection.execute(about.update().values(format=FORMAT))
