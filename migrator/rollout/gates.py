"""What a step's finished checks add up to. Replays and probes are weighed apart, so more checks never weaken a gate."""

from migrator.core.runbook import ReplayPolicy
from migrator.core.runs import Tally

_ENOUGH_TO_TELL = 32
"""A wave that is still moving is held only for as many inconclusive checks as would be too many of these."""


def blocking_part(tally: Tally) -> Tally | None:
    """Returns the checks of which half or more have a firm cause, if there are such.

    Where most were inconclusive, that is too thin to undo a run on, and holds it instead.
    """
    for part in tally.parts or [tally]:
        if part.critical and 2 * part.critical >= part.conclusive >= part.inconclusive:
            return part
    return None


def inconclusive(tally: Tally, policy: ReplayPolicy, *, more_to_come: bool) -> bool:
    fewest = _ENOUGH_TO_TELL if more_to_come else 0
    share = policy.inconclusive_above.fraction
    return any(part.inconclusive > share * max(part.total, fewest) for part in tally.parts or [tally])
