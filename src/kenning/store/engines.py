"""Open a database on the engine that its name calls for."""

from importlib.util import find_spec
from pathlib import Path

from kenning.errors import Unavailable
from kenning.store.database import Database
from kenning.store.sqlite import SQLite


def open_database(where: Path | str) -> Database:
    """A path is an SQLite file, and text is a PostgreSQL URL."""
    if isinstance(where, Path):
        return SQLite(where)
    if not find_spec("psycopg"):
        raise Unavailable('PostgreSQL needs the postgres extra. In Kenning\'s source, run `pip install ".[postgres]"`.')
    from kenning.store.postgres import PostgreSQL

    return PostgreSQL(where)
