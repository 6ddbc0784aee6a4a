"""A hold keeps a run from going on. One that is about a single session is a ticket."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum


class Decision(StrEnum):
    ACCEPT = "accept"
    RETRY = "retry"
    SKIP = "skip"
    ROLLBACK = "rollback"


class HoldScope(IntEnum):
    """How much a hold stops."""

    NEXT_STEP = 1
    MOVES = 2
    """Checks of the sessions that have already moved still finish."""
    EVERYTHING = 3


class HoldKind(StrEnum):
    APPROVAL = "approval"
    REHEARSAL = "rehearsal"
    SIGN_OFF = "sign_off"
    SNAPSHOT = "snapshot"
    INVALID = "invalid"
    HALT = "halt"
    FLAGGED = "flagged"
    EXPECTED = "expected"
    REVERTED = "reverted"
    BLOCK = "block"
    INCONCLUSIVE = "inconclusive"
    BUDGET = "budget"
    OUTAGE = "outage"
    WINDOW = "window"
    UNHOOKED = "unhooked"
    ENROLLING = "enrolling"

    @property
    def reach(self) -> HoldScope:
        return _RULES[self][0]

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return _RULES[self][1]

    @property
    def follows_a_check(self) -> bool:
        """Whether it is the ticket of a session that its check flagged."""
        return self in (HoldKind.FLAGGED, HoldKind.EXPECTED, HoldKind.REVERTED)


_ACCEPT, _RETRY, _SKIP, _ROLLBACK = Decision

# An invalid snapshot has no `accept`: that is how no session moves without a valid one.
_RULES: dict[HoldKind, tuple[HoldScope, tuple[Decision, ...]]] = {
    HoldKind.APPROVAL: (HoldScope.MOVES, (_ACCEPT,)),
    HoldKind.REHEARSAL: (HoldScope.MOVES, (_ACCEPT,)),
    HoldKind.SIGN_OFF: (HoldScope.NEXT_STEP, (_ACCEPT, _RETRY, _SKIP)),
    HoldKind.SNAPSHOT: (HoldScope.NEXT_STEP, (_ACCEPT, _RETRY, _SKIP)),
    HoldKind.INVALID: (HoldScope.NEXT_STEP, (_RETRY, _SKIP)),
    HoldKind.HALT: (HoldScope.MOVES, (_RETRY, _SKIP)),
    HoldKind.FLAGGED: (HoldScope.MOVES, (_ACCEPT, _RETRY, _ROLLBACK)),
    HoldKind.EXPECTED: (HoldScope.MOVES, (_ACCEPT, _RETRY, _ROLLBACK)),
    HoldKind.REVERTED: (HoldScope.MOVES, (_ACCEPT,)),
    HoldKind.BLOCK: (HoldScope.MOVES, (_ACCEPT,)),
    HoldKind.INCONCLUSIVE: (HoldScope.MOVES, (_ACCEPT, _RETRY)),
    HoldKind.BUDGET: (HoldScope.EVERYTHING, (_ACCEPT,)),
    HoldKind.OUTAGE: (HoldScope.EVERYTHING, (_RETRY,)),
    HoldKind.WINDOW: (HoldScope.MOVES, ()),
    HoldKind.ENROLLING: (HoldScope.EVERYTHING, ()),
    HoldKind.UNHOOKED: (HoldScope.MOVES, (_ACCEPT,)),
}


@dataclass(frozen=True, slots=True)
class Hold:
    id: int
    run_id: str
    step: int
    kind: HoldKind
    detail: str
    """Never conversation text: the evidence is in the session's snapshot or report."""
    session_id: str | None
    opened_at: float
    lifts_at: float | None
    """When it goes away by itself, if it does."""
    closed_at: float | None
    decision: Decision | None
    decided_by: str | None
