import pytest
from sqlalchemy import create_engine

from kenning.store import schema, statements

WITH_IDS = [table for table in schema.metadata.sorted_tables if "id" in table.c and "space_id" in table.c]


@pytest.mark.parametrize("table", WITH_IDS, ids=str)
def test_a_list_of_ids_is_looked_up_and_the_space_is_not_scanned(table):
    schema.metadata.create_all(engine := create_engine("sqlite://"))
    filters = {"id": list(range(100)), "space_id": 1}
    statement = statements.selecting(engine.dialect, table, "", "", statements.shape(filters), False)
    with engine.connect() as connection:
        ((sql, values),) = statement.filtered(filters)
        assert "INTEGER PRIMARY KEY" in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", tuple(values)).one()[3]
