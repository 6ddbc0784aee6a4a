"""The locks that order the writers.

Hooks share one advisory lock, so turns do not wait for each other. The engine takes it alone, so that no turn comes
between an apply's checks and its commit. Any role can take an advisory lock, and keep it. So the engine's writers also
lock the one row of `audit_head`, which an app's role cannot, and a rollback can make do with that alone.
"""

import time

from migrator.store.postgres.connection import PostgresConnection
from migrator.store.sql import Row
from migrator.store.transaction import SOON, Hooks

LOCK = int.from_bytes(b"migrator")
READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_SHARED = f"SELECT pg_advisory_xact_lock_shared({LOCK})"
_ALONE = f"SELECT pg_advisory_xact_lock({LOCK})"
_AMONG_ENGINES = "SELECT 1 FROM audit_head FOR UPDATE"
_HOLDERS = f"""SELECT DISTINCT pid, usename, application_name, host(client_addr), virtualtransaction
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE granted AND datname = current_database() AND pid <> pg_backend_pid()
    AND ((locktype = 'advisory' AND classid = {LOCK >> 32} AND objid = {LOCK & 0xFFFFFFFF})
         OR (locktype = 'relation' AND mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock')))"""


def begin_as_hook(timeout: float) -> str:
    return _begin(timeout, _SHARED)


def begin_as_engine(timeout: float, hooks: Hooks) -> str:
    if hooks is Hooks.LET_IN:
        return _begin(timeout, _AMONG_ENGINES)
    return _begin(SOON if hooks is Hooks.SHUT_OUT_OR_FAIL_SOON else timeout, _ALONE, _AMONG_ENGINES)


def begin_creation(timeout: float) -> str:
    """There is no `audit_head` yet."""
    return _begin(timeout, _ALONE)


def _begin(timeout: float, *locks: str) -> str:
    return "; ".join(
        (
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            f"SET LOCAL lock_timeout = {int(timeout * 1000) or 1}",
            # A writer that freezes or loses its network must not keep its locks.
            "SET LOCAL idle_in_transaction_session_timeout = '8s'",
            # The guards tell the first released hook by its not saying this.
            "SET LOCAL migrator.clock = 'store'",
            *locks,
        )
    )


def name_holders(sql: PostgresConnection) -> str:
    """Describes the connections that keep a lock. It looks twice, to leave out the turns that come and go."""
    earlier = set(sql.rows(_HOLDERS))
    time.sleep(0.2)
    return "; ".join(map(_describe, sorted(earlier.intersection(sql.rows(_HOLDERS)))[:5]))


def _describe(holder: Row) -> str:
    pid, role, application, address, _ = holder
    facts = (f"role {role}", application, address and f"from {address}")
    return f"backend {pid} ({', '.join(filter(None, facts))})"
