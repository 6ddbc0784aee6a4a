"""Reads a run as it stands, for the CLI and the console."""

from migrator.core.moves import MoveState
from migrator.core.runs import Tally
from migrator.core.views import Births, RunView, StepView
from migrator.rollout.leases import alive
from migrator.store import Tx

_FAILING_SHOWN = 10


def view_run(tx: Tx, run_id: str) -> RunView:
    run, lease, now = tx.runs.get(run_id), tx.leases.get(run_id), tx.now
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
        births=Births(*tx.views.births(run)),
        served=tx.views.sessions_served(run_id),
        failing=tx.checks.worst(run_id, _FAILING_SHOWN),
        skip_reasons=tx.moves.reasons(run_id, MoveState.SKIPPED),
        lease=lease,
        driver_alive=alive(lease, now),
    )
