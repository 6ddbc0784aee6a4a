"""Runs a job of moves or checks. This is the one entry point that every executor calls."""

from migrator.checks.plugin_pool import require_checks
from migrator.core.errors import BudgetError, OutageError
from migrator.core.holds import HoldKind
from migrator.core.jobs import Job
from migrator.rollout.check import check_session
from migrator.rollout.context import JobContext
from migrator.rollout.move_sessions import move_sessions
from migrator.store import Tx

_OUTAGE_RETRY_SECONDS = 30


async def run_job(context: JobContext, job: Job) -> None:
    """Moves or checks each session of the job. It is safe to run twice, since every write checks what it read."""
    try:
        if job.task == "move":
            # No session moves where it could not then be checked.
            run = await context.store.read(lambda tx: tx.runs.get(job.run_id))
            await require_checks(run.migration.checks)
            await move_sessions(context, job.run_id, job.session_ids)
        else:
            for session_id in job.session_ids:
                await check_session(context, job.run_id, job.step, session_id)
    except (OutageError, BudgetError) as error:
        await context.store.write(hold_for_error, job.run_id, error)


def hold_for_error(tx: Tx, run_id: str, error: OutageError | BudgetError) -> None:
    """Opens a hold for an outage or a spent budget, unless one of that kind is open.

    Such an error says nothing about a session, so the run neither passes nor rolls back.
    """
    run = tx.runs.get(run_id)
    if isinstance(error, OutageError):
        kind = HoldKind.OUTAGE
        lifts_at = tx.now + _OUTAGE_RETRY_SECONDS
    else:
        kind = HoldKind.BUDGET
        lifts_at = None
    if run.status.open and kind not in tx.holds.open_kinds(run_id):
        tx.holds.add(tx.now, run, kind, f"{error} {error.hint}".strip(), lifts_at=lifts_at)
