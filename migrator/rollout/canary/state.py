"""Reads where a run's watch stands, and says what it still waits for."""

from dataclasses import dataclass

from migrator.core.runs import Run
from migrator.core.signals import SignalOutcome, SignalResult, WatchResult
from migrator.core.steps import Watch
from migrator.rollout.canary.comparisons import Comparison, comparisons_of, has_reached_a_watch
from migrator.store import Tx
from migrator.store.tables.watches import StoredLook

_ALARMING_EVIDENCE = 10


@dataclass(frozen=True, slots=True)
class WatchState:
    """The comparison that is under way, and the latest look at it."""

    comparison: Comparison
    look: StoredLook | None
    wait_ends_at: float | None
    """When the current step's time is up, if it is a watch that is still waiting."""

    @property
    def new_harm(self) -> list[SignalResult]:
        """Returns the signals that show harm, and have not blocked the run yet."""
        if self.look is None:
            return []
        return [signal for signal in self.look.result.harmed if signal.name not in self.look.blocked_for]

    @property
    def every_turn_failed(self) -> bool:
        """Whether the change has served turns, and each of them failed."""
        if self.look is None:
            return False
        failed = self.look.result.signals[0].changed
        return 0 < failed.turns == failed.bad_turns

    def look_is_due(self, step: int, now: float) -> bool:
        """Whether to look now. Each step begins with a look, as does the end of the run, and a wait ends with one."""
        if self.look is None or self.look.result.looked_in_step < step:
            return True
        if self.wait_ends_at is not None and self.look.result.looked_at < self.wait_ends_at <= now:
            return True
        return now >= self.look.next_look_at


def read_watch_state(tx: Tx, run: Run) -> WatchState | None:
    """Returns None until the run has reached its first watch."""
    if not has_reached_a_watch(run):
        return None
    record = tx.steps.all(run.id).get(run.step)
    under_way = record is not None and record.prepared
    latest_change = run.step if under_way else run.step - 1
    begun = [comparison for comparison in comparisons_of(run.runbook) if comparison.step <= latest_change]
    if not begun:
        return None
    wait_ends_at = None
    if record and not under_way and isinstance(run.current, Watch):
        wait_ends_at = record.started_at + run.current.duration
    return WatchState(begun[-1], tx.watches.latest_look(run.id, begun[-1].step), wait_ends_at)


def sessions_lacking(step: Watch, result: WatchResult) -> int:
    """Returns how many more sessions must have a turn on the change before the watch may end."""
    return max(0, (step.sessions or 0) - result.sessions)


def signals_lacking(run: Run, step: Watch, result: WatchResult) -> list[SignalResult]:
    """Returns the signals that could not be judged, and without which the watch may not end.

    A plain `watch` also serves apps with old hooks or no control, so there it is `failed` only if that looks bad.
    """
    unjudged = [signal for signal in result.signals if signal.outcome is SignalOutcome.NO_DATA]
    if run.runbook.signals or step.sessions:
        return unjudged
    return [signal for signal in unjudged if 0 < signal.changed.sessions <= 2 * signal.changed.bad_sessions]


def signals_in_doubt(result: WatchResult) -> list[SignalResult]:
    """Returns the signals that are bad in most sessions on the change, and far from chance, yet short of proof.

    A very small wave cannot reach the threshold even if all of it fails, and must not clear the way for a larger one.
    """
    return [
        signal
        for signal in result.signals
        if signal.outcome is SignalOutcome.WORSE
        and (signal.evidence or 0) >= _ALARMING_EVIDENCE
        and 2 * signal.changed.bad_sessions > signal.changed.sessions
    ]
