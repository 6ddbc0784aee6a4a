"""What a step's finished checks add up to."""

from migrator.core.runbook import ReplayPolicy
from migrator.core.runs import Tally


def blocks(tally: Tally, policy: ReplayPolicy) -> bool:
    """A mean over a minority of the checks is too thin to undo a run on. That holds it instead."""
    return (
        tally.mean is not None and tally.mean > policy.block_above and tally.inconclusive * 2 <= tally.total
    )


def inconclusive(tally: Tally, policy: ReplayPolicy) -> bool:
    return tally.inconclusive > policy.inconclusive_above.fraction * tally.total
