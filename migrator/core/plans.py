"""A plan says what a run would do. It is worked out before anything is written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from migrator.core.instructions import Instructions
from migrator.core.runbook import Migration
from migrator.text import plural

_MAX_HANDOVERS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Concern:
    """Something that could go wrong if one session moved, found without calling a model."""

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
    """One session of a cohort, with the digest of the instructions that it is on now."""

    id: str
    digest: str
    turns: int


@dataclass(frozen=True, slots=True)
class Cohort:
    """The sessions that a run would move, with counts of those that it would leave alone."""

    surveyed_at: float
    members: list[Member]
    """The sessions, in the order in which they move."""
    changes: dict[str, tuple[Instructions, Instructions]]
    """The old and new instructions, by each digest that a member or the target's default moves from."""
    default_moves: bool
    """Whether the change also applies to the default that new sessions get."""
    unpinned: list[str]
    """The ids of the sessions that have no pin yet. They count as being on the default."""
    on_other: int
    """How many sessions are on instructions that match neither `from` nor `to`."""
    already_there: int
    """How many sessions are on the new instructions already."""
    dormant: int
    """How many sessions are left out because they were not active within `active_within`."""
    unhooked: dict[str, int]
    """How many turns did not go through the hook, by session, in the whole target."""
    handovers: dict[str, int] = field(default_factory=dict)
    """The handover notes that members have from earlier runs, each with how many have it, commonest first."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """The model calls, tokens and cost that a run would take if its change is harmless.

    It leaves out second tries at a malformed summary.
    """

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """It is None unless every model that is used has prices."""
    confirming_calls: int = 0
    """How many of the calls are for confirming suspects. The real number depends on how much the model varies."""


@dataclass(frozen=True, slots=True)
class Plan:
    """Everything that `migrator plan` shows: the cohort, its waves, the risks and the cost."""

    migration: Migration
    production: bool
    cohort: Cohort
    sizes: dict[int, int]
    """The number of sessions in each rehearsal and wave, by the index of its step."""
    concerns: list[Concern]
    estimate: Estimate
    notes: list[str]
    """Warnings that do not keep the run from starting."""
    obstacles: list[str]
    """Problems that must be fixed before the run can start."""
    first_default: Instructions | None = None
    """The instructions that the run first makes the default, if the target has none for `switch_default` to switch."""

    def describe_earlier_handovers(self) -> Iterator[str]:
        """Yields a line for each note that the cohort has from earlier runs, saying what becomes of it."""
        runbook = self.migration.runbook
        handovers = self.cohort.handovers
        for earlier, count in islice(handovers.items(), _MAX_HANDOVERS_SHOWN):
            sessions = plural(count, "session")
            if kept := runbook.handovers_kept(earlier):
                yield f"Kept for {sessions}: {' '.join(kept.split())}"
            else:
                yield f"Dropped for {sessions}: {' '.join(earlier.split())}"
        if len(handovers) > _MAX_HANDOVERS_SHOWN:
            yield f"And {len(handovers) - _MAX_HANDOVERS_SHOWN:,} more: `migrator plan --json` lists them all."
