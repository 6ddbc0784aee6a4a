"""Turns PostgreSQL's errors into messages that an operator can act on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import errors

from migrator.core.errors import StoreAwayError, StoreBusyError, StoreError, StoreLockedError

# libpq gives no error code for a connection that failed, so these match its message.
_WRONG_SETTINGS = re.compile(
    r"password|authenticat|pg_hba|not permitted to log in|permission denied|certificate|support SSL|SSL required"
    r"|does not exist|no such (user|database)|(resolve|translate) host|invalid .*(option|value)|unsupported startup",
    re.IGNORECASE,
)
_NO_FREE_CONNECTION = re.compile(
    r"too many c|connection slots|no more connections|query_wait_timeout", re.IGNORECASE
)


@contextmanager
def translate_errors(where: str) -> Iterator[None]:
    """Turns faults of the server into StoreErrors.

    Any other SQL error is a bug, and is raised as it is. `where` names the store at the start of a message.
    """
    try:
        yield
    except errors.LockNotAvailable:
        raise locked_error(where, "") from None
    except errors.ReadOnlySqlTransaction:
        raise StoreError(
            f"{where} is read-only.", hint="Give the primary's address, and not a replica's."
        ) from None
    except (errors.InsufficientPrivilege, errors.InvalidSchemaName) as error:
        hint = "For an app's role, run `migrator store grant ROLE`. Such a role can use the hook, but not the commands."
        raise StoreError(f"{where} refused this role: {_server_message(error)}.", hint=hint) from None
    except (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout) as error:
        raise _connection_error(where, _server_message(error)) from None
    except (errors.DataCorrupted, errors.IndexCorrupted, errors.UndefinedTable) as error:
        raise StoreError(
            f"{where} is damaged: {_server_message(error)}.", hint="Restore it from a backup."
        ) from None


def locked_error(where: str, owners: str) -> StoreLockedError:
    """Returns the error for a lock that could not be taken. `owners` describes who has it, if that is known."""
    if not owners:
        return StoreLockedError(f"{where} is locked by another writer.", hint="Wait, then try again.")
    hint = "Wait, or end that connection: SELECT pg_terminate_backend(NUMBER)."
    return StoreLockedError(f"{where} is locked by another writer: {owners}.", hint=hint)


def _connection_error(where: str, message: str) -> StoreError:
    """Tells a full server and wrong settings from an outage."""
    if _NO_FREE_CONNECTION.search(message):
        hint = "See who has them: SELECT usename, count(*) FROM pg_stat_activity GROUP BY 1."
        return StoreBusyError(f"{where} has no free connection: {message}.", hint=hint)
    if _WRONG_SETTINGS.search(message):
        return StoreError(f"{where} cannot be used: {message}.", hint="Check its address and password.")
    return StoreAwayError(f"{where} cannot be used: {message}.")


def _server_message(error: psycopg.Error) -> str:
    return (error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".")
