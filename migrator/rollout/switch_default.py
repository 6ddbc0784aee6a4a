"""Carries out the `switch_default` step.

The cohort's new sessions get the new instructions from then on: through the target's default or, for a partial
cohort, through a lasting ramp. The sweep that follows enrols, as one more wave, the sessions that began or woke on
the old instructions during the run.
"""

from collections.abc import Iterator
from functools import partial

from migrator.core.audit import DRIVER
from migrator.core.plans import Cohort
from migrator.core.ramps import EVERY_SESSION
from migrator.core.runs import Run
from migrator.core.sessions import Pin
from migrator.rollout.context import RunContext
from migrator.rollout.new_session_changes import changes_for_new_sessions
from migrator.rollout.plan.cohort import enrol, find_cohort, pin_unpinned_sessions
from migrator.rollout.start_ramp import add_ramp, may_go_on
from migrator.rollout.unhooked import hold_if_unhooked
from migrator.store import Tx
from migrator.store.batches import chunked, update_statistics, write_in_batches
from migrator.store.tables.run_instructions import RunInstructionsTable
from migrator.text import plural


async def switch_default_and_enrol(context: RunContext, run: Run) -> None:
    """Switches the default, unless that is done, and enrols the sessions that the waves did not know of.

    Those are listed after the switch, so no session can begin on the old default once the list is made.
    """
    if not await context.store.read(has_switched, run):
        before_switch = await find_cohort(context, run.migration)
        if not await context.store.write(_switch, run.id, before_switch):
            return
    known = await context.store.read(_sessions_in_run, run.id)
    cohort = await find_cohort(context, run.migration, excluding=known)
    chunks = chunked(range(len(cohort.members)))
    batches_done = await write_in_batches(
        context.store, chunks, partial(_enrol_batch, run.id, run.step, cohort)
    )
    if all(batches_done):
        await context.store.write(_finish_sweep, run.id, run.step, cohort)
    await update_statistics(context.store)


def has_switched(tx: Tx, run: Run) -> bool:
    """Whether the run has switched the target's default, or made the lasting ramp that takes the place of that."""
    return run.prior_default_digest is not None or any(ramp.lasting for ramp in tx.ramps.of_run(run.id))


def _sessions_in_run(tx: Tx, run_id: str) -> set[str]:
    """Returns the sessions that have a move, and the new sessions that were rolled back and must stay so."""
    return {*tx.moves.session_ids(run_id), *tx.rollbacks.reverted_new_sessions(run_id)}


def _switch(tx: Tx, run_id: str, cohort: Cohort) -> bool:
    """Gives the cohort's new sessions the new instructions. Returns False if something prevents that for now."""
    run = tx.runs.get(run_id)
    if has_switched(tx, run):
        return True
    if not may_go_on(tx, run) or hold_if_unhooked(tx, run, cohort.unhooked):
        return False
    default = tx.pins.default(run.target)
    if default is None:
        return True
    pin_unpinned_sessions(tx, run.target, cohort)
    if run.runbook.sessions.is_partial:
        add_ramp(tx, run, EVERY_SESSION, default, lasting=True)
        return True
    _switch_target_default(tx, run, default)
    # The sessions that earlier runs' ramps take from the default must follow too, and the run's own ramp is over.
    if changes_for_new_sessions(tx, run.migration, None) or tx.ramps.of_run(run.id):
        add_ramp(tx, run, EVERY_SESSION, None, lasting=True)
    return True


def _switch_target_default(tx: Tx, run: Run, default: Pin) -> None:
    """Changes the target's default, and records the old one for a rollback."""
    if destination := run.migration.destination(tx.instructions.get(default.digest)):
        digest = RunInstructionsTable(tx.sql).add(run.id, default.digest, destination)
        tx.pins.set_default(run.target, digest, run.id)
        tx.runs.update(
            run.id,
            switched_at=tx.now,
            prior_default_digest=default.digest,
            prior_default_run_id=default.run_id,
        )
        detail = f"switched from {default.digest[:6]} to {destination.digest[:6]}, digest {destination.digest[:16]}"
    else:
        detail = f"left on {default.digest[:6]}, which this runbook does not change"
    tx.events.add(tx.now, "default", DRIVER, detail, run.id)


def _may_sweep(tx: Tx, run_id: str, step: int, cohort: Cohort) -> bool:
    run = tx.runs.get(run_id)
    if not may_go_on(tx, run):
        return False
    if cohort.default_moves and not has_switched(tx, run):
        return False  # A pause prevented the switch and the run has resumed since, so the step starts again.
    return not tx.steps.all(run_id)[step].prepared


def _enrol_batch(run_id: str, step: int, cohort: Cohort, tx: Tx, chunks: Iterator[list[int]]) -> bool:
    """Enrols a batch of the cohort. Returns False if the sweep may not go on."""
    if not _may_sweep(tx, run_id, step, cohort):
        return False
    for chunk in chunks:
        # A driver that has lost its lease may have been here first.
        session_ids = [cohort.members[index].id for index in chunk]
        known = {move.session_id for move in tx.moves.many(run_id, session_ids)}
        indexes = [index for index in chunk if cohort.members[index].id not in known]
        enrol(tx, run_id, cohort, {step: range(len(cohort.members))}, indexes)
    return True


def _finish_sweep(tx: Tx, run_id: str, step: int, cohort: Cohort) -> None:
    """Lets the sweep's wave begin, now that all of it is enrolled."""
    if not _may_sweep(tx, run_id, step, cohort):
        return
    tx.steps.mark_prepared(run_id, step)
    tx.events.add(
        tx.now, "sweep", DRIVER, f"{plural(len(cohort.members), 'session')} began or woke meanwhile", run_id
    )
