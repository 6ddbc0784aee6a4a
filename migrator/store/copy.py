"""Copies a SQLite store into an empty one, in one transaction on each."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from migrator.core.audit import Actor
from migrator.core.errors import ConflictError, InputError
from migrator.store.sql import placeholders
from migrator.store.sqlite.connection import translate_errors
from migrator.store.tables.groups import TABLES
from migrator.store.transaction import Tx

_SIGNS_OF_USE = """SELECT 'A turn is open' FROM turns WHERE ended_at IS NULL AND lease_until > ?
    UNION ALL SELECT 'Run ' || id || ' is ' || status FROM runs
    WHERE status IN ('running', 'waiting') OR rollback_due IS NOT NULL"""


def copy_store(tx: Tx, path: Path, actor: Actor) -> dict[str, int]:
    """Copies the SQLite store at `path` into `tx`, and returns the number of rows in each table.

    Raises InputError if `tx` is not empty, and ConflictError if the SQLite store is still in use.
    """
    if tx.sql.rows("SELECT 1 FROM instructions UNION ALL SELECT 1 FROM transcripts LIMIT 1"):
        raise InputError("The PostgreSQL store is not empty.", hint="Copy into a new database.")
    for table in ("events", "audit_head", "outlets", "store_id"):  # even an empty store has rows in these
        tx.sql.run(f"DELETE FROM {table}")
    with translate_errors(path), closing(sqlite3.connect(path, timeout=5, isolation_level=None)) as source:
        source.execute("BEGIN IMMEDIATE")
        if busy := source.execute(_SIGNS_OF_USE, [time.time()]).fetchone():
            hint = "Stop the app and pause any run first: what they wrote afterwards would be left behind."
            raise ConflictError(f"{busy[0]}, so the store is still in use.", hint=hint)
        if source.execute("SELECT 1 FROM rehearsals").fetchone():
            tx.runs.allow_rehearsals_beside_runs()
        for table in TABLES:
            rows = source.execute(f"SELECT * FROM {table}")
            names = [column[0] for column in rows.description]
            tx.sql.run_many(
                f"INSERT INTO {table} ({', '.join(names)}) VALUES ({placeholders(len(names))})", rows
            )
    tx.sql.update_statistics()
    counts = {table: tx.sql.rows(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES}
    tx.events.add(tx.now, "copied", actor, "from SQLite", None)
    return counts
