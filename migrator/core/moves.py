"""A move is one session in one run. Its legal transitions are data."""

from dataclasses import dataclass
from enum import StrEnum


class MoveState(StrEnum):
    PENDING = "pending"
    REVIEW = "review"
    READY = "ready"
    APPLIED = "applied"
    FLAGGED = "flagged"
    VERIFIED = "verified"
    SKIPPED = "skipped"
    REVERTED = "reverted"
    BLOCKED = "blocked"


TRANSITIONS: dict[MoveState, set[MoveState]] = {
    MoveState.PENDING: {MoveState.READY, MoveState.REVIEW, MoveState.SKIPPED},
    MoveState.REVIEW: {MoveState.PENDING, MoveState.READY, MoveState.SKIPPED},
    MoveState.READY: {MoveState.APPLIED, MoveState.PENDING, MoveState.SKIPPED},
    MoveState.APPLIED: {MoveState.VERIFIED, MoveState.FLAGGED, MoveState.REVERTED, MoveState.BLOCKED},
    MoveState.FLAGGED: {MoveState.APPLIED, MoveState.VERIFIED, MoveState.REVERTED, MoveState.BLOCKED},
    MoveState.VERIFIED: {MoveState.FLAGGED, MoveState.REVERTED, MoveState.BLOCKED},
    MoveState.BLOCKED: {MoveState.REVERTED},
    MoveState.SKIPPED: set(),
    MoveState.REVERTED: {MoveState.PENDING},  # once the cause that it was rolled back for is accepted
}


def leading_to(state: MoveState) -> frozenset[MoveState]:
    return frozenset(before for before, afters in TRANSITIONS.items() if state in afters)


UNAPPLIED = leading_to(MoveState.SKIPPED)
IN_FORCE = leading_to(MoveState.REVERTED)


@dataclass(frozen=True, slots=True)
class Move:
    run_id: str
    session_id: str
    position: int
    step: int | None
    """The step whose wave it belongs to; None if the runbook's waves stop short of it."""
    from_digest: str
    to_digest: str
    turns: int
    state: MoveState = MoveState.PENDING
    reason: str = ""
    """Why it is in this state. Never conversation text."""
    snapshot_id: str | None = None
    prior_run_id: str | None = None
    """With `prior_handover`, the rest of the pin that the snapshot saw and a rollback restores."""
    prior_handover: str = ""
    retry_at: float = 0
    deferred_at: float | None = None
    applied_at: float | None = None

    def is_due_by(self, step: int) -> bool:
        """Whether its wave has begun once the run is at `step`."""
        return self.step is not None and self.step <= step
