"""Decides what a run's outside metrics call for. It is the part of `next_action` that is about them, and as pure."""

from collections.abc import Sequence

from migrator.core.holds import HoldKind
from migrator.core.metric_readings import MetricReading, MetricVerdict
from migrator.rollout.actions import Action, BlockRun, OpenHold, ReadMetrics, WaitForTime, WithdrawHold
from migrator.rollout.metric_state import MetricState, mention

_MISSED_BEFORE_HOLD = 3
"""While a watch waits anyway, this many readings in a row may lack evidence before anyone is alerted.

A new version often has no series until its first turns have been scraped.
"""


def metric_action(states: Sequence[MetricState], now: float) -> Action | None:
    """Returns what to do about the metrics, or None if the run may go on as far as its holds allow."""
    for state in states:
        if block := _block(state):
            return block
    if due := [state.metric.name for state in states if _is_due(state, now)]:
        return ReadMetrics(tuple(due))
    for state in states:
        if change := _update_holds(state):
            return change
    # A metric that has begun to fail stops progress, until more readings have blocked the run or cleared it.
    if any(state.after_wait and _unanswered_failure(state) for state in states):
        return WaitForTime()
    return None


def _unanswered_failure(state: MetricState) -> MetricReading | None:
    """Returns the latest reading if it fails, and has not been put to a person."""
    reading = state.reading
    if reading is None or reading.verdict is not MetricVerdict.FAIL or state.retried:
        return None
    if state.open_hold(HoldKind.METRIC_FAILED) or state.accepted(HoldKind.METRIC_FAILED):
        return None
    return reading


def _block(state: MetricState) -> Action | None:
    reading = _unanswered_failure(state)
    if reading and reading.failures >= state.metric.fail_after:
        return BlockRun(_describe(state, reading), HoldKind.METRIC_FAILED)
    return None


def _is_due(state: MetricState, now: float) -> bool:
    reading = state.reading
    if reading is None:
        return state.after_wait or now >= state.watch.started_at + state.metric.interval
    watch_needs_one = state.after_wait and not reading.after_wait
    return watch_needs_one or state.retried or now >= reading.at + state.metric.interval


def _update_holds(state: MetricState) -> Action | None:
    """Opens the hold that the latest reading calls for, and then withdraws those that it has outdated.

    In that order, the run is never without a hold between two that it needs.
    """
    wanted = _wanted_hold(state)
    lifting = (HoldKind.METRIC_MISSING, HoldKind.METRIC_UNCLEAR)
    open_holds = [hold for hold in state.holds if hold.kind in lifting and hold.closed_at is None]
    outdated = [hold for hold in open_holds if not _says_the_same(hold.kind, hold.detail, wanted)]
    if wanted and outdated == open_holds:
        return wanted
    if outdated:
        return WithdrawHold(outdated[0].id)
    return None


def _says_the_same(kind: HoldKind, detail: str, wanted: OpenHold | None) -> bool:
    """An unclear value may drift without asking again. A new cause of missing evidence needs a new message."""
    if wanted is None or kind is not wanted.kind:
        return False
    return kind is HoldKind.METRIC_UNCLEAR or detail == wanted.detail


def _wanted_hold(state: MetricState) -> OpenHold | None:
    reading = state.reading
    if reading is None:
        return None
    detail = f"The {_describe(state, reading)}."
    match reading.verdict:
        case MetricVerdict.NO_EVIDENCE if state.after_wait or reading.in_a_row >= _MISSED_BEFORE_HOLD:
            return OpenHold(HoldKind.METRIC_MISSING, detail)
        case MetricVerdict.UNCLEAR if state.after_wait and not _unclear_is_accepted(state):
            return OpenHold(HoldKind.METRIC_UNCLEAR, detail)
    return None


def _unclear_is_accepted(state: MetricState) -> bool:
    return state.accepted(HoldKind.METRIC_UNCLEAR) or state.accepted(HoldKind.METRIC_FAILED)


def _describe(state: MetricState, reading: MetricReading) -> str:
    metric = state.metric
    return f"{mention(metric)} {reading.describe(metric.passes_if, metric.fails_if)}"
