"""`switch_default`: new sessions get the new instructions, and those that began meanwhile get a wave."""

from collections.abc import Iterator
from functools import partial

from migrator.core.plans import Cohort
from migrator.core.runs import DRIVER, Run, RunStatus
from migrator.rollout.context import RunContext
from migrator.rollout.plan.cohort import enrol, pin_the_unpinned, survey
from migrator.rollout.unhooked import hold_if_unhooked
from migrator.store import Tx
from migrator.store.batches import chunked, update_statistics, write_in_batches
from migrator.text import plural


async def switch_and_sweep(context: RunContext, run: Run) -> None:
    """The second survey follows the switch, so no session can be born on the old default behind it."""
    if run.prior_default_digest is None:
        await context.store.write(_switch, run.id, await survey(context, run.migration))
    enrolled = set(await context.store.read(lambda tx: tx.moves.session_ids(run.id)))
    cohort = await survey(context, run.migration, besides=enrolled)
    chunks = chunked(range(len(cohort.members)))
    if all(await write_in_batches(context.store, chunks, partial(_enrol, run.id, run.step, cohort))):
        await context.store.write(_sweep, run.id, run.step, cohort)
    await update_statistics(context.store)


def _going(tx: Tx, run: Run) -> bool:
    return run.status is RunStatus.RUNNING and not run.window_closed(tx.now)


def _switch(tx: Tx, run_id: str, cohort: Cohort) -> None:
    run = tx.runs.get(run_id)
    default = tx.pins.default(run.target)
    if not _going(tx, run) or run.prior_default_digest or default is None:
        return
    if hold_if_unhooked(tx, run, cohort.unhooked):
        return
    pin_the_unpinned(tx, run.target, cohort)
    if destination := run.migration.destination(tx.instructions.get(default.digest)):
        tx.pins.set_default(run.target, tx.instructions.add(destination), run.id)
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
    # If the switch was held back by a pause and the run has since resumed, start again from the switch.
    going = _going(tx, tx.runs.get(run_id)) and not cohort.default_moves
    return going and not tx.steps.all(run_id)[step].prepared


def _enrol(run_id: str, step: int, cohort: Cohort, tx: Tx, chunks: Iterator[list[int]]) -> bool:
    """Enrols a batch of the cohort. False if the sweep may not go on."""
    if not _may_sweep(tx, run_id, step, cohort):
        return False
    for chunk in chunks:
        # A driver that has lost its lease may have been here first.
        known = {move.session_id for move in tx.moves.many(run_id, [cohort.members[i].id for i in chunk])}
        indexes = [index for index in chunk if cohort.members[index].id not in known]
        enrol(tx, run_id, cohort, {step: range(len(cohort.members))}, indexes)
    return True


def _sweep(tx: Tx, run_id: str, step: int, cohort: Cohort) -> None:
    """Lets the sweep's wave begin, now that all of it is enrolled."""
    if not _may_sweep(tx, run_id, step, cohort):
        return
    tx.steps.mark_prepared(run_id, step)
    tx.events.add(
        tx.now, "sweep", DRIVER, f"{plural(len(cohort.members), 'session')} began or woke meanwhile", run_id
    )
