"""Divides a runbook into comparisons, and shares out the run's chance of a false stop among them.

The test needs a constant share of sessions on the change, so each wave, ramp or switch starts a new comparison.
"""

from dataclasses import dataclass
from itertools import pairwise

from migrator.core.runbook import Runbook
from migrator.core.runs import Run
from migrator.core.signals import FAILED
from migrator.core.steps import Migrate, NewSessions, SwitchDefault, Watch
from migrator.core.watch_policy import SignalLimit
from migrator.rollout.canary.sequential import BASE_THRESHOLD

_WATCHED_WEIGHT = 4
"""A comparison that a watch waits on sees most of the traffic, so it gets this many times another's share."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """The part of a run from one change of the share on the new instructions to the next."""

    step: int
    """The index of the step that begins it."""
    watched: bool
    threshold: float
    """The evidence at which each of its signals shows harm."""


def gating_signals(runbook: Runbook) -> dict[str, SignalLimit]:
    """Returns the signals that can block the run, with `failed` first."""
    return {FAILED: SignalLimit()} | runbook.signals


def has_reached_a_watch(run: Run) -> bool:
    """Whether the run is at its first watch or past it, and so looks at signals."""
    return any(isinstance(step, Watch) for step in run.runbook.steps[: run.step + 1])


def share_changes(runbook: Runbook) -> list[int]:
    """Returns the index of each step that puts more sessions on the change."""
    kinds = Migrate | NewSessions | SwitchDefault
    return [index for index, step in enumerate(runbook.steps) if isinstance(step, kinds)]


def comparisons_of(runbook: Runbook) -> list[Comparison]:
    """Returns the comparison that the first watch is in, and all that follow it."""
    weights: dict[int, int] = {}
    for start, end in pairwise([*share_changes(runbook), len(runbook.steps)]):
        if any(isinstance(step, Watch) for step in runbook.steps[start:end]):
            weights[start] = _WATCHED_WEIGHT
        elif weights:
            weights[start] = 1
    scale = BASE_THRESHOLD * len(gating_signals(runbook)) * sum(weights.values())
    return [Comparison(step, weight == _WATCHED_WEIGHT, scale / weight) for step, weight in weights.items()]
