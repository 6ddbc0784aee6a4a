"""Builds the statements that begin a transaction and take the locks that order the writers.

Hooks share one advisory lock, so turns do not wait for each other. The engine (a driver or a command) takes it
exclusively, so that no turn comes between an apply's checks and its commit.

Any role can take an advisory lock, and keep it. So the engine also locks the one row of `audit_head`, which an
app's role cannot. A rollback can go ahead with that lock alone.
"""

import time

from migrator.store.postgres.connection import PostgresConnection
from migrator.store.sql import Row
from migrator.store.transaction import FAIL_FAST_SECONDS, LockMode

LOCK = int.from_bytes(b"migrator")
BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_SHARED = f"SELECT pg_advisory_xact_lock_shared({LOCK})"
_EXCLUSIVE = f"SELECT pg_advisory_xact_lock({LOCK})"
_AMONG_ENGINES = "SELECT 1 FROM audit_head FOR UPDATE"
_LOCK_OWNERS = f"""SELECT DISTINCT pid, usename, application_name, host(client_addr), virtualtransaction
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE granted AND datname = current_database() AND pid <> pg_backend_pid()
    AND ((locktype = 'advisory' AND classid = {LOCK >> 32} AND objid = {LOCK & 0xFFFFFFFF})
         OR (locktype = 'relation' AND mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock')))"""


def begin_as_hook(timeout: float) -> str:
    return _begin(timeout, _SHARED)


def begin_as_engine(timeout: float, mode: LockMode) -> str:
    if mode is LockMode.ALLOW_HOOKS:
        return _begin(timeout, _AMONG_ENGINES)
    if mode is LockMode.BLOCK_HOOKS_OR_FAIL_FAST:
        timeout = FAIL_FAST_SECONDS
    return _begin(timeout, _EXCLUSIVE, _AMONG_ENGINES)


def begin_creation(timeout: float) -> str:
    """Returns the statements that begin the creation of a store, which has no `audit_head` to lock yet."""
    return _begin(timeout, _EXCLUSIVE)


def _begin(timeout: float, *locks: str) -> str:
    return "; ".join(
        (
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            f"SET LOCAL lock_timeout = {int(timeout * 1000) or 1}",
            # A writer that freezes or loses its network must not keep its locks.
            "SET LOCAL idle_in_transaction_session_timeout = '8s'",
            # The first released hook does not set this, so the triggers know to correct its times.
            "SET LOCAL migrator.clock = 'store'",
            *locks,
        )
    )


def describe_lock_owners(sql: PostgresConnection) -> str:
    """Describes the connections that keep a lock. It looks twice, to leave out the turns that come and go."""
    earlier = set(sql.rows(_LOCK_OWNERS))
    time.sleep(0.2)
    lasting = sorted(earlier.intersection(sql.rows(_LOCK_OWNERS)))
    return "; ".join(map(_describe, lasting[:5]))


def _describe(owner: Row) -> str:
    pid, role, application, address, _ = owner
    facts = (f"role {role}", application, address and f"from {address}")
    return f"backend {pid} ({', '.join(filter(None, facts))})"
