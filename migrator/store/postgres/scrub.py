"""Keeps removed content out of the server's data files. It cannot reach the server's write-ahead log or backups."""

import time

from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from migrator.store.postgres.connection import PostgresConnection
from migrator.store.tables.groups import SCRUBBED_TABLES

# This reads pg_locks, since pg_stat_activity hides most of what other roles do.
_TRANSACTIONS = """SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'virtualxid' AND datname = current_database() AND pid <> pg_backend_pid()"""
_WAIT_SECONDS = 10


def rewrite_content_tables(sql: PostgresConnection) -> bool:
    """Rewrites the tables that contain conversations, so that deleted rows leave the disk.

    Returns False if a transaction that can still see those rows, or that uses one of the tables, went on too long.
    """
    if not _wait_for_older_transactions(sql):
        return False
    return all(_rewrite(sql, table) for table in SCRUBBED_TABLES)


def _wait_for_older_transactions(sql: PostgresConnection) -> bool:
    """Waits for the transactions that are open now to end. Returns whether they did in time."""
    older = set(sql.rows(_TRANSACTIONS))
    deadline = time.monotonic() + _WAIT_SECONDS
    while older.intersection(sql.rows(_TRANSACTIONS)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _rewrite(sql: PostgresConnection, table: str) -> bool:
    """Rewrites a table as soon as nobody is using it. Returns whether that happened in time.

    It retries and never queues for the table's lock, since every other user of the table would queue behind it.
    """
    file_query = f"SELECT pg_relation_filenode('{table}')"
    old_file = sql.rows(file_query)

    def try_to_rewrite() -> bool:
        sql.run(f"VACUUM (FULL, ANALYZE, SKIP_LOCKED) {table}")
        return sql.rows(file_query) != old_file

    retrying = Retrying(
        retry=retry_if_not_result(bool),
        wait=wait_fixed(0.01),
        stop=stop_after_delay(_WAIT_SECONDS),
        retry_error_callback=lambda _: False,
    )
    return retrying(try_to_rewrite)


def keep_content_out_of_statistics(sql: PostgresConnection) -> None:
    """Stops the query planner from sampling conversation text into its catalogue, where an erasure would not reach it."""
    query = """SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = current_schema()
        AND data_type = 'text' AND column_name <> 'target' AND column_name !~ '_id$'"""
    for table, column in sql.rows(query):
        if table in SCRUBBED_TABLES:
            sql.run(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
