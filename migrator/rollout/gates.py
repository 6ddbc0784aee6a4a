"""Decides whether a step's finished checks block the run or hold it.

Replays and probes are judged separately, so that adding checks of one kind never weakens the gate on the other.
"""

from migrator.core.check_policy import ReplayPolicy
from migrator.core.checks import CheckTotals

_ENOUGH_TO_TELL = 32
"""While a wave is still moving, its share of inconclusive checks is taken over at least this many checks."""


def blocking_part(tally: CheckTotals) -> CheckTotals | None:
    """Returns the replays or the probes, if half or more of their conclusive checks have a firm cause.

    Where most checks were inconclusive, the evidence is too thin to undo a run. The run is held instead.
    """
    for part in tally.parts or [tally]:
        half_are_firm = part.critical > 0 and 2 * part.critical >= part.conclusive
        if half_are_firm and part.conclusive >= part.inconclusive:
            return part
    return None


def too_many_inconclusive(tally: CheckTotals, policy: ReplayPolicy, *, more_to_come: bool) -> bool:
    """Returns whether the share of inconclusive checks is above the runbook's `inconclusive_above`."""
    fewest = _ENOUGH_TO_TELL if more_to_come else 0
    share = policy.inconclusive_above.fraction
    return any(part.inconclusive > share * max(part.total, fewest) for part in tally.parts or [tally])
