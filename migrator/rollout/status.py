"""Reads the current state of a run, a move or a target into the views that the CLI and the console show."""

from migrator.core.checks import CheckTotals
from migrator.core.moves import MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import Run
from migrator.rollout.driver_lease import is_alive
from migrator.store import Tx
from migrator.views.cohorts import RampView
from migrator.views.labels import LabelView
from migrator.views.repeats import RepeatView, compare_causes
from migrator.views.runs import MoveDetail, MoveRow, NewSessionCounts, RunCharts, RunHeader, RunView, StepView
from migrator.views.sessions import TargetView

_FAILING_SHOWN = 10
_EVENTS_SHOWN = 12


def view_run(tx: Tx, run_id: str) -> RunView:
    run = tx.runs.get_for_display(run_id)
    lease = tx.leases.get(run_id)
    now = tx.now
    records = tx.steps.all(run_id)
    counts = tx.moves.counts_by_step(run_id)
    tallies = tx.checks.tallies(run_id)
    queued = tx.checks.count_queued(run_id)
    return RunView(
        run=run,
        read_at=now,
        steps=[
            StepView(
                step=step,
                record=records.get(index),
                counts=counts.get(index, {}),
                tally=tallies.get(index, CheckTotals()),
                queued=queued if index == run.step else 0,
                run_open=run.status.open,
            )
            for index, step in enumerate(run.runbook.steps)
        ],
        outside_waves=counts.get(None, {}),
        holds=tx.holds.list_open(run_id),
        new_sessions=NewSessionCounts(*tx.views.count_new_sessions(run)),
        served=tx.views.sessions_served(run_id),
        failing=tx.checks.worst(run_id, _FAILING_SHOWN),
        skip_reasons=tx.moves.count_by_reason(run_id, MoveState.SKIPPED),
        lease=lease,
        driver_alive=is_alive(lease, now),
        assurance=tx.views.count_by_assurance(run_id),
        causes=tx.causes.all(run_id),
        clean=tx.checks.count_passed_sessions(run_id),
        unsettled=tx.checks.count_undecided_sessions(run_id),
        watches=tx.watches.results(run_id),
        metrics=tx.metrics.results(run),
        ramp=_view_ramp(tx, run),
        label=view_label(tx, run_id),
        repeat=_view_repeat(tx, run),
    )


def _view_repeat(tx: Tx, run: Run) -> RepeatView | None:
    if run.migration.repeats is None:
        return None
    first = tx.runs.get_for_display(run.migration.repeats)
    owns_the_target = first.status.open and not first.runbook.is_rehearsal
    finished = tx.checks.finished(run.id)
    judged = {check.session_id for check in finished if check.verdict is not Verdict.INCONCLUSIVE}
    fates = compare_causes(tx.causes.all(first.id), tx.causes.all(run.id), judged)
    has_moved = tx.moves.any_in_force(first.id)
    return RepeatView(first.id, owns_the_target or has_moved, has_moved, fates)


def view_label(tx: Tx, run_id: str) -> LabelView | None:
    move = tx.labels.get(run_id)
    if move is None:
        return None
    return LabelView(move, rolled_back=not tx.runs.is_not_rolled_back(run_id))


def _view_ramp(tx: Tx, run: Run) -> RampView | None:
    ramps = tx.ramps.of_run(run.id)
    if not ramps:
        return None
    in_force = any(ramp.run_id == run.id for ramp in tx.ramps.in_force(run.target))
    # A switch of the target's default ends a ramp with one that changes nothing, which has no share to show.
    shown = next((ramp for ramp in reversed(ramps) if ramp.changes), ramps[-1])
    return RampView(shown, in_force and shown is ramps[-1], *tx.ramps.count_draws(run.id))


def view_header(tx: Tx, run_id: str) -> RunHeader:
    run = tx.runs.get_for_display(run_id)
    lease = tx.leases.get(run_id)
    now = tx.now
    return RunHeader(
        run=run,
        read_at=now,
        size=tx.moves.size(run_id),
        lease=lease,
        driver_alive=is_alive(lease, now),
        events=tx.views.as_shown(tx.events.latest(run_id, _EVENTS_SHOWN)),
    )


def view_charts(tx: Tx, run: Run) -> RunCharts:
    return RunCharts(
        stages=tx.views.stages(run.id, run.step),
        histograms=tx.views.histograms(run.id),
        changes=[
            (tx.instructions.get(old), tx.instructions.get(new)) for old, new in tx.views.digest_pairs(run.id)
        ],
    )


def view_move(tx: Tx, run_id: str, session_id: str, step: int | None) -> MoveDetail | None:
    """Returns a session's move with its check of `step`, or with its latest check if `step` is None.

    Returns None if the session is no part of the run.
    """
    move = tx.moves.get_or_implied(tx.runs.get(run_id), session_id)
    if move is None:
        return None
    if rows := tx.views.move_rows(run_id, [move.position]):
        row = rows[0]
    else:  # It began on the run's new default, so it has no stored move.
        latest = max(tx.checks.finished(run_id, session_id), key=lambda check: check.step, default=None)
        row = MoveRow(move, completeness=None, check=latest, served=True)
    check = row.check
    if step is not None:
        check = tx.checks.get(run_id, step, session_id)
    report = None
    if check and check.verdict and not check.removed:
        report = tx.checks.report(run_id, session_id, check.step)
    snapshot = tx.snapshots.get(move.snapshot_id)
    return MoveDetail(row, snapshot, tx.snapshots.summary(move.snapshot_id), check, report)


def view_target(tx: Tx, target: str) -> TargetView:
    default = tx.pins.default(target)
    pinned = tx.views.count_pins_by_digest(target)
    digests = list(pinned)
    default_digest = None
    if default:
        default_digest = default.digest
        if default_digest not in pinned:
            digests.append(default_digest)
    instructions = {digest: tx.instructions.get(digest) for digest in digests}
    return TargetView(target, default_digest, pinned, instructions, tuple(tx.ramps.in_force(target)))
