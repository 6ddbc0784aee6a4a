"""Takes one look at a run's signals: reads both sides, compares them, and stores the result.

Only storing takes the write lock. What the run does about the result is decided from the store, in `decide`.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from migrator.core.runs import Run
from migrator.core.signals import (
    FAILED,
    LATENCY,
    Control,
    SignalOutcome,
    SignalResult,
    UncountedTurns,
    WatchResult,
)
from migrator.core.steps import Migrate, NewSessions, Watch
from migrator.rollout.canary.compare import MEASURED_SIGNALS, ValuesByTurn, compare_signal
from migrator.rollout.canary.comparisons import Comparison, gating_signals, share_changes
from migrator.rollout.canary.derive import DERIVED_SIGNALS, derive_signals
from migrator.rollout.canary.history import signal_history
from migrator.rollout.canary.sides import Sides, count_sessions, sort_turns, with_fallback
from migrator.rollout.canary.state import WatchState, read_watch_state, sessions_lacking, signals_lacking
from migrator.rollout.context import RunContext
from migrator.store import Tx
from migrator.store.tables.live_turns import LiveTurn
from migrator.store.tables.watches import StoredLook
from migrator.text import plural

_SHORTEST_REST_SECONDS = 0.5
_LONGEST_REST_SECONDS = 60
_REST_PER_SECOND_OF_WORK = 10
"""A look costs more as its period fills, so looks grow rarer and take a tenth of the driver's time at most."""


@dataclass(frozen=True, slots=True)
class _Observed:
    """The turns that one look compares."""

    run: Run
    state: WatchState
    now: float
    periods: list[tuple[float, float]]
    """The comparison's period and then, if it was needed, the one before the change."""
    pairs: list[Sides]


async def take_look(context: RunContext, run_id: str) -> None:
    """Compares the run's signals as they are now, and stores the result."""
    store = context.store
    observed = await store.read(_observe, run_id)
    if observed is None:
        return
    if any(name in observed.run.runbook.signals for name in DERIVED_SIGNALS):
        new_turns = await store.read(_turns_to_derive, observed)
        await derive_signals(context, observed.run, new_turns, observed.now)
    values = await store.read(_read_values, observed)
    result = await asyncio.to_thread(_compare, observed, values)
    await store.write(_save, run_id, result)


async def look_until_harm(context: RunContext, run_id: str) -> None:
    """Looks whenever that is due, and returns once there is harm to act on."""

    def read(tx: Tx) -> tuple[bool, bool]:
        run = tx.runs.get(run_id)
        state = read_watch_state(tx, run)
        if state is None:
            return False, False
        return bool(state.new_harm), state.look_is_due(run.step, tx.now)

    while True:
        await asyncio.sleep(_SHORTEST_REST_SECONDS)
        harm, due = await context.store.read(read)
        if harm:
            return
        if due:
            await take_look(context, run_id)


def _observe(tx: Tx, run_id: str) -> _Observed | None:
    run = tx.runs.get(run_id)
    state = read_watch_state(tx, run)
    if state is None:
        return None
    now = tx.now
    step = state.comparison.step
    since = _start_of(tx, run, state.comparison)
    periods = [(since, now)]
    turns = sort_turns(
        tx.live_turns.in_period(run.id, run.target, since, now),
        step,
        any_unreached=tx.live_turns.any_unreached(run.id, step),
        ramp_is_partial=_ramp_is_partial(run, step),
    )
    before: list[LiveTurn] = []
    if turns.without_control and (period := _period_before(tx, run, now - since)):
        periods.append(period)
        before = tx.live_turns.in_period(run.id, run.target, *period)
    return _Observed(run, state, now, periods, with_fallback(turns, before))


def _start_of(tx: Tx, run: Run, comparison: Comparison) -> float:
    """Returns when a comparison's period begins. A wave's begins with its first move, which may have had to wait."""
    record = tx.steps.all(run.id)[comparison.step]
    if not isinstance(run.runbook.steps[comparison.step], Migrate):
        return record.started_at
    return tx.live_turns.first_move_at(run.id, comparison.step) or record.started_at


def _ramp_is_partial(run: Run, step: int) -> bool:
    """Whether, as of this step, a ramp leaves some new sessions on the old instructions."""
    changes = [run.runbook.steps[index] for index in share_changes(run.runbook) if index <= step]
    for change in reversed(changes):
        if not isinstance(change, Migrate):
            return isinstance(change, NewSessions) and change.new_sessions.fraction < 1
    return False


def _period_before(tx: Tx, run: Run, length: float) -> tuple[float, float] | None:
    """Returns a period of this length, not counting a silence at its end, from before the run changed anything."""
    first_change = tx.steps.all(run.id)[share_changes(run.runbook)[0]].started_at
    last_turn = tx.live_turns.last_start_before(run.target, first_change)
    if last_turn is None:
        return None
    return last_turn - length, first_change


def _turns_to_derive(tx: Tx, observed: _Observed) -> list[LiveTurn]:
    new: set[str] = set()
    for period in observed.periods:
        new |= tx.live_turns.not_derived(observed.run.target, *period)
    return [turn for sides in observed.pairs for turn in (*sides.changed, *sides.control) if turn.id in new]


def _signal_names(run: Run) -> list[str]:
    return list(dict.fromkeys([*gating_signals(run.runbook), *MEASURED_SIGNALS]))


def _read_values(tx: Tx, observed: _Observed) -> dict[str, ValuesByTurn]:
    values: dict[str, ValuesByTurn] = {}
    for name in _signal_names(observed.run):
        of_signal: dict[str, list[float]] = {}
        if name not in (FAILED, LATENCY):
            # The earlier period is read first, so that the current one has the last word on its own turns.
            for period in reversed(observed.periods):
                of_signal |= tx.live_turns.signal_values(observed.run.target, name, *period)
        values[name] = of_signal
    return values


def _compare(observed: _Observed, values: dict[str, ValuesByTurn]) -> WatchResult:
    run = observed.run
    pairs = observed.pairs
    comparison = observed.state.comparison
    limits = gating_signals(run.runbook)
    served = [turn for sides in pairs for turn in sides.changed if turn.on_change]
    ended = [turn for turn in served if turn.ended_at is not None]
    since, now = observed.periods[0]
    result = WatchResult(
        step=comparison.step,
        since=since,
        looked_at=now,
        looked_in_step=run.step,
        watched=comparison.watched,
        control=_worst_control(pairs),
        sessions=count_sessions(ended),
        signals=[
            compare_signal(name, limits.get(name), pairs, values[name], comparison.threshold, now)
            for name in _signal_names(run)
        ],
        history={
            name: signal_history(name, limits.get(name), pairs, values[name], (since, now))
            for name in _signal_names(run)
        },
        uncounted=UncountedTurns(
            unfinished=sum(turn.ended_at is None and turn.lease_until <= now for turn in served),
            old_hook=sum(not turn.has_signals for turn in ended),
        ),
    )
    return result.model_copy(update={"waiting_for": _waiting_for(run, observed.state, result)})


def _worst_control(pairs: Sequence[Sides]) -> Control:
    kinds = [sides.kind for sides in pairs if sides.control]
    return max(kinds, key=list(Control).index, default=Control.NONE)


def _waiting_for(run: Run, state: WatchState, result: WatchResult) -> str:
    step = run.current
    if state.wait_ends_at is None or not isinstance(step, Watch):
        return ""
    if lacking := sessions_lacking(step, result):
        return f"{plural(lacking, 'more session')} on the change"
    if unjudged := signals_lacking(run, step, result):
        return f"data on both sides for {', '.join(signal.name for signal in unjudged)}"
    return ""


def _save(tx: Tx, run_id: str, result: WatchResult) -> None:
    """Stores a look, unless the run has stopped or another driver has stored a later one."""
    earlier = tx.watches.latest_look(run_id, result.step)
    if not tx.runs.record(run_id).status.needs_driver:
        return
    if earlier and result.looked_at < earlier.result.looked_at <= tx.now:
        return
    rest = _REST_PER_SECOND_OF_WORK * (tx.now - result.looked_at)
    look = StoredLook(result, tx.now + min(max(rest, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS), [])
    if earlier:
        signals = [_keep_harm(signal, earlier.result) for signal in result.signals]
        look = replace(
            look, result=result.model_copy(update={"signals": signals}), blocked_for=earlier.blocked_for
        )
    tx.watches.save_look(run_id, look)


def _keep_harm(signal: SignalResult, earlier: WatchResult) -> SignalResult:
    """Keeps the counts that showed harm, if later ones do not. The test stops at its threshold, for good."""
    if signal.outcome is SignalOutcome.HARM:
        return signal
    return next((harmed for harmed in earlier.harmed if harmed.name == signal.name), signal)
