"""Stores runs, their steps, and the lease of each run's driver."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TypedDict, Unpack

from migrator.core.errors import InputError
from migrator.core.migration import Migration
from migrator.core.runs import Lease, Run, RunRecord, RunStatus, StepRecord
from migrator.core.sessions import Pin
from migrator.core.values import JsonObject
from migrator.store.frozen_runbook import read_migration
from migrator.store.sql import Row, TableBase, columns, literals, values_of

_FIELDS = [field.name for field in fields(RunRecord)]
_SELECT_RECORD = f"SELECT {columns(RunRecord)} FROM runs"
_SELECT = f"SELECT {columns(RunRecord)}, body FROM runs LEFT JOIN migrations ON run_id = id"
_OPEN = literals(status for status in RunStatus if status.open)


class RunChanges(TypedDict, total=False):
    """The columns of a run that may be updated."""

    status: RunStatus
    step: int
    note: str
    ended_at: float
    failed_gate: bool
    rollback_due: float | None
    rollback_by: str | None
    switched_at: float
    prior_default_digest: str
    prior_default_run_id: str | None
    allowances: int


def _record_fields(row: Row) -> JsonObject:
    data = dict(zip(_FIELDS, row, strict=True))
    return data | {"status": RunStatus(data["status"]), "failed_gate": bool(data["failed_gate"])}


def _to_run(row: Row) -> Run:
    return Run(**_record_fields(row[:-1]), migration=read_migration(row[-1]))


def _no_such_run(run_id: str) -> InputError:
    return InputError(f"There is no run {run_id}.", hint="List them with `migrator runs`.")


class RunTable(TableBase):
    """Reads and writes runs. A `Run` includes its stored runbook, and a `RunRecord` does not."""

    def add(self, now: float, migration: Migration, started_by: str) -> Run:
        """Creates a run with the next number, and stores its runbook and instructions with it."""
        number = self._value("SELECT coalesce(max(number), 0) + 1 FROM runs")
        run_id = f"r-{number:04}"
        runbook = migration.runbook
        if self.open_ids(runbook.target) and (runbook.is_rehearsal or not self.open_run(runbook.target)):
            self.allow_rehearsals_beside_runs()
        self.sql.run(
            "INSERT INTO runs (id, number, target, status, started_by, started_at) VALUES (?, ?, ?, ?, ?, ?)",
            *(run_id, number, runbook.target, RunStatus.RUNNING, started_by, now),
        )
        if runbook.is_rehearsal:
            self.sql.run("INSERT INTO rehearsals (run_id) VALUES (?)", run_id)
        body = migration.model_dump_json(by_alias=True)
        self.sql.run("INSERT INTO migrations (run_id, body) VALUES (?, ?)", run_id, body)
        if note := migration.runbook.rollback_handover:
            self.sql.run("INSERT INTO rollback_notes (run_id, note) VALUES (?, ?)", run_id, note)
        return self.get(run_id)

    def rollback_note(self, run_id: str) -> str:
        """Returns the runbook's `rollback_handover`, without reading the runbook."""
        return self._value("SELECT note FROM rollback_notes WHERE run_id = ?", run_id) or ""

    def get(self, run_id: str) -> Run:
        """Returns a run whose runbook is to be acted on. Raises InputError if the runbook cannot be read."""
        run = self.get_for_display(run_id)
        if not run.readable:
            raise InputError(
                f"The stored runbook of run {run_id} cannot be read: it is damaged, or a newer migrator wrote it.",
                hint="Upgrade migrator. `status`, `pause`, `stop` and `rollback` work without the runbook.",
            )
        return run

    def get_for_display(self, run_id: str) -> Run:
        """Returns a run even if its runbook cannot be read."""
        if row := self._row(f"{_SELECT} WHERE id = ?", run_id):
            return _to_run(row)
        raise _no_such_run(run_id)

    def record(self, run_id: str) -> RunRecord:
        """Returns a run without reading its runbook."""
        if row := self._row(f"{_SELECT_RECORD} WHERE id = ?", run_id):
            return RunRecord(**_record_fields(row))
        raise _no_such_run(run_id)

    def records(self, target: str) -> list[RunRecord]:
        """Returns a target's runs, newest first, without reading their runbooks."""
        rows = self.sql.rows(f"{_SELECT_RECORD} WHERE target = ? ORDER BY number DESC", target)
        return [RunRecord(**_record_fields(row)) for row in rows]

    def newest_first(self, target: str | None = None, limit: int = 10_000) -> list[Run]:
        """Returns the runs of a target, or of all targets, including any whose runbook cannot be read."""
        query = f"{_SELECT} WHERE target = coalesce(?, target) ORDER BY number DESC LIMIT ?"
        return list(map(_to_run, self.sql.rows(query, target, limit)))

    def open_run(self, target: str) -> Run | None:
        """Returns the open run that owns the target, even if its runbook cannot be read. A rehearsal owns none."""
        row = self._row(
            f"{_SELECT} WHERE target = ? AND id NOT IN (SELECT run_id FROM rehearsals) AND status IN ({_OPEN})",
            target,
        )
        return _to_run(row) if row else None

    def allow_rehearsals_beside_runs(self) -> None:
        """Drops the index that allows a target one open run. `start_run` checks for an owner under the write lock.

        An upgrade cannot do this, since any app that reads `runs` could then block it, and with it a rollback.
        """
        self.sql.run("DROP INDEX IF EXISTS one_open_run_per_target")

    def is_marked_as_rehearsal(self, run_id: str) -> bool:
        return bool(self._row("SELECT 1 FROM rehearsals WHERE run_id = ?", run_id))

    def open_ids(self, target: str) -> list[str]:
        """Returns the ids of all of the target's open runs, rehearsals included, oldest first."""
        return self._column(
            f"SELECT id FROM runs WHERE target = ? AND status IN ({_OPEN}) ORDER BY number", target
        )

    def newest_rollout(self, target: str) -> Run | None:
        """Returns the target's newest run that is not a rehearsal."""
        query = "SELECT id FROM runs WHERE target = ? AND id NOT IN (SELECT run_id FROM rehearsals) ORDER BY number DESC"
        runs = map(self.get_for_display, self._column(query, target))
        # An earlier release's rehearsal owned its target, so only its runbook tells.
        return next((run for run in runs if not run.runbook.is_rehearsal), None)

    def run_using_default(self, target: str, digest: str) -> str | None:
        """Returns a run that is open on the target, or has moved a session or the default from `digest`."""
        query = f"""SELECT id FROM runs WHERE target = ? AND (status IN ({_OPEN}) OR prior_default_digest = ?
            OR EXISTS (SELECT 1 FROM moves WHERE run_id = runs.id AND from_digest = ? AND applied_at IS NOT NULL))
            ORDER BY number DESC LIMIT 1"""
        run_id: str | None = self._value(query, target, digest, digest)
        return run_id

    def is_not_rolled_back(self, run_id: str | None) -> bool:
        """Whether a new pin may name this run: it exists and has not been rolled back, even in part.

        A pin may always name no run, so this is true of None.
        """
        status = self._value("SELECT status FROM runs WHERE id = ?", run_id)
        return run_id is None or status not in (None, RunStatus.ROLLED_BACK, RunStatus.ROLLBACK_INCOMPLETE)

    def replaced_default(self, run_id: str | None) -> tuple[Pin | None, float]:
        """Returns the default that the run replaced, and when. If it replaced none, returns None and 0."""
        query = """SELECT prior_default_digest, prior_default_run_id, switched_at FROM runs
            WHERE id = ? AND switched_at IS NOT NULL"""
        row = self._row(query, run_id) if run_id else None
        if row is None:
            return None, 0
        digest, prior_run_id, switched_at = row
        return Pin(digest, prior_run_id), switched_at

    def overdue_rollbacks(self, now: float) -> list[str]:
        """Returns the runs whose scheduled rollback is due, newest first."""
        return self._column("SELECT id FROM runs WHERE rollback_due <= ? ORDER BY number DESC", now)

    def update(self, run_id: str, **changes: Unpack[RunChanges]) -> None:
        assignments = ", ".join(f"{name} = ?" for name in changes)
        self.sql.run(f"UPDATE runs SET {assignments} WHERE id = ?", *changes.values(), run_id)


class StepTable(TableBase):
    """Records when each step of a run began and ended, and how far it has got."""

    def all(self, run_id: str) -> dict[int, StepRecord]:
        rows = self.sql.rows(
            f"SELECT {columns(StepRecord)} FROM steps WHERE run_id = ? ORDER BY step", run_id
        )
        return {
            step: StepRecord(step, started_at, ended_at, bool(prepared), checkable, note)
            for step, started_at, ended_at, prepared, checkable, note in rows
        }

    def begin(self, now: float, run_id: str, step: int) -> None:
        self.sql.run("INSERT INTO steps (run_id, step, started_at) VALUES (?, ?, ?)", run_id, step, now)

    def mark_prepared(self, run_id: str, step: int) -> bool:
        """Marks the step as prepared. Returns False if it already was."""
        statement = "UPDATE steps SET prepared = 1 WHERE run_id = ? AND step = ? AND prepared = 0"
        return self.sql.run(statement, run_id, step) > 0

    def restart(self, now: float, run_id: str, step: int) -> None:
        self.sql.run(
            "UPDATE steps SET prepared = 0, started_at = ? WHERE run_id = ? AND step = ?", now, run_id, step
        )

    def set_checkable(self, run_id: str, counts: Mapping[int, int]) -> None:
        """Stores, by step, how many of the moved sessions can be checked."""
        self.sql.run_many(
            "UPDATE steps SET checkable = ? WHERE run_id = ? AND step = ?",
            ((count, run_id, step) for step, count in counts.items()),
        )

    def end(self, now: float, run_id: str, step: int, note: str) -> None:
        self.sql.run(
            "UPDATE steps SET ended_at = ?, note = ? WHERE run_id = ? AND step = ?", now, note, run_id, step
        )


class LeaseTable(TableBase):
    """Reads and writes the lease that lets one driver at a time carry out a run."""

    def get(self, run_id: str) -> Lease | None:
        row = self._row(f"SELECT {columns(Lease)} FROM leases WHERE run_id = ?", run_id)
        return Lease(*row) if row else None

    def put(self, run_id: str, lease: Lease) -> None:
        self.sql.run("DELETE FROM leases WHERE run_id = ?", run_id)
        statement = f"INSERT INTO leases (run_id, {columns(Lease)}) VALUES (?, ?, ?, ?, ?, ?)"
        self.sql.run(statement, run_id, *values_of(lease))

    def release(self, run_id: str, driver: str) -> None:
        self.sql.run("DELETE FROM leases WHERE run_id = ? AND driver = ?", run_id, driver)
