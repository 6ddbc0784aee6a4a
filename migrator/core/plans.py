"""What a run would do, worked out before anything is written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from migrator.core.instructions import Instructions
from migrator.core.runbook import Migration
from migrator.text import plural

_MOST_HANDOVERS = 5


@dataclass(frozen=True, slots=True)
class Concern:
    session_id: str
    kind: Literal[
        "unfilled_slot",
        "removed_tool",
        "pending_call",
        "signed_thinking",
        "broken_history",
        "paired_by_order",
        "stored_prompt",
        "partial_copy",
        "unreadable",
        "unhooked",
    ]
    detail: str


@dataclass(frozen=True, slots=True)
class Member:
    id: str
    digest: str
    turns: int


@dataclass(frozen=True, slots=True)
class Cohort:
    surveyed_at: float
    members: list[Member]
    """In the order in which they move."""
    changes: dict[str, tuple[Instructions, Instructions]]
    """From and to, for each digest that a member or the default is on."""
    default_moves: bool
    unpinned: list[str]
    on_other: int
    already_there: int
    dormant: int
    unhooked: dict[str, int]
    """Turns that the hook never saw, by session, in the whole target."""
    handovers: dict[str, int] = field(default_factory=dict)
    """The notes that members have from earlier runs, each with how many have it, commonest first."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """For a change that turns out harmless. It leaves out second tries at a malformed summary."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """None unless every model that is used has prices."""
    confirming_calls: int = 0
    """Of the model calls, those for confirming suspects. How many it takes depends on how much the model varies."""


@dataclass(frozen=True, slots=True)
class Plan:
    migration: Migration
    production: bool
    cohort: Cohort
    sizes: dict[int, int]
    """Sessions in each rehearsal and wave, by step."""
    concerns: list[Concern]
    estimate: Estimate
    notes: list[str]
    obstacles: list[str]
    """What must be mended before the run can start."""
    first_default: Instructions | None = None
    """What the run first makes the default, where the target has none for `switch_default` to switch."""

    def describe_earlier_handovers(self) -> Iterator[str]:
        """Yields a line for each note that the cohort has from earlier runs, saying what becomes of it."""
        runbook = self.migration.runbook
        handovers = self.cohort.handovers
        for earlier, count in islice(handovers.items(), _MOST_HANDOVERS):
            sessions = plural(count, "session")
            if kept := runbook.handovers_kept(earlier):
                yield f"Kept for {sessions}: {' '.join(kept.split())}"
            else:
                yield f"Dropped for {sessions}: {' '.join(earlier.split())}"
        if len(handovers) > _MOST_HANDOVERS:
            yield f"And {len(handovers) - _MOST_HANDOVERS:,} more: `migrator plan --json` lists them all."
