"""What a run would do, worked out before anything is written."""

from dataclasses import dataclass
from typing import Literal

from migrator.core.instructions import Instructions
from migrator.core.runbook import Migration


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
