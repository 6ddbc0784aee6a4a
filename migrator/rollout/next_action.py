"""Decides what a run does next. It is pure, so a driver that starts afresh after a crash decides the same.

A helper that returns None has nothing to do, and leaves the decision to the next one.
"""

from migrator.core.holds import APPROVAL_DETAIL, HoldKind, HoldScope
from migrator.core.jobs import Job
from migrator.core.runs import RunStatus
from migrator.core.steps import Approve, Migrate, MoveLabel, NewSessions, Rehearse, SwitchDefault, Watch
from migrator.core.values import iso_time
from migrator.rollout import gates
from migrator.rollout.actions import (
    Action,
    BeginStep,
    BlockRun,
    CloseWindow,
    EndRun,
    ExecuteJob,
    FinishStep,
    LiftHold,
    LookAtSignals,
    OpenHold,
    QueueStepWork,
    ReadMetrics,
    SetStatus,
    StartRamp,
    StopDriving,
    SwitchDefaultAndEnrol,
    WaitForHolds,
    WaitForTime,
    WriteLabel,
)
from migrator.rollout.canary.decide import signal_action, wait_for_data
from migrator.rollout.metrics import metric_action
from migrator.rollout.run_state import RunState

_MOST_TOGETHER = 32
"""The most moves in one transaction. It is small because users' turns wait for the write lock too."""


def next_action(state: RunState) -> Action:
    """Returns what the driver should do now. If the run's status does not fit that action, it is set first."""
    if not state.run.status.needs_driver:
        return StopDriving()
    action = _choose_action(state)
    if isinstance(
        action, LookAtSignals | ReadMetrics
    ):  # a run that is held goes on reading, and is no less held
        return action
    status = RunStatus.WAITING if isinstance(action, WaitForHolds) else RunStatus.RUNNING
    if state.run.status is not status:
        return SetStatus(status)
    return action


def _choose_action(state: RunState) -> Action:
    step = state.run.current
    for kind, lifts_at in state.holds.items():
        if lifts_at is not None and lifts_at <= state.now:
            return LiftHold(kind)
    if action := signal_action(state) or metric_action(state.metrics, state.now):
        return action
    if action := _enforce_window(state):
        return action
    if step is None:
        return _redo_earlier_work(state) or _wait_if_held(state) or EndRun(RunStatus.COMPLETED)
    if state.step_record is None:
        return BeginStep()
    if isinstance(step, Approve):
        return _redo_earlier_work(state) or _await_approval(state, step)
    if not state.step_record.prepared:
        started_at = state.step_record.started_at
        first = _redo_earlier_work(state) or wait_for_data(state) or _wait_if_held(state)
        return first or _prepare_step(state, started_at)
    return _apply_gate(state) or _hand_out_work(state) or _finish_step(state)


def _wait_if_held(state: RunState) -> Action | None:
    if state.holds:
        return WaitForHolds()
    return None


def _redo_earlier_work(state: RunState) -> Action | None:
    """Hands out the checks and moves of earlier steps that have been reopened, as by accepting a cause."""
    if state.queued_checks or state.any_to_move_again:
        return _hand_out_work(state)
    return None


def _await_approval(state: RunState, step: Approve) -> Action:
    if approver := state.accepted.get(HoldKind.APPROVAL):
        return FinishStep(f"by {approver}")
    return _wait_if_held(state) or OpenHold(HoldKind.APPROVAL, step.approve or APPROVAL_DETAIL)


def _enforce_window(state: RunState) -> Action | None:
    """Stops all moves once the window has closed. Sessions that have moved are still checked and watched."""
    run = state.run
    if not run.window_closed(state.now):
        return None
    if state.any_unapplied and (run.current or state.any_to_move_again):
        return CloseWindow()
    under_way = (state.step_record and state.step_record.prepared) or isinstance(run.current, Watch)
    more_to_move = any(
        isinstance(step, Migrate | NewSessions | SwitchDefault | MoveLabel)
        for step in run.runbook.steps[run.step :]
    )
    if more_to_move and not under_way:
        return EndRun(RunStatus.STOPPED, f"the window closed before step {run.step + 1}, {run.current}")
    return None


def _prepare_step(state: RunState, started_at: float) -> Action:
    """Starts the step's work, unless it must first wait for a watch's time, the window or an approval."""
    opens, _ = state.run.window
    match state.run.current:
        case Watch(duration=duration) if state.now < started_at + duration:
            return WaitForTime()
        case Migrate() | NewSessions() | SwitchDefault() if opens and state.now < opens:
            return OpenHold(HoldKind.WINDOW, f"The window opens at {iso_time(opens)}.", lifts_at=opens)
        case NewSessions():
            return StartRamp()
        case SwitchDefault() if state.waves_moved_nothing and HoldKind.APPROVAL not in state.accepted:
            return OpenHold(
                HoldKind.APPROVAL, "No session is on the new instructions. Switch the default all the same?"
            )
        case SwitchDefault():
            return SwitchDefaultAndEnrol()
        case MoveLabel() if state.waves_moved_nothing and HoldKind.APPROVAL not in state.accepted:
            return OpenHold(
                HoldKind.APPROVAL, "No session is on the new instructions. Move the label all the same?"
            )
        case MoveLabel():
            return WriteLabel()
    return QueueStepWork()


def _apply_gate(state: RunState) -> Action | None:
    """Blocks or holds the run if the step's checks call for it. Queued checks finish first, and a block wins."""
    if state.queued_checks:
        return None
    tally = state.tally
    step = state.run.current
    if not isinstance(step, Rehearse):
        part = gates.blocking_part(tally)
        if part and _is_new_hold(state, HoldKind.BLOCK):
            return BlockRun(f"{step}: {part.critical:,} of {part.conclusive:,} checked have a firm cause")
    too_many = gates.too_many_inconclusive(
        tally, state.run.runbook.replay, more_to_come=state.wave_unfinished
    )
    if too_many and _is_new_hold(state, HoldKind.INCONCLUSIVE):
        return OpenHold(HoldKind.INCONCLUSIVE, f"Too many checks were inconclusive ({tally}).")
    return None


def _hand_out_work(state: RunState) -> Action | None:
    """Returns the next job of moves or checks, or what to wait for. Returns None if the step has nothing left."""
    if state.hold_scope >= HoldScope.EVERYTHING:
        return WaitForHolds()
    run = state.run
    concurrency = run.runbook.limits.concurrency
    if state.due_moves and state.may_move:
        # A snapshot that waited for the analyst to summarize others would be out of date by its apply.
        together = 1 if run.migration.analyst else min(concurrency, _MOST_TOGETHER)
        return ExecuteJob(Job(run.id, run.step, "move", tuple(state.due_moves), concurrency, together))
    if state.queued_checks:
        return ExecuteJob(Job(run.id, state.queued_step, "check", tuple(state.queued_checks), concurrency))
    if state.wave_unfinished and state.may_move:
        return WaitForTime()
    return _wait_if_held(state)


def _finish_step(state: RunState) -> Action:
    """Finishes the step, unless it gave no evidence or is a rehearsal that flagged sessions. Those open a hold."""
    tally = state.tally
    step = state.run.current
    why = _why_no_evidence(state)
    if why and _is_new_hold(state, HoldKind.INCONCLUSIVE):
        return OpenHold(HoldKind.INCONCLUSIVE, f"No evidence: {why}.")
    flagged = tally.review or tally.blocked
    if isinstance(step, Rehearse) and flagged and _is_new_hold(state, HoldKind.REHEARSAL):
        return OpenHold(HoldKind.REHEARSAL, f"The rehearsal flagged sessions ({tally}).")
    if isinstance(step, NewSessions):
        return FinishStep("in force from now on")
    if isinstance(step, SwitchDefault) and not state.wave_has_sessions:
        return FinishStep("no session began meanwhile")
    return FinishStep(str(tally))


def _why_no_evidence(state: RunState) -> str | None:
    """Returns why the step checked nothing, if it was meant to check something."""
    if state.untested_agents and isinstance(state.run.current, Migrate):
        return f"a changed agent spoke in no session that was replayed ({', '.join(state.untested_agents)})"
    if state.tally.total:
        return None
    sampled = state.run.runbook.replay.samples_any
    match state.run.current:
        case Rehearse():
            return "no session has a turn to replay"
        case Watch() if state.watch and state.watch.every_turn_failed:
            return "every turn under the new instructions failed"
        case Watch() if sampled or not state.any_served:
            return "no turn was served under the new instructions"
        case Migrate() if sampled and state.all_unchecked:
            return "none of the sessions that moved has a reply to compare"
        case Migrate() if (
            sampled and state.wave_has_sessions and state.waves_unchecked and state.any_unapplied
        ):
            return "no session of this wave was checked, and the next would go without a canary"
    return None


def _is_new_hold(state: RunState, kind: HoldKind) -> bool:
    """Returns whether no hold of this kind is open, and none has been accepted in this step."""
    return kind not in state.holds and kind not in state.accepted
