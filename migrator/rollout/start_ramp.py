"""Carries out the `new_sessions` step, and makes the lasting ramp of a `switch_default`."""

from collections.abc import Iterator

from migrator.core.audit import DRIVER
from migrator.core.instructions import Instructions
from migrator.core.plans import Cohort
from migrator.core.quantities import Share
from migrator.core.ramps import LoggedRamp, Ramp
from migrator.core.runs import Run, RunStatus
from migrator.core.session_filter import SessionFilter
from migrator.core.sessions import Pin
from migrator.core.steps import NewSessions
from migrator.rollout.context import RunContext
from migrator.rollout.new_session_changes import changes_for_new_sessions
from migrator.rollout.plan.cohort import find_cohort, pin_unpinned_sessions
from migrator.rollout.unhooked import hold_if_unhooked
from migrator.store import Tx
from migrator.store.batches import chunked
from migrator.store.seals import seal_of
from migrator.store.tables.run_instructions import RunInstructionsTable


async def start_ramp(context: RunContext, run: Run) -> None:
    """Starts the share of new sessions that the run's current step names on the new instructions."""
    cohort = await find_cohort(context, run.migration)
    await context.store.write(_start, run.id, run.step, cohort)


def may_go_on(tx: Tx, run: Run) -> bool:
    return run.status is RunStatus.RUNNING and not run.window_closed(tx.now)


def _start(tx: Tx, run_id: str, step: int, cohort: Cohort) -> None:
    run = tx.runs.get(run_id)
    if not may_go_on(tx, run) or tx.steps.all(run_id)[step].prepared:
        return
    if hold_if_unhooked(tx, run, cohort.unhooked):
        return
    assert isinstance(run.current, NewSessions)
    # The hook takes a session with no pin for a new one.
    pin_unpinned_sessions(tx, run.target, cohort)
    add_ramp(tx, run, run.current.new_sessions, tx.pins.default(run.target), lasting=False)
    tx.steps.mark_prepared(run_id, step)


def add_ramp(tx: Tx, run: Run, share: Share, default: Pin | None, *, lasting: bool) -> None:
    """Stores and logs the ramp of the run's current step. With no `default`, it follows only earlier runs' ramps."""
    if default:
        default = Pin(default.digest, default.run_id)
    sessions = run.runbook.sessions
    ids_to_come = list(_without_pins(tx, run.target, sessions.ids))
    changes: dict[Pin, Instructions] = {}
    if ids_to_come or not sessions.ids:
        changes = changes_for_new_sessions(tx, run.migration, default)
    # A hook reads the cohort for each new session, so it leaves out the ids of sessions that have begun.
    conditions = {"where": sessions.where, "exclude": sessions.exclude, "ids": ids_to_come}
    _, closes_at = run.window
    ramp = Ramp(
        run_id=run.id,
        step=run.step,
        target=run.target,
        share=share,
        salt=run.runbook.name,
        lasting=lasting,
        since=tx.now,
        closes_at=None if lasting else closes_at,
        cohort=SessionFilter.model_validate({key: value for key, value in conditions.items() if value}),
        default=default,
        changes={
            old: RunInstructionsTable(tx.sql).add(run.id, old.digest, new) for old, new in changes.items()
        },
    )
    tx.ramps.add(ramp)
    logged = LoggedRamp(run.step, list(changes), seal_of(tx.ramps.rows_by_step(run.id)[run.step]))
    tx.events.add(tx.now, "ramp", DRIVER, f"{ramp}{logged}", run.id)


def _without_pins(tx: Tx, target: str, session_ids: list[str]) -> Iterator[str]:
    for chunk in chunked(session_ids):
        pinned = tx.pins.many(target, chunk)
        yield from (session_id for session_id in chunk if session_id not in pinned)
