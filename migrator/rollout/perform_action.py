"""Carries out the actions that are a single transaction on the store."""

from dataclasses import replace
from typing import assert_never

from migrator.core.audit import DRIVER, Actor
from migrator.core.checks import Check, CheckKind
from migrator.core.holds import HoldKind
from migrator.core.moves import MoveState
from migrator.core.runs import Run, RunRecord, RunStatus
from migrator.core.steps import Migrate, Rehearse, Watch
from migrator.rollout import actions
from migrator.rollout.canary.state import read_watch_state
from migrator.rollout.next_action import next_action
from migrator.rollout.plan.cohort import count_of
from migrator.rollout.rollback import roll_back
from migrator.rollout.run_state import read_run_state
from migrator.rollout.untested_agents import untested_agents
from migrator.store import Tx
from migrator.text import plural


def perform_next_action(tx: Tx, run_id: str) -> None:
    """Carries out the run's next action, if that is a `StoreAction`.

    It decides again under the write lock, since an operator may have acted after the driver last looked.
    """
    state = read_run_state(tx, run_id)
    action = next_action(state)
    if isinstance(action, actions.StoreAction):
        _perform(tx, state.run, action)


def _perform(tx: Tx, run: Run, action: actions.StoreAction) -> None:
    match action:
        case actions.SetStatus(status):
            set_status(tx, run, status)
        case actions.BeginStep():
            tx.steps.begin(tx.now, run.id, run.step)
            tx.events.add(tx.now, "step", DRIVER, f"began {run.current}", run.id)
        case actions.QueueStepWork():
            tx.checks.queue(_checks_of_step(tx, run))
            tx.steps.mark_prepared(run.id, run.step)
        case actions.FinishStep(note):
            finish_step(tx, run, note)
        case actions.OpenHold(kind, detail, lifts_at):
            tx.holds.add(tx.now, run, kind, detail, lifts_at=lifts_at)
        case actions.LiftHold(kind):
            tx.holds.withdraw(tx.now, run.id, kind=kind)
        case actions.WithdrawHold(hold_id):
            tx.holds.withdraw_one(tx.now, hold_id)
        case actions.CloseWindow():
            _close_window(tx, run)
        case actions.BlockRun(reason, kind):
            _block_run(tx, run, reason, kind)
        case actions.BlockForHarm(step, reason):
            _block_for_harm(tx, run, step, reason)
        case actions.EndRun(status, note, failed_gate):
            end_run(tx, run, status, DRIVER, note, failed_gate=failed_gate)
        case _:
            assert_never(action)


def set_status(tx: Tx, run: Run, status: RunStatus) -> None:
    """Sets the run's status. When it runs again, its deferred sessions get the runbook's full `patience` anew."""
    tx.runs.update(run.id, status=status)
    if status is RunStatus.RUNNING:
        tx.moves.reset_patience(run.id)


def end_run(
    tx: Tx, run: RunRecord, status: RunStatus, actor: Actor, note: str, *, failed_gate: bool = False
) -> None:
    """Ends the run: skips the sessions that have not moved, drops its queued checks and withdraws its holds."""
    completed = status is RunStatus.COMPLETED
    tx.moves.skip_unapplied(run.id, "no wave of the runbook covers it" if completed else "the run stopped")
    tx.checks.drop_queued(run.id)
    tx.holds.withdraw(tx.now, run.id)
    tx.runs.update(run.id, status=status, note=note, ended_at=tx.now, failed_gate=failed_gate)
    tx.events.add(tx.now, status, actor, note, run.id)


def _checks_of_step(tx: Tx, run: Run) -> list[Check]:
    """Returns the checks of a rehearsal or a watch. A wave has none yet: each is queued as its session moves."""
    match run.current:
        case Rehearse(rehearse=amount):
            size = count_of(amount, tx.moves.size(run.id))
            sample = tx.moves.next_with_turns(run.id, size)
            return [Check(run.id, run.step, session_id, CheckKind.REHEARSE) for session_id in sample]
        case Watch():
            served = tx.watches.sessions_with_new_turns(run.id, run.step)
            size = run.runbook.replay.sample_of(len(served))
            # The sample is spread evenly from the end of the list, so that the sessions that began on the new
            # default, which come last, get their share.
            sample = [served[-1 - index * len(served) // size] for index in range(size)]
            return [Check(run.id, run.step, session_id, CheckKind.WATCH) for session_id in sample]
    return []


def finish_step(tx: Tx, run: Run, note: str) -> None:
    """Records how the current step ended, and takes the run to the next."""
    if isinstance(run.current, Watch):
        if (watch := read_watch_state(tx, run)) and watch.look:
            note = "; ".join([note, *watch.look.result.findings])
        unfinished = tx.watches.count_unfinished(tx.now, run.id)
        if unfinished:
            note += f"; not checked: {plural(unfinished, 'turn')} whose end has not reached the store"
    if isinstance(run.current, Rehearse | Migrate | Watch) and (untested := untested_agents(tx, run)):
        note += f"; not tested: the change to {' and '.join(untested)}"
    tx.steps.end(tx.now, run.id, run.step, note)
    tx.runs.update(run.id, step=run.step + 1)
    tx.events.add(tx.now, "step", DRIVER, f"finished {run.current}: {note}", run.id)


def _close_window(tx: Tx, run: Run) -> None:
    """Skips the sessions that have not moved, and withdraws the tickets on their snapshots."""
    for hold in tx.holds.list_open(run.id):
        if not hold.session_id:
            continue
        move = tx.moves.get(run.id, hold.session_id)
        if move and move.state is MoveState.REVIEW:
            tx.holds.withdraw(tx.now, run.id, session_id=move.session_id)
    skipped = tx.moves.skip_unapplied(run.id, "the window closed")
    tx.events.add(tx.now, "window", DRIVER, f"closed, with {plural(skipped, 'session')} not moved", run.id)


def _block_for_harm(tx: Tx, run: Run, step: int, reason: str) -> None:
    look = tx.watches.latest_look(run.id, step)
    assert look is not None
    tx.watches.save_look(run.id, replace(look, blocked_for=[signal.name for signal in look.result.harmed]))
    _block_run(tx, run, reason, HoldKind.HARM)


def _block_run(tx: Tx, run: Run, reason: str, kind: HoldKind) -> None:
    note = f"blocked at {reason}"
    if run.runbook.on_block == "rollback":
        rollback = roll_back(tx, run.id, DRIVER.because(note))
        for earlier_run in rollback.unfinished:
            note += f"; the rollback of {earlier_run} can now be finished"
    else:
        tx.holds.add(tx.now, run, kind, f"Blocked at {reason}.")
        tx.runs.update(run.id, status=RunStatus.PAUSED)
    tx.runs.update(run.id, failed_gate=True, note=note)
