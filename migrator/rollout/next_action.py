"""Decides what a run does next. It is pure, so a driver that starts afresh after a crash decides the same."""

from migrator.core.holds import HoldKind, HoldScope
from migrator.core.runbook import Approve, Migrate, Rehearse, SwitchDefault, Watch
from migrator.core.runs import Job, RunStatus
from migrator.core.values import iso_time
from migrator.rollout import gates
from migrator.rollout.actions import (
    Action,
    BeginStep,
    Block,
    CloseWindow,
    EndRun,
    FinishStep,
    Idle,
    Leave,
    LiftHold,
    Mark,
    OpenHold,
    Prepare,
    Sweep,
    Wait,
    Work,
)
from migrator.rollout.run_state import RunState

_MOST_TOGETHER = 32
"""Moves in one transaction. Users' turns wait for the write lock too."""


def next_action(s: RunState) -> Action:
    if not s.run.status.driven:
        return Leave()
    action = _next(s)
    status = RunStatus.WAITING if isinstance(action, Wait) else RunStatus.RUNNING
    return action if s.run.status is status else Mark(status)


def _next(s: RunState) -> Action:
    step = s.run.current
    if lifted := [kind for kind, at in s.holds.items() if at is not None and at <= s.now]:
        return LiftHold(lifted[0])
    if s.run.window_closed(s.now) and (closing := _window_closed(s)):
        return closing
    if step is None:
        return _left_over(s) or (Wait() if s.holds else EndRun(RunStatus.COMPLETED))
    if s.record is None:
        return BeginStep()
    if isinstance(step, Approve):
        return _left_over(s) or _approval(s, step)
    if not s.record.prepared:
        return _left_over(s) or (Wait() if s.holds else _opening(s, s.record.started_at))
    return _gate(s) or _work(s) or _closing(s)


def _left_over(s: RunState) -> Action | None:
    """Does what a decision on a cause has left to do of earlier steps."""
    return _work(s) if s.queued or s.any_put_back else None


def _approval(s: RunState, step: Approve) -> Action:
    if by := s.accepted.get(HoldKind.APPROVAL):
        return FinishStep(f"by {by}")
    return Wait() if s.holds else OpenHold(HoldKind.APPROVAL, step.approve or "Approve to go on.")


def _window_closed(s: RunState) -> Action | None:
    """Nothing more moves, but what has moved is still checked and watched."""
    if s.any_unapplied and (s.run.current or s.any_put_back):
        return CloseWindow()
    under_way = (s.record and s.record.prepared) or isinstance(s.run.current, Watch)
    if not under_way and any(
        isinstance(step, Migrate | SwitchDefault) for step in s.run.runbook.steps[s.run.step :]
    ):
        return EndRun(RunStatus.STOPPED, f"the window closed before step {s.run.step + 1}, {s.run.current}")
    return None


def _opening(s: RunState, started_at: float) -> Action:
    opens, _ = s.run.window
    match s.run.current:
        case Watch(watch=duration) if s.now < started_at + duration:
            return Idle()
        case Migrate() | SwitchDefault() if opens and s.now < opens:
            return OpenHold(HoldKind.WINDOW, f"The window opens at {iso_time(opens)}.", lifts_at=opens)
        case SwitchDefault() if s.waves_moved_nothing and HoldKind.APPROVAL not in s.accepted:
            return OpenHold(
                HoldKind.APPROVAL, "No session is on the new instructions. Switch the default all the same?"
            )
        case SwitchDefault():
            return Sweep()
    return Prepare()


def _gate(s: RunState) -> Action | None:
    """Checks under way finish first, and a block outranks any hold."""
    tally = s.tally
    if s.queued:
        return None
    part = None if isinstance(s.run.current, Rehearse) else gates.blocking_part(tally)
    if part and _unanswered(s, HoldKind.BLOCK):
        return Block(f"{s.run.current}: {part.critical:,} of {part.conclusive:,} checked have a firm cause")
    too_many = gates.inconclusive(tally, s.run.runbook.replay, more_to_come=s.wave_unfinished)
    if too_many and _unanswered(s, HoldKind.INCONCLUSIVE):
        return OpenHold(HoldKind.INCONCLUSIVE, f"Too many checks were inconclusive ({tally}).")
    return None


def _work(s: RunState) -> Action | None:
    if s.reach >= HoldScope.EVERYTHING:
        return Wait()
    concurrency = s.run.runbook.limits.concurrency
    if s.due and s.may_move:
        # A snapshot that waited for the analyst to summarize others would be out of date by its apply.
        together = 1 if s.run.migration.analyst else min(concurrency, _MOST_TOGETHER)
        return Work(Job(s.run.id, s.run.step, "move", tuple(s.due), concurrency, together))
    if s.queued:
        return Work(Job(s.run.id, s.queued_step, "check", tuple(s.queued), concurrency))
    if s.wave_unfinished and s.may_move:
        return Idle()
    return Wait() if s.holds else None


def _closing(s: RunState) -> Action:
    tally = s.tally
    if (lack := _lack_of_evidence(s)) and _unanswered(s, HoldKind.INCONCLUSIVE):
        return OpenHold(HoldKind.INCONCLUSIVE, f"No evidence: {lack}.")
    flagged = tally.review or tally.blocked
    if isinstance(s.run.current, Rehearse) and flagged and _unanswered(s, HoldKind.REHEARSAL):
        return OpenHold(HoldKind.REHEARSAL, f"The rehearsal flagged sessions ({tally}).")
    if isinstance(s.run.current, SwitchDefault) and not s.wave_has_sessions:
        return FinishStep("no session began meanwhile")
    return FinishStep(str(tally))


def _lack_of_evidence(s: RunState) -> str | None:
    sampled = s.run.runbook.replay.samples_any
    match s.run.current:
        case _ if s.tally.total:
            return None
        case Rehearse():
            return "no session has a turn to replay"
        case Watch() if sampled or not s.any_served:
            return "no turn was served under the new instructions"
        case Migrate() if sampled and s.all_unchecked:
            return "none of the sessions that moved has a reply to compare"
        case Migrate() if sampled and s.wave_has_sessions and s.waves_unchecked and s.any_unapplied:
            return "no session of this wave was checked, and the next would go without a canary"
    return None


def _unanswered(s: RunState, kind: HoldKind) -> bool:
    return kind not in s.holds and kind not in s.accepted
