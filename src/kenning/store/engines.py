"""Open a home's database, on the engine that it uses."""

from importlib.util import find_spec

from kenning.errors import Unavailable
from kenning.home import Home, proof, write_private
from kenning.store.database import Database
from kenning.store.sqlite import SQLite


def open_database(home: Home, url: str) -> Database:
    """With no URL it is the home's own file, unless that would quietly part a team's server from the team."""
    if not url:
        if home.last_database.exists():
            raise Unavailable(
                f"This home's server uses {home.last_database.read_text(encoding='utf-8')}, and was not told its URL. "
                f"Give --database or the setting database; or, to use a file of its own, delete {home.last_database}."
            )
        return SQLite(home.database)
    if not find_spec("psycopg"):
        raise Unavailable('PostgreSQL needs the postgres extra. In Kenning\'s source, run `pip install ".[postgres]"`.')
    from kenning.store.postgres import PostgreSQL

    database = PostgreSQL(url, server=proof(home.key(), "server", 0)[:16])
    write_private(home.last_database, database.name.encode())
    return database
