"""Copies a database to another, of either kind."""

from collections.abc import Callable

from sqlalchemy import Connection, RowMapping, Table, func, insert, select, text

from plantwatch.core.store.database import Store, all_tables

Filter = Callable[[Table, RowMapping], bool]


def copy_rows(source: Store, target: Store, keep: Filter = lambda *_: True) -> None:
    """The rows to `keep` as of one moment, in one transaction. An id that was given once stays used."""
    with source.engine.connect() as reader, target.write() as db:
        if reader.dialect.name == "postgresql":  # SQLite's transactions always see one moment
            reader.execution_options(isolation_level="REPEATABLE READ")
        for table in all_tables().sorted_tables:
            query = select(table).order_by(table.c.id).execution_options(yield_per=16)
            with reader.execute(query) as found:
                for rows in found.mappings().partitions():
                    if kept := [dict(row) for row in rows if keep(table, row)]:
                        db.connection().execute(insert(table), kept)
            reserve_ids(db.connection(), table, _last_id(reader, table))


def reserve_ids(connection: Connection, table: Table, last: int) -> None:
    """Make the table's next id greater than `last`."""
    if last <= _last_id(connection, table):
        return
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), last)))
    else:
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        adding = text("INSERT INTO sqlite_sequence VALUES (:name, :last)")
        connection.execute(adding, {"name": table.name, "last": last})


def _last_id(connection: Connection, table: Table) -> int:
    query = "SELECT seq FROM sqlite_sequence WHERE name = :name"
    if connection.dialect.name == "postgresql":
        query = (
            "SELECT last_value FROM pg_sequences "
            "WHERE format('%I.%I', schemaname, sequencename) = pg_get_serial_sequence(:name, 'id')"
        )
    return connection.scalar(text(query), {"name": table.name}) or 0
