"""Seeded rollouts whose failures are bunched by session, for measuring the watch's error rates.

A session has one to eight turns. A bad session fails one of them for certain, and each of the others with a chance
of 5 in 8. A good session fails none.
"""

import math
import random
from bisect import bisect_right
from typing import NamedTuple

from migrator.core.runbook import Runbook
from migrator.core.signals import SignalOutcome
from migrator.core.watch_policy import SignalLimit
from migrator.rollout.canary.compare import compare_signal
from migrator.rollout.canary.comparisons import comparisons_of
from migrator.rollout.canary.sequential import SessionCounts, Stratum, evidence_of_harm
from migrator.rollout.canary.sides import sort_turns, with_fallback
from migrator.store.tables.live_turns import LiveTurn

TURN_GAP = 0.002
"""The time between a session's turns, where all the sessions begin within a time of 1."""


def runbook(*steps, **keys):
    required = {"version": 1, "name": "n", "reason": "r", "from": "v1", "to": "v2"}
    return Runbook.model_validate(required | {"steps": list(steps)} | keys)


def thresholds(*steps, **keys):
    return [comparison.threshold for comparison in comparisons_of(runbook(*steps, **keys))]


def live_turn(session_id, at=0.0, *, moved=False, **changes):
    """A healthy turn of a cohort's session, which the wave at step 0 has moved or has not reached."""
    turn = LiveTurn(
        id=f"{session_id}@{at}",
        session_id=session_id,
        started_at=at,
        ended_at=at + 1,
        lease_until=at + 15,
        on_change=moved,
        has_signals=True,
        failed=False,
        enrolled=True,
        wave=0 if moved else 2,
        was_empty=False,
        drawn_in=None,
        chosen=False,
    )
    return turn._replace(**changes) if changes else turn


def _failures(rng):
    """Whether each turn of a bad session fails."""
    count = rng.randint(1, 8)
    certain = rng.randrange(count)
    return [index == certain or rng.random() < 5 / 8 for index in range(count)]


def stopped_on_turns(seed, moved, unmoved, rate, threshold, looks=5):
    """Plays every turn through the watch's own sorting and counting. The control has 5% bad sessions."""
    rng = random.Random(seed)
    turns = []
    for number in range(moved + unmoved):
        is_moved = number < moved
        is_bad = rng.random() < (rate if is_moved else 0.05)
        failures = _failures(rng) if is_bad else [False] * rng.randint(1, 8)
        began = rng.random()
        for index, failed in enumerate(failures):
            turns.append(live_turn(f"s{number}", began + index * TURN_GAP, moved=is_moved, failed=failed))
    turns.sort(key=lambda turn: turn.started_at)
    for look in range(1, looks + 1):
        so_far = sort_turns(turns[: len(turns) * look // looks], 0, any_unreached=True, ramp_is_partial=False)
        result = compare_signal("failed", SignalLimit(), with_fallback(so_far, []), {}, threshold, now=100)
        if result.outcome is SignalOutcome.HARM:
            return True
    return False


class _Side(NamedTuple):
    """When each session was first seen, and when each bad one first failed."""

    seen: list[float]
    failed: list[float]

    @classmethod
    def draw(cls, rng, sessions, rate):
        seen = sorted([rng.random() for _ in range(sessions)])
        failed = [at + _failures(rng).index(True) * TURN_GAP for at in seen if rng.random() < rate]
        return cls(seen, sorted(failed))

    def at(self, time):
        return SessionCounts(bisect_right(self.seen, time), bisect_right(self.failed, time))


def _could_reach(stratum, threshold):
    """Saves time: the evidence averages likelihood ratios, so it is no more than the largest of them."""
    if not stratum.control.sessions:
        return False
    share = stratum.expected_share
    bad = stratum.changed.bad + stratum.control.bad
    sides = ((stratum.changed.bad, share), (stratum.control.bad, 1 - share))
    largest = sum(count * math.log(count / bad / expected) for count, expected in sides if count)
    return largest >= math.log(threshold)


def sessions_until_stopped(rng, moved, unmoved, rate, threshold):
    """Looks after every bad session on the change, which is as often as can matter. Returns None if it never stops."""
    changed = _Side.draw(rng, moved, rate)
    control = _Side.draw(rng, unmoved, 0.05)
    for time in changed.failed:
        stratum = Stratum(changed.at(time), control.at(time))
        if _could_reach(stratum, threshold) and evidence_of_harm([stratum]) >= threshold:
            return stratum.changed.sessions
    return None
