"""Starts a run. A large cohort is enrolled in batches, under a hold that keeps anything from moving meanwhile."""

from collections.abc import Callable, Iterator
from functools import partial

from migrator.core.audit import Actor
from migrator.core.holds import HoldKind
from migrator.core.plans import Plan
from migrator.core.runs import Run
from migrator.rollout.commands import require_free_target
from migrator.rollout.first_default import pin_to_default, set_first_default
from migrator.rollout.plan.cohort import enrol, pin_unpinned_sessions, wave_spans
from migrator.rollout.requirement import require_same_pass
from migrator.rollout.unhooked import hold_if_unhooked
from migrator.store import Store, Tx
from migrator.store.batches import chunked, write_in_batches
from migrator.store.seals import run_seal
from migrator.text import plural

_MOST_AT_ONCE = 1000
"""Up to this many sessions are enrolled in the transaction that starts the run."""


def _is_large(plan: Plan) -> bool:
    return len(plan.cohort.members) + len(plan.cohort.unpinned) > _MOST_AT_ONCE


def start_run(tx: Tx, plan: Plan, actor: Actor) -> Run:
    """Creates a run from a plan, freezing its runbook, both sets of instructions and its cohort.

    The caller must call `finish_enrolling` once this has committed.
    """
    migration = plan.migration
    runbook = migration.runbook
    cohort = plan.cohort
    if not runbook.is_rehearsal:
        require_free_target(tx, runbook.target)
    require_same_pass(tx, migration)
    if plan.first_default:
        set_first_default(tx, runbook.target, plan.first_default, actor)
    run = tx.runs.add(cohort.surveyed_at, migration, actor.name)
    size = len(cohort.members)
    detail = f"{runbook.name}: {migration.old_label} to {migration.new.label}, {plural(size, 'session')}"
    detail += f"; {run_seal(tx, run.id)}"
    tx.events.add(tx.now, "started", Actor(actor.name, actor.reason or runbook.reason), detail, run.id)
    if passed := migration.staging:
        detail = f"passed on {passed.target} in {passed.run_id}, with {plural(len(passed.causes), 'cause')} accepted"
        tx.events.add(tx.now, "staged", actor, detail, run.id)
    if _is_large(plan):
        detail = f"Its sessions are being enrolled. If its start was cut short, `migrator stop {run.id}` and run it again."
        tx.holds.add(tx.now, run, HoldKind.ENROLLING, detail)
    else:
        pin_unpinned_sessions(tx, runbook.target, cohort)
        enrol(tx, run.id, cohort, wave_spans(runbook, size), range(size))
    hold_if_unhooked(tx, run, cohort.unhooked)
    return run


async def finish_enrolling(store: Store, run: Run, plan: Plan) -> None:
    """Enrols a cohort that was too large for `start_run`, and lifts the hold. It gives up if the run is ended."""
    if not _is_large(plan):
        return
    cohort = plan.cohort
    spans = wave_spans(run.runbook, len(cohort.members))
    writes: list[Callable[[Tx], object]] = [
        partial(pin_to_default, target=run.target, session_ids=chunk, at=cohort.surveyed_at)
        for chunk in chunked(cohort.unpinned)
    ]
    writes += [
        partial(enrol, run_id=run.id, cohort=cohort, spans=spans, indexes=chunk)
        for chunk in chunked(range(len(cohort.members)))
    ]
    writes.append(lambda tx: tx.holds.withdraw(tx.now, run.id, kind=HoldKind.ENROLLING))

    def write_batch(tx: Tx, batch: Iterator[Callable[[Tx], object]]) -> None:
        if tx.runs.record(run.id).status.open:
            for write in batch:
                write(tx)

    await write_in_batches(store, writes, write_batch)
