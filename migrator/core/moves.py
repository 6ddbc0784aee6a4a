"""A move is one session's passage, within one run, from the old instructions to the new.

A move that goes well is pending, ready, applied and then verified. `TRANSITIONS` lists every change of state that
is allowed.
"""

from dataclasses import dataclass
from enum import StrEnum


class MoveState(StrEnum):
    """How far a move has got."""

    PENDING = "pending"
    """The session is on its old instructions, and waits for its wave and for a snapshot."""
    REVIEW = "review"
    """Its snapshot needs a person's decision, so it has a ticket. It is still on its old instructions."""
    READY = "ready"
    """It has a valid snapshot, and moves as soon as it is between turns. A new turn sends it back to pending."""
    APPLIED = "applied"
    """Its pin is on the new instructions. Its check is still to come, was inconclusive, or was not sampled."""
    FLAGGED = "flagged"
    """Its check found a problem. It stays on the new instructions while its ticket waits for a decision."""
    VERIFIED = "verified"
    """It is on the new instructions, and its replay passed or a person accepted the findings."""
    SKIPPED = "skipped"
    """The run leaves it on its old instructions. This state is final."""
    REVERTED = "reverted"
    """It moved, and a rollback has put it back on its old instructions."""
    BLOCKED = "blocked"
    """A rollback could not put it back, usually because a later run has moved it and must be rolled back first."""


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


def _states_leading_to(state: MoveState) -> frozenset[MoveState]:
    return frozenset(before for before, afters in TRANSITIONS.items() if state in afters)


UNAPPLIED = _states_leading_to(MoveState.SKIPPED)
"""The states of a move that may yet be applied: pending, review and ready."""
IN_FORCE = _states_leading_to(MoveState.REVERTED)
"""The states of a move that was applied and has not been undone: applied, flagged, verified and blocked."""


@dataclass(frozen=True, slots=True)
class Move:
    """One session in one run: which instructions it goes from and to, and how far it has got."""

    run_id: str
    session_id: str
    position: int
    """Its place in the order in which the run moves sessions."""
    step: int | None
    """The index of the step whose wave it belongs to, or None if the runbook's waves do not reach it."""
    from_digest: str
    to_digest: str
    turns: int
    state: MoveState = MoveState.PENDING
    reason: str = ""
    """Says why it is in this state. It never quotes a conversation."""
    snapshot_id: str | None = None
    prior_run_id: str | None = None
    """With `from_digest` and `prior_handover`, this is the pin that the snapshot saw and a rollback restores."""
    prior_handover: str = ""
    retry_at: float = 0
    """The time before which it is not tried again."""
    deferred_at: float | None = None
    """The time at which it was first put off because the session was not ready to move."""
    applied_at: float | None = None

    def is_due_by(self, step: int) -> bool:
        """Whether its wave has begun once the run is at `step`."""
        return self.step is not None and self.step <= step
