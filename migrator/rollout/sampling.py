"""Which of the sessions that move are replayed, and how many move before the gate looks."""

from math import log2

from migrator.core.assurance import ENOUGH_CLEAN
from migrator.core.quantities import Share
from migrator.core.runbook import ReplayPolicy, Runbook

FIRST_BATCH = 8
_CHECKS_PER_DOUBLING = 8
"""Once `sample: auto` has enough, a wave gets this many more checks each time that it doubles."""
_MOST_MOVES = 1024


def is_sampled(policy: ReplayPolicy, nth: int, checks_so_far: int) -> bool:
    """Whether to replay a wave's `nth` session. The first always is, so no wave goes without.

    `checks_so_far` counts the run's replays that have passed or are still to come.
    """
    if isinstance(policy.sample, Share):
        return policy.sample.of(nth) > policy.sample.of(nth - 1)
    return checks_so_far < ENOUGH_CLEAN or _thin_sample(nth) > _thin_sample(nth - 1)


def expected_sample(policy: ReplayPolicy, waves: list[int]) -> int:
    """Returns how many sessions waves of these sizes will replay, if none is inconclusive."""
    if isinstance(policy.sample, Share):
        return sum(map(policy.sample.of, waves))
    total = 0
    for size in waves:
        in_full = min(size, max(ENOUGH_CLEAN - total, 0))
        total += in_full + _thin_sample(size) - _thin_sample(in_full)
    return total


def _thin_sample(moved: int) -> int:
    if moved <= FIRST_BATCH:
        return moved
    return FIRST_BATCH + int(_CHECKS_PER_DOUBLING * log2(moved / FIRST_BATCH))


def most_checks(runbook: Runbook) -> int:
    """Returns the most checks that a batch leads to."""
    return max(64, 4 * runbook.limits.concurrency)


def batch_size(runbook: Runbook, moved_well: int) -> int:
    """Returns how many sessions move next: 8, 16, 32 and so on, as long as those before them could be checked."""
    policy = runbook.replay
    largest = most_checks(runbook)
    if not (policy.samples_any or runbook.probes):
        return largest
    if isinstance(policy.sample, Share) and not runbook.probes:  # a thin sample would leave the model idle
        largest = max(largest, min(int(largest / policy.sample.fraction), _MOST_MOVES))
    return min(FIRST_BATCH + max(moved_well, 0), largest)
