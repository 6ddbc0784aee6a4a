"""PostgreSQL's errors, in an operator's words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import errors

from migrator.core.errors import StoreAwayError, StoreBusyError, StoreError, StoreLockedError

# libpq gives no error code for a connection that failed.
_MISTAKEN = re.compile(
    r"password|authenticat|pg_hba|not permitted to log in|permission denied|certificate|support SSL|SSL required"
    r"|does not exist|no such (user|database)|(resolve|translate) host|invalid .*(option|value)|unsupported startup",
    re.IGNORECASE,
)
_FULL = re.compile(r"too many c|connection slots|no more connections|query_wait_timeout", re.IGNORECASE)


@contextmanager
def translate_errors(where: str) -> Iterator[None]:
    """Turns faults of the server into StoreErrors. Any other SQL error is a bug, and stays one."""
    try:
        yield
    except errors.LockNotAvailable:
        raise locked(where, "") from None
    except errors.ReadOnlySqlTransaction:
        raise StoreError(
            f"{where} is read-only.", hint="Give the primary's address, and not a replica's."
        ) from None
    except (errors.InsufficientPrivilege, errors.InvalidSchemaName) as error:
        hint = "An app's role needs `migrator store grant ROLE`, and then serves only the hook."
        raise StoreError(f"{where} refused this role: {_cause(error)}.", hint=hint) from None
    except (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout) as error:
        raise _unusable(where, _cause(error)) from None
    except (errors.DataCorrupted, errors.IndexCorrupted, errors.UndefinedTable) as error:
        raise StoreError(f"{where} is damaged: {_cause(error)}.", hint="Restore it from a backup.") from None


def locked(where: str, holders: str) -> StoreLockedError:
    if not holders:
        return StoreLockedError(f"{where} is locked by another writer.", hint="Wait, then try again.")
    hint = "Wait, or end that connection: SELECT pg_terminate_backend(NUMBER)."
    return StoreLockedError(f"{where} is locked by another writer: {holders}.", hint=hint)


def _unusable(where: str, cause: str) -> StoreError:
    if _FULL.search(cause):
        hint = "See who has them: SELECT usename, count(*) FROM pg_stat_activity GROUP BY 1."
        return StoreBusyError(f"{where} has no free connection: {cause}.", hint=hint)
    if _MISTAKEN.search(cause):
        return StoreError(f"{where} cannot be used: {cause}.", hint="Check its address and password.")
    return StoreAwayError(f"{where} cannot be used: {cause}.")


def _cause(error: psycopg.Error) -> str:
    return (error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".")
