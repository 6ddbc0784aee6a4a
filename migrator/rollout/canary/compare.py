"""Counts each signal on both sides of a comparison, and says what the counts show. It is pure."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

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


class _Reading(NamedTuple):
    turn: LiveTurn
    value: float
    bad: bool


def compare_signal(
    name: str,
    limit: SignalLimit | None,
    pairs: Sequence[Sides],
    stored: ValuesByTurn,
    threshold: float,
    now: float,
) -> SignalResult:
    """Compares one signal, whose rows in the store are `stored`. With no `limit`, the signal is only shown."""
    values_of = _value_reader(name, limit, pairs, stored, now)
    changed: list[_Reading] = []
    control: list[_Reading] = []
    strata = []
    for sides in pairs:
        ours = _read(sides.changed, values_of, limit)
        theirs = _read(sides.control, values_of, limit)
        changed += ours
        control += theirs
        if theirs and any(reading.turn.on_change for reading in ours):
            strata.append(Stratum(_count(ours), _count(theirs), sides.kind is Control.UNMOVED))
    served = [reading for reading in changed if reading.turn.on_change]
    if not served:
        changed = []

    result = SignalResult(
        name=name,
        gates=limit is not None,
        bad_if=limit.describe("s" if name == LATENCY else "") if limit else "",
        changed=_summarize(name, changed, typical_of=served),
        control=_summarize(name, control, typical_of=control),
        outcome=SignalOutcome.NO_DATA if limit else SignalOutcome.SHOWN,
    )
    if limit is None or not strata:
        return result
    evidence = evidence_of_harm(strata)
    # Sessions that were assigned the change and have not had it yet dilute a harm, so a larger one could hide.
    dilution = result.changed.sessions / _count(served).sessions
    unseen = min(1.0, largest_unseen_rise(strata) * dilution)
    judged = {"evidence": evidence, "threshold": threshold, "unseen": unseen}
    return result.model_copy(update={"outcome": _outcome(evidence, threshold), **judged})


def _outcome(evidence: float, threshold: float) -> SignalOutcome:
    if evidence >= threshold:
        return SignalOutcome.HARM
    if evidence >= _LOOKS_WORSE:
        return SignalOutcome.WORSE
    return SignalOutcome.NO_ALARM


def _value_reader(
    name: str, limit: SignalLimit | None, pairs: Sequence[Sides], stored: ValuesByTurn, now: float
) -> Callable[[LiveTurn], Sequence[float]]:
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


def _read(
    turns: Iterable[LiveTurn], values_of: Callable[[LiveTurn], Sequence[float]], limit: SignalLimit | None
) -> list[_Reading]:
    readings = []
    for turn in turns:
        if values := values_of(turn):
            bad = limit is not None and any(map(limit.is_bad, values))
            readings.append(_Reading(turn, values[0], bad))
    return readings


def _count(readings: Iterable[_Reading]) -> SessionCounts:
    """Counts sessions and not turns, since a session's turns tend to go wrong together."""
    is_bad: dict[str, bool] = {}
    turns_at_risk = 0
    for turn, _, bad in readings:
        if not is_bad.get(turn.session_id):
            is_bad[turn.session_id] = bad
            turns_at_risk += 1
    return SessionCounts(len(is_bad), sum(is_bad.values()), turns_at_risk)


def _summarize(name: str, readings: Sequence[_Reading], typical_of: Sequence[_Reading]) -> SignalSide:
    counts = _count(readings)
    median = p95 = None
    if name in MEASURED_SIGNALS and typical_of:
        values = sorted(reading.value for reading in typical_of)
        median = statistics.median(values)
        p95 = values[math.ceil(0.95 * len(values)) - 1]
    return SignalSide(
        sessions=counts.sessions,
        bad_sessions=counts.bad,
        turns=len(readings),
        bad_turns=sum(reading.bad for reading in readings),
        median=median,
        p95=p95,
    )
