"""Counts each signal on both sides of a comparison, and says what the counts show. It is pure."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence

from migrator.core.signals import (
    BUILT_IN_SIGNALS,
    FAILED,
    LATENCY,
    TOKENS,
    Control,
    SignalOutcome,
    SignalResult,
    SignalSide,
)
from migrator.core.watch_policy import SignalLimit
from migrator.rollout.canary.sequential import SessionCounts, Stratum, evidence_of_harm, largest_unseen_rise
from migrator.rollout.canary.sides import Sides
from migrator.store.tables.live_turns import LiveTurn

MEASURED_SIGNALS = (LATENCY, TOKENS)
"""The signals whose typical values are shown, whether or not they gate."""

_LOOKS_WORSE = 3
"""The evidence from which a result points out that the change looks worse."""

ValuesByTurn = Mapping[str, Sequence[float]]
ValueReader = Callable[[LiveTurn], Sequence[float]]


class _Tally:
    """One signal, added up over the turns of one side, which come oldest first."""

    def __init__(self, turns: Iterable[LiveTurn], values_of: ValueReader, limit: SignalLimit | None) -> None:
        self.bad_turns = 0
        self.values: list[float] = []
        self.values_on_change: list[float] = []
        self.served: set[str] = set()
        """The sessions that have had the signal in a turn on the change."""
        turns_at_risk = 0
        is_bad: dict[str, bool] = {}
        for turn in turns:
            values = values_of(turn)
            if not values:
                continue
            bad = limit is not None and any(map(limit.is_bad, values))
            self.bad_turns += bad
            self.values.append(values[0])
            if turn.on_change:
                self.values_on_change.append(values[0])
                self.served.add(turn.session_id)
            if not is_bad.get(turn.session_id):
                is_bad[turn.session_id] = bad
                turns_at_risk += 1
        # The test counts sessions and not turns, since a session's turns tend to go wrong together.
        self.counts = SessionCounts(len(is_bad), sum(is_bad.values()), turns_at_risk)


def compare_signal(
    name: str,
    limit: SignalLimit | None,
    pairs: Sequence[Sides],
    stored: ValuesByTurn,
    threshold: float,
    now: float,
) -> SignalResult:
    """Compares one signal, whose rows in the store are `stored`. With no `limit`, the signal is only shown."""
    values_of = value_reader(name, limit, pairs, stored, now)
    changed = []
    control = []
    strata = []
    for sides in pairs:
        ours = _Tally(sides.changed, values_of, limit)
        theirs = _Tally(sides.control, values_of, limit)
        control.append(theirs)
        if ours.served:
            changed.append(ours)
        if ours.served and theirs.values:
            strata.append(Stratum(ours.counts, theirs.counts, sides.kind is Control.UNMOVED))

    result = SignalResult(
        name=name,
        gates=limit is not None,
        bad_if=limit.describe("s" if name == LATENCY else "") if limit else "",
        changed=_summarize(name, changed, [value for tally in changed for value in tally.values_on_change]),
        control=_summarize(name, control, [value for tally in control for value in tally.values]),
        outcome=SignalOutcome.NO_DATA if limit else SignalOutcome.SHOWN,
    )
    if limit is None or not strata:
        return result
    evidence = evidence_of_harm(strata)
    # Sessions that were assigned the change and have not had it yet dilute a harm, so a larger one could hide.
    dilution = result.changed.sessions / sum(len(tally.served) for tally in changed)
    unseen = min(1.0, largest_unseen_rise(strata) * dilution)
    judged = {"evidence": evidence, "threshold": threshold, "unseen": unseen}
    return result.model_copy(update={"outcome": _outcome(evidence, threshold), **judged})


def _outcome(evidence: float, threshold: float) -> SignalOutcome:
    if evidence >= threshold:
        return SignalOutcome.HARM
    if evidence >= _LOOKS_WORSE:
        return SignalOutcome.WORSE
    return SignalOutcome.NO_ALARM


def value_reader(
    name: str, limit: SignalLimit | None, pairs: Sequence[Sides], stored: ValuesByTurn, now: float
) -> ValueReader:
    """Returns a function that gives a turn's values of the signal. A turn with none is no evidence."""

    def failed(turn: LiveTurn) -> Sequence[float]:
        if turn.ended_at is None or not turn.has_signals:
            return ()
        return (turn.failed,)

    def latency(turn: LiveTurn) -> Sequence[float]:
        if turn.ended_at is not None:
            return (turn.ended_at - turn.started_at,)
        # A turn that hangs would otherwise never count.
        so_far = now - turn.started_at
        if turn.lease_until > now and limit and limit.above is not None and so_far > limit.above:
            return (so_far,)
        return ()

    def tokens(turn: LiveTurn) -> Sequence[float]:
        if turn.id not in stored:
            return ()
        return (sum(stored[turn.id]),)

    def as_sent(turn: LiveTurn) -> Sequence[float]:
        return stored.get(turn.id, ())

    def false_unless_sent(turn: LiveTurn) -> Sequence[float]:
        if turn.ended_at is None or not turn.has_signals:
            return as_sent(turn)
        return stored.get(turn.id, (0,))

    if name in BUILT_IN_SIGNALS:
        return {FAILED: failed, LATENCY: latency, TOKENS: tokens}.get(name, as_sent)
    # An app sends a flag such as a thumbs-down only when it happens. Silence is good news only if some arrive.
    any_sent = any(turn.id in stored for sides in pairs for turn in (*sides.changed, *sides.control))
    if limit and limit.is_flag and any_sent:
        return false_unless_sent
    return as_sent


def _summarize(name: str, tallies: Sequence[_Tally], values: list[float]) -> SignalSide:
    median = p95 = None
    if name in MEASURED_SIGNALS and values:
        values.sort()
        median = statistics.median(values)
        p95 = values[math.ceil(0.95 * len(values)) - 1]
    return SignalSide(
        sessions=sum(tally.counts.sessions for tally in tallies),
        bad_sessions=sum(tally.counts.bad for tally in tallies),
        turns=sum(len(tally.values) for tally in tallies),
        bad_turns=sum(tally.bad_turns for tally in tallies),
        median=median,
        p95=p95,
    )
