"""The exceptions for every failure that is not a bug. Each carries the exit code that a command ends with."""

from enum import IntEnum


class ExitCode(IntEnum):
    """The exit code of a command."""

    OK = 0
    BUG = 1
    BAD_INPUT = 2
    BLOCKED = 3
    """A check or gate failed, `verify` found an alteration, or a foreground run was rolled back."""
    NEEDS_PERSON = 4
    """A hold is open, a check was inconclusive, or a completed run left sessions behind."""
    UNREACHABLE = 5
    """The store, a source or a model cannot be reached."""
    CONFLICT = 6
    ROLLBACK_INCOMPLETE = 7


class MigratorError(Exception):
    """The base of migrator's exceptions. The message says what happened, and `hint` says what to do next."""

    exit_code = ExitCode.BUG

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class InputError(MigratorError):
    """An argument, the config or an input file is wrong. Nothing was changed."""

    exit_code = ExitCode.BAD_INPUT

    @classmethod
    def at(cls, file: object, line: int | None, cause: str, *, hint: str = "") -> "InputError":
        """Makes an error whose message starts with the file and, if it is known, the line."""
        place = f"{file}:{line}" if line else str(file)
        return cls(f"{place}: {cause}", hint=hint)


class ConflictError(MigratorError):
    """Another run owns the target, or a decision came too late."""

    exit_code = ExitCode.CONFLICT


class StoreError(MigratorError):
    """The store cannot be used. Whatever was committed is still there."""

    exit_code = ExitCode.UNREACHABLE


class StoreMissingError(StoreError):
    """There is no store at this address."""


class StoreAwayError(StoreError):
    """The store is unavailable, and is likely to come back by itself, as after a restart."""


class StoreBusyError(StoreAwayError):
    """The store is up, but other clients have its lock or all its connections."""


class StoreLockedError(StoreBusyError):
    """Another writer kept the write lock for longer than the timeout. The store can still be read."""


class DamagedSnapshotError(MigratorError):
    """A snapshot's exact copy no longer matches its hash."""

    exit_code = ExitCode.BLOCKED


class RemovedError(InputError):
    """The content of a snapshot or a report has expired or was erased. Its hash and its verdict remain."""

    @classmethod
    def of(cls, what: str, how: str) -> "RemovedError":
        """Makes the error for `what`, such as "snapshot sn-1". `how` is "expired" or "erased"."""
        if how == "expired":
            return cls(f"The content of {what} has expired, and was pruned after the runbook's `keep`.")
        return cls(f"The content of {what} was erased on request.")


class OutageError(MigratorError):
    """A model, source or other service is not answering at all. No session is to blame."""

    exit_code = ExitCode.UNREACHABLE


class SchemaError(OutageError):
    """A source answers, but its tables or columns are not the ones that the config describes."""

    exit_code = ExitCode.BAD_INPUT


class PluginError(OutageError):
    """A plug-in is not installed, does not load, or is at fault. A run holds for it, as for any outage."""

    exit_code = ExitCode.BAD_INPUT


class UnreadableError(MigratorError):
    """One session of a source cannot be read. The others can."""

    exit_code = ExitCode.NEEDS_PERSON


class RejectedError(MigratorError):
    """A model API rejected this one request, and would reject it again."""

    exit_code = ExitCode.NEEDS_PERSON


class BudgetError(MigratorError):
    """The run has spent what its `limits` allow."""

    exit_code = ExitCode.NEEDS_PERSON
