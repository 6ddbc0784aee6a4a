"""The sequential test by which a watch shows harm, and the bound on a harm that it could have missed.

If the change does no harm, a bad session is on the change as often as any session is. The evidence is how much
likelier the bad sessions' sides are if it does harm, averaged over the sizes that a harm could have. Without harm
that ratio is unlikely ever to grow large, so it may be looked at any number of times.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

BASE_THRESHOLD = 50
"""The evidence that shows harm with one comparison and one signal. Chance reaches it in 1 run of 50 at most."""

_MOST_EVIDENCE = 1e12
_LOG_ODDS_RATIOS = [(index + 0.5) / 10 for index in range(100)]
"""The sizes of harm over which the evidence is averaged: odds ratios from 1.05 to about 20,000."""
_Z = 1.96


@dataclass(frozen=True, slots=True)
class SessionCounts:
    """The sessions of one side that have had a turn, and those of them that had a bad one."""

    sessions: int
    bad: int
    turns_at_risk: int = 0
    """Their turns, up to and including each session's first bad one."""


@dataclass(frozen=True, slots=True)
class Stratum:
    """Sessions that all had the same chance of getting the change. Each side has at least one."""

    changed: SessionCounts
    control: SessionCounts
    randomized: bool = True

    @property
    def expected_share(self) -> float:
        """Returns the share of the bad sessions that would be on the change if it did no harm.

        Sides that chance did not choose may differ in how much they talk, and more turns are more chances to fail.
        """
        share = self.changed.sessions / (self.changed.sessions + self.control.sessions)
        if self.randomized:
            return share
        turns = self.changed.turns_at_risk + self.control.turns_at_risk
        return max(share, self.changed.turns_at_risk / turns)


def evidence_of_harm(strata: Sequence[Stratum]) -> float:
    """Returns how many times likelier the counts are if the change does harm than if it does none."""
    sizes = [stratum.changed.sessions + stratum.control.sessions for stratum in strata]
    share = sum(size * stratum.expected_share for size, stratum in zip(sizes, strata, strict=True)) / sum(
        sizes
    )
    log_weights = [_log_prior(share, harm) for harm in _LOG_ODDS_RATIOS]
    log_terms = [
        log_weight + sum(_log_likelihood_ratio(stratum, harm) for stratum in strata)
        for log_weight, harm in zip(log_weights, _LOG_ODDS_RATIOS, strict=True)
    ]
    return math.exp(min(_log_of_sum(log_terms) - _log_of_sum(log_weights), math.log(_MOST_EVIDENCE)))


def _log_prior(share: float, log_odds_ratio: float) -> float:
    """Weighs a size of harm, so that the change's share of bad sessions follows Beta(10s, 5(1-s)) above s."""
    odds = math.exp(log_odds_ratio) * share / (1 - share)
    return -10 * share * math.log1p(1 / odds) - 5 * (1 - share) * math.log1p(odds)


def _log_likelihood_ratio(stratum: Stratum, log_odds_ratio: float) -> float:
    bad = stratum.changed.bad + stratum.control.bad
    scale = math.log1p(stratum.expected_share * math.expm1(log_odds_ratio))
    return stratum.changed.bad * log_odds_ratio - bad * scale


def _log_of_sum(logs: Sequence[float]) -> float:
    largest = max(logs)
    return largest + math.log(sum(math.exp(value - largest) for value in logs))


def largest_unseen_rise(strata: Sequence[Stratum]) -> float:
    """Returns the top of Newcombe's 95% interval for the rise in the share of bad sessions.

    Each stratum's control counts in proportion to its sessions on the change, so that both sides have one mix.
    """
    sessions = sum(stratum.changed.sessions for stratum in strata)
    rate = sum(stratum.changed.bad for stratum in strata) / sessions
    weighted = [(stratum.changed.sessions / sessions, stratum.control) for stratum in strata]
    control_rate = min(1.0, sum(weight * control.bad / control.sessions for weight, control in weighted))
    control_sessions = 1 / sum(weight**2 / control.sessions for weight, control in weighted)
    _, highest = _wilson_interval(rate, sessions)
    lowest, _ = _wilson_interval(control_rate, control_sessions)
    return max(0.0, rate - control_rate + math.hypot(highest - rate, control_rate - lowest))


def _wilson_interval(rate: float, count: float) -> tuple[float, float]:
    middle = rate + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(rate * (1 - rate) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return (middle - margin) / scale, (middle + margin) / scale
