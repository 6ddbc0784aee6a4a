"""Reads a run as it stands, for the CLI and the console."""

from migrator.core.moves import MoveState
from migrator.core.runs import Run, Tally
from migrator.rollout.driver_lease import alive
from migrator.store import Tx
from migrator.views.runs import MoveDetail, MoveRow, NewSessionCounts, RunCharts, RunHeader, RunView, StepView
from migrator.views.sessions import TargetView

_FAILING_SHOWN = 10
_EVENTS_SHOWN = 12


def view_run(tx: Tx, run_id: str) -> RunView:
    run, lease, now = tx.runs.for_display(run_id), tx.leases.get(run_id), tx.now
    records, counts, tallies = (
        tx.steps.all(run_id),
        tx.moves.counts_by_step(run_id),
        tx.checks.tallies(run_id),
    )
    queued = tx.checks.count_queued(run_id)
    return RunView(
        run=run,
        read_at=now,
        steps=[
            StepView(
                step,
                records.get(index),
                counts.get(index, {}),
                tallies.get(index, Tally()),
                queued if index == run.step else 0,
                run.status.open,
            )
            for index, step in enumerate(run.runbook.steps)
        ],
        outside_waves=counts.get(None, {}),
        holds=tx.holds.open(run_id),
        births=NewSessionCounts(*tx.views.births(run)),
        served=tx.views.sessions_served(run_id),
        failing=tx.checks.worst(run_id, _FAILING_SHOWN),
        skip_reasons=tx.moves.reasons(run_id, MoveState.SKIPPED),
        lease=lease,
        driver_alive=alive(lease, now),
        assurance=tx.views.assurance(run_id),
        causes=tx.causes.all(run_id),
        clean=tx.checks.count_clean(run_id),
        unsettled=tx.checks.count_unsettled(run_id),
    )


def view_header(tx: Tx, run_id: str) -> RunHeader:
    run, lease, now = tx.runs.for_display(run_id), tx.leases.get(run_id), tx.now
    return RunHeader(
        run, now, tx.moves.size(run_id), lease, alive(lease, now), tx.events.latest(run_id, _EVENTS_SHOWN)
    )


def view_charts(tx: Tx, run: Run) -> RunCharts:
    read = tx.instructions.get
    return RunCharts(
        tx.views.stages(run.id, run.step),
        tx.views.histograms(run.id),
        [(read(old), read(new)) for old, new in tx.views.changes(run.id)],
    )


def view_move(tx: Tx, run_id: str, session_id: str, step: int | None) -> MoveDetail | None:
    """With the check of `step`, or else the latest. None if the session is no part of the run."""
    if (move := tx.moves.get_or_birth(tx.runs.get(run_id), session_id)) is None:
        return None
    if rows := tx.views.move_rows(run_id, [move.position]):
        row = rows[0]
    else:
        latest = max(tx.checks.finished(run_id, session_id), key=lambda check: check.step, default=None)
        row = MoveRow(move, None, latest, True, None)
    check = row.check if step is None else tx.checks.get(run_id, step, session_id)
    report = (
        tx.checks.report(run_id, session_id, check.step)
        if check and check.verdict and not check.removed
        else None
    )
    return MoveDetail(
        row, tx.snapshots.get(move.snapshot_id), tx.views.summary(move.snapshot_id), check, report
    )


def view_target(tx: Tx, target: str) -> TargetView:
    default, pinned = tx.pins.default(target), tx.views.pinned(target)
    digests = {*pinned, default.digest} if default else pinned
    return TargetView(
        target, default.digest if default else None, pinned, {d: tx.instructions.get(d) for d in digests}
    )
