"""Bring a database to this release's format."""

from collections.abc import Callable

from sqlalchemy import Connection, inspect, select

from kenning.errors import Unavailable
from kenning.records import now
from kenning.store.schema import about, accounts, metadata

# Step n takes format n to format n + 1. A new database is made in the latest format directly.
STEPS: list[Callable[[Connection], None]] = []
FORMAT = len(STEPS) + 1


def stored_format(connection: Connection) -> int | None:
    """None for an empty database. Refuses one that this release must not touch."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return None
    name = connection.engine.url.database
    if about.name not in tables:
        raise Unavailable(f"{name} is another program's database. Move it away, or set KENNING_HOME elsewhere.")
    found: int = connection.execute(select(about.c.format)).scalar_one()
    if found > FORMAT:
        raise Unavailable(
            f"{name} was written by a newer Kenning (format {found}; this release reads up to {FORMAT}). "
            "Upgrade Kenning to open it. Nothing was changed."
        )
    return found


def migrate(connection: Connection) -> None:
    """Call inside the transaction that holds the database's write lock."""
    found = stored_format(connection)
    if found is None:
        metadata.create_all(connection)
        connection.execute(about.insert().values(format=FORMAT))
        connection.execute(accounts.insert().values(name="default", created_at=now()))
        return
    for step in STEPS[found - 1 :]:
        step(connection)
    connection.execute(about.update().values(format=FORMAT))
