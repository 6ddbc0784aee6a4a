"""Divides a comparison's period into equal parts, and says how a signal stood in each. It is pure.

The result is only drawn. The test in `compare` counts sessions over the whole period.
"""

import statistics
from collections.abc import Iterable, Sequence

from migrator.core.signals import SideHistory, SignalHistory
from migrator.core.watch_policy import SignalLimit
from migrator.rollout.canary.compare import MEASURED_SIGNALS, ValueReader, ValuesByTurn, value_reader
from migrator.rollout.canary.sides import Sides
from migrator.store.tables.live_turns import LiveTurn

_PARTS = 10


def signal_history(
    name: str,
    limit: SignalLimit | None,
    pairs: Sequence[Sides],
    stored: ValuesByTurn,
    period: tuple[float, float],
) -> SignalHistory:
    """Returns one signal over time, on both sides. A control from before the period has no values in it."""
    values_of = value_reader(name, limit, pairs, stored, period[1])
    changed = (turn for sides in pairs for turn in sides.changed if turn.on_change)
    control = (turn for sides in pairs for turn in sides.control)
    return SignalHistory(
        changed=_summarize(name, limit, _divide(changed, values_of, period)),
        control=_summarize(name, limit, _divide(control, values_of, period)),
    )


def _divide(
    turns: Iterable[LiveTurn], values_of: ValueReader, period: tuple[float, float]
) -> list[list[Sequence[float]]]:
    """Returns the values of each turn that has any, by the part of the period in which the turn began."""
    since, until = period
    parts: list[list[Sequence[float]]] = [[] for _ in range(_PARTS)]
    for turn in turns:
        if since <= turn.started_at < until and (values := values_of(turn)):
            index = int((turn.started_at - since) / (until - since) * _PARTS)
            parts[min(index, _PARTS - 1)].append(values)
    return parts


def _summarize(name: str, limit: SignalLimit | None, parts: list[list[Sequence[float]]]) -> SideHistory:
    bad_shares = []
    medians = []
    if limit:
        bad_shares = [_bad_share(turns, limit) for turns in parts]
    if name in MEASURED_SIGNALS:
        medians = [_median(turns) for turns in parts]
    return SideHistory(bad_shares=bad_shares, medians=medians)


def _bad_share(turns: list[Sequence[float]], limit: SignalLimit) -> float | None:
    if not turns:
        return None
    return sum(any(map(limit.is_bad, values)) for values in turns) / len(turns)


def _median(turns: list[Sequence[float]]) -> float | None:
    if not turns:
        return None
    return statistics.median(values[0] for values in turns)
