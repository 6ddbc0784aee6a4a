"""Chooses which of the moved sessions are replayed, and how many sessions move between two looks at the gate."""

from math import log2

from migrator.core.assurance import ENOUGH_CLEAN_SESSIONS
from migrator.core.check_policy import ReplayPolicy
from migrator.core.migration import Migration
from migrator.core.quantities import Share
from migrator.core.runbook import Runbook

FIRST_BATCH = 8
_CHECKS_PER_DOUBLING = 8
"""Once `sample: auto` has enough clean replays, a wave gets this many more each time that its size doubles."""
MOST_MOVES_PER_BATCH = 1024


def is_sampled(policy: ReplayPolicy, nth: int, checks_so_far: int) -> bool:
    """Returns whether to replay a wave's `nth` session. Unless the sample is 0%, the first is always replayed.

    `checks_so_far` counts the run's replays that have passed or are still to come.
    """
    if isinstance(policy.sample, Share):
        return policy.sample.of(nth) > policy.sample.of(nth - 1)
    return checks_so_far < ENOUGH_CLEAN_SESSIONS or _thinned_sample_size(nth) > _thinned_sample_size(nth - 1)


def expected_sample(policy: ReplayPolicy, waves: list[int]) -> int:
    """Returns how many sessions waves of these sizes will replay, if none is inconclusive."""
    if isinstance(policy.sample, Share):
        return sum(map(policy.sample.of, waves))
    total = 0
    for size in waves:
        in_full = min(size, max(ENOUGH_CLEAN_SESSIONS - total, 0))
        total += in_full + _thinned_sample_size(size) - _thinned_sample_size(in_full)
    return total


def _thinned_sample_size(moved: int) -> int:
    """Returns how many of a wave's first `moved` sessions are replayed once the run has enough clean replays."""
    if moved <= FIRST_BATCH:
        return moved
    return FIRST_BATCH + int(_CHECKS_PER_DOUBLING * log2(moved / FIRST_BATCH))


def most_checks_per_batch(runbook: Runbook) -> int:
    return max(64, 4 * runbook.limits.concurrency)


def batch_size(runbook: Runbook, moved_well: int) -> int:
    """Returns how many sessions move next: 8, 16, 32 and so on, as long as the earlier ones did well.

    `moved_well` counts the wave's moved sessions that have a turn to replay, less those whose check did not pass.
    """
    policy = runbook.replay
    largest = most_checks_per_batch(runbook)
    if not (policy.samples_any or runbook.probes):
        return largest
    if isinstance(policy.sample, Share) and not runbook.probes:
        # With a small sample more sessions move at once, or there would be too few checks to keep the model busy.
        enough_moves = int(largest / policy.sample.fraction)
        largest = max(largest, min(enough_moves, MOST_MOVES_PER_BATCH))
    return min(FIRST_BATCH + max(moved_well, 0), largest)


def moves_next(migration: Migration, moved_well: int) -> int:
    """Returns `batch_size`, or a full batch if the moves are quick and no gate has a check to look at in between."""
    runbook = migration.runbook
    size = batch_size(runbook, moved_well)
    if moves_wait_only_for_the_store(migration) and not (runbook.replay.samples_any or runbook.probes):
        return max(size, MOST_MOVES_PER_BATCH)
    return size


def moves_wait_only_for_the_store(migration: Migration) -> bool:
    """Returns whether a run's moves ask neither an analyst nor an outside source."""
    return migration.source == "builtin" and not migration.analyst
