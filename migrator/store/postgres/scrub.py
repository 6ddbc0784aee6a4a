"""Keeps removed content out of the server's files. Its own log and backups are beyond this."""

import time

from migrator.store.postgres.connection import PostgresConnection
from migrator.store.tables.groups import CONTENT_TABLES

# From pg_locks, since pg_stat_activity hides most of what other roles do.
_TRANSACTIONS = """SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'virtualxid' AND datname = current_database() AND pid <> pg_backend_pid()"""
_PATIENCE = 10


def rewrite_content_tables(sql: PostgresConnection) -> bool:
    """Returns False if a transaction that can still see the deleted rows, or that uses a table, went on too long."""
    older = set(sql.rows(_TRANSACTIONS))
    deadline = time.monotonic() + _PATIENCE
    while older.intersection(sql.rows(_TRANSACTIONS)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return all(_rewrite(sql, table) for table in CONTENT_TABLES)


def _rewrite(sql: PostgresConnection, table: str) -> bool:
    """It never queues for the table, since every other user of that would queue behind it."""
    file_query = f"SELECT pg_relation_filenode('{table}')"
    old_file = sql.rows(file_query)
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        sql.run(f"VACUUM (FULL, ANALYZE, SKIP_LOCKED) {table}")
        if sql.rows(file_query) != old_file:
            return True
        time.sleep(0.01)
    return False


def keep_content_out_of_statistics(sql: PostgresConnection) -> None:
    """The planner samples values into its catalogue, where an erasure would not reach them."""
    query = """SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = current_schema()
        AND data_type = 'text' AND column_name <> 'target' AND column_name !~ '_id$'"""
    for table, column in sql.rows(query):
        if table in CONTENT_TABLES:
            sql.run(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
