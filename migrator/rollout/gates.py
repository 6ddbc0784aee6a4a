"""What a step's finished checks add up to. Replays and probes are weighed apart, so more checks never weaken a gate."""

from migrator.core.runbook import ReplayPolicy
from migrator.core.runs import Tally


def blocks(tally: Tally, policy: ReplayPolicy) -> bool:
    """A mean over a minority of the checks is too thin to undo a run on. That holds it instead."""
    return any(
        part.mean is not None and part.mean > policy.block_above and part.inconclusive * 2 <= part.total
        for part in tally.parts or [tally]
    )


def inconclusive(tally: Tally, policy: ReplayPolicy, fewest: int) -> bool:
    """A part of fewer than `fewest` checks tells nothing yet."""
    share = policy.inconclusive_above.fraction
    return any(
        part.total >= fewest and part.inconclusive > share * part.total for part in tally.parts or [tally]
    )
