"""Decides what a run's signals call for. It is the part of `next_action` that is about them, and as pure."""

from migrator.core.holds import HoldKind
from migrator.core.signals import WatchResult
from migrator.core.steps import Watch
from migrator.rollout.actions import (
    Action,
    BlockForHarm,
    LiftHold,
    LookAtSignals,
    OpenHold,
    WaitForHolds,
    WaitForTime,
)
from migrator.rollout.canary.state import sessions_lacking, signals_in_doubt, signals_lacking
from migrator.rollout.run_state import RunState
from migrator.text import plural


def signal_action(state: RunState) -> Action | None:
    """Blocks the run if a look has shown harm, or else looks if that is due."""
    watch = state.watch
    if watch is None:
        return None
    if watch.look and watch.new_harm:
        found = "; ".join(signal.summary for signal in watch.new_harm)
        reason = f"{state.run.current or 'the last look'}: {found}; {watch.look.result.control.description}"
        return BlockForHarm(watch.comparison.step, reason)
    if watch.look_is_due(state.run.step, state.now):
        return LookAtSignals()
    return None


def wait_for_data(state: RunState) -> Action | None:
    """Keeps a watch whose time is up from ending, while it lacks sessions or cannot judge a signal that gates."""
    watch = state.watch
    step = state.run.current
    if watch is None or watch.look is None or not isinstance(step, Watch):
        return None
    if watch.wait_ends_at is None or state.now < watch.wait_ends_at:
        return None
    wanted = _wanted_hold(state, step, watch.look.result)
    if wanted and wanted.kind not in state.holds:
        return wanted
    for kind in (HoldKind.TRAFFIC, HoldKind.SIGNAL_MISSING):
        if kind in state.holds and (wanted is None or wanted.kind is not kind):
            return LiftHold(kind)
    if wanted is None:
        return None
    if list(state.holds) == [HoldKind.TRAFFIC]:
        return WaitForTime()  # Traffic comes without anyone's help, so the driver stays to see it.
    return WaitForHolds()


def _wanted_hold(state: RunState, step: Watch, result: WatchResult) -> OpenHold | None:
    if sessions_lacking(step, result) and HoldKind.TRAFFIC not in state.accepted:
        wanted = plural(step.sessions or 0, "session")
        return OpenHold(
            HoldKind.TRAFFIC, f"The watch's time is up. It waits until {wanted} have had the change."
        )
    if HoldKind.SIGNAL_MISSING in state.accepted:
        return None
    if unjudged := signals_lacking(state.run, step, result):
        found = "; ".join(signal.summary for signal in unjudged)
        return OpenHold(HoldKind.SIGNAL_MISSING, f"The watch has no evidence on {found}.")
    if in_doubt := signals_in_doubt(result):
        found = "; ".join(signal.summary for signal in in_doubt)
        return OpenHold(HoldKind.SIGNAL_MISSING, f"The watch saw too few sessions to settle {found}.")
    return None
