"""Every failure that is not a bug. Each carries the exit code that a command ends with."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    BUG = 1
    BAD_INPUT = 2
    BLOCKED = 3
    NEEDS_PERSON = 4
    UNREACHABLE = 5
    CONFLICT = 6
    ROLLBACK_INCOMPLETE = 7


class MigratorError(Exception):
    """Says what happened; `hint` says what to do next."""

    exit_code = Exit.BUG

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class InputError(MigratorError):
    """Bad arguments, config or input. Nothing changed."""

    exit_code = Exit.BAD_INPUT

    @classmethod
    def at(cls, file: object, line: int | None, cause: str, *, hint: str = "") -> "InputError":
        return cls(f"{file}:{line}: {cause}" if line else f"{file}: {cause}", hint=hint)


class ConflictError(MigratorError):
    """Another run owns the target, or a decision came too late."""

    exit_code = Exit.CONFLICT


class StoreError(MigratorError):
    """The store cannot be used. Whatever was committed is still there."""

    exit_code = Exit.UNREACHABLE


class StoreMissingError(StoreError):
    """There is no store at this address."""


class StoreAwayError(StoreError):
    """It is likely to be back by itself, as after a restart."""


class StoreBusyError(StoreAwayError):
    """It is up, but others hold its lock or all its connections."""


class StoreLockedError(StoreBusyError):
    """Another writer kept the store for longer than the timeout. It can still be read."""


class DamagedSnapshotError(MigratorError):
    """A stored exact copy no longer matches its hash."""

    exit_code = Exit.BLOCKED


class RemovedError(InputError):
    """Content that expired or was erased. Its hash and its verdict remain."""

    @classmethod
    def of(cls, what: str, how: str) -> "RemovedError":
        why = (
            "has expired, and was pruned after the runbook's `keep`"
            if how == "expired"
            else "was erased on request"
        )
        return cls(f"The content of {what} {why}.")


class OutageError(MigratorError):
    """A model or source is not answering anyone. That says nothing about any session."""

    exit_code = Exit.UNREACHABLE


class SchemaError(OutageError):
    """A source answers, but is not laid out as the config says."""

    exit_code = Exit.BAD_INPUT


class UnreadableError(MigratorError):
    """One session of a source cannot be read. The others can."""

    exit_code = Exit.NEEDS_PERSON


class RejectedError(MigratorError):
    """A model API turned down this one request, and would do so again."""

    exit_code = Exit.NEEDS_PERSON


class BudgetError(MigratorError):
    """The run has spent what its `limits` allow."""

    exit_code = Exit.NEEDS_PERSON
