"""A database of an earlier format ends with the same schema as a new one."""

import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import inspect
from support import ROOT

from kenning.store.sqlite import SQLite


def described(path):
    with closing(SQLite(path)) as database, database.connect() as connection:
        found = inspect(connection)
        parts = (found.get_columns, found.get_indexes, found.get_foreign_keys, found.get_unique_constraints)
        return {
            table: [sorted(json.dumps(one, default=str) for one in part(table)) for part in parts]
            for table in found.get_table_names()
        }


@pytest.mark.parametrize("dump", sorted((ROOT / "tests/formats").glob("*.sql")), ids=lambda path: path.stem)
def test_an_old_format_ends_with_the_schema_of_a_new_one(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(dump.read_text(encoding="utf-8"))
    assert described(tmp_path / "old.db") == described(tmp_path / "new.db")
