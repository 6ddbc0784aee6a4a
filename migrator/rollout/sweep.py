"""`switch_default`: new sessions get the new instructions, and those that began meanwhile get a wave."""

from migrator.core.plans import Cohort
from migrator.core.runs import DRIVER, Run, RunStatus
from migrator.core.text import plural
from migrator.rollout.cohort import enrol, pin_the_unpinned, survey
from migrator.rollout.kit import Kit
from migrator.rollout.unhooked import hold_if_unhooked
from migrator.store import Tx


async def switch_and_sweep(kit: Kit, run: Run) -> None:
    """The second survey follows the switch, so no session can be born on the old default behind it."""
    if run.prior_default_digest is None:
        await kit.store.write(_switch, run.id, await survey(kit, run.migration))
    enrolled = set(await kit.store.read(lambda tx: tx.moves.session_ids(run.id)))
    await kit.store.write(_sweep, run.id, run.step, await survey(kit, run.migration, besides=enrolled))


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


def _sweep(tx: Tx, run_id: str, step: int, cohort: Cohort) -> None:
    run = tx.runs.get(run_id)
    # If the switch was held back by a pause and the run has since resumed, start again from the switch.
    if not _going(tx, run) or cohort.default_moves or not tx.steps.mark_prepared(run_id, step):
        return
    enrol(tx, run_id, cohort, {step: range(len(cohort.members))})
    tx.events.add(
        tx.now, "sweep", DRIVER, f"{plural(len(cohort.members), 'session')} began or woke meanwhile", run_id
    )
