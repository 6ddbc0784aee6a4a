"""A hold keeps a run from going on until a person decides or it lifts. A hold about a single session is a ticket."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

APPROVAL_DETAIL = "Approve to go on."
"""What an `approve` step says if the runbook gives it no words."""


class Decision(StrEnum):
    """A person's answer to a hold or a cause."""

    ACCEPT = "accept"
    """Go on in spite of it."""
    RETRY = "retry"
    """Take the snapshot, run the check or call the service again."""
    SKIP = "skip"
    """Leave the session on its old instructions, or the label where it is."""
    ROLLBACK = "rollback"
    """Roll back the ticket's session or, for a cause, the whole run."""


class HoldScope(IntEnum):
    """How much of a run a hold stops. A higher scope includes the lower ones."""

    NEXT_STEP = 1
    """The current wave finishes, and the next step does not start."""
    MOVES = 2
    """No more sessions move. The checks of those that have moved still finish."""
    EVERYTHING = 3
    """Nothing moves, and nothing is checked."""


class HoldKind(StrEnum):
    """The reason for a hold. It fixes how much the hold stops, and which decisions are allowed."""

    APPROVAL = "approval"
    """The run is at an `approve` step, or is about to switch the default though no session has moved."""
    REHEARSAL = "rehearsal"
    """The rehearsal confirmed a cause."""
    SIGN_OFF = "sign_off"
    """The runbook has `risk: high`, so a person signs off each snapshot."""
    SNAPSHOT = "snapshot"
    """A valid snapshot is incomplete, or it is unclear whether a state-changing call happened."""
    INVALID = "invalid"
    """The analyst refused to summarize the session, or its API rejected the request."""
    HALT = "halt"
    """A snapshot is malformed, or scores below `halt_below`."""
    FLAGGED = "flagged"
    """A check flagged the session, which stays on the new instructions until a person decides."""
    EXPECTED = "expected"
    """A check found a change that was intended but is critical, such as a new refusal."""
    REVERTED = "reverted"
    """A check found a firm cause in the session, which was therefore rolled back."""
    BLOCK = "block"
    """The gate blocked a wave, and the runbook has `on_block: pause`."""
    HARM = "harm"
    """A watch showed harm in a signal, and the runbook has `on_block: pause`."""
    TRAFFIC = "traffic"
    """A watch's time is up, and fewer than its `sessions` have had the change. This lifts when enough have."""
    SIGNAL_MISSING = "signal_missing"
    """A watch's time is up, and a signal that gates has no data on one side, or too little to settle a likely harm."""
    METRIC_FAILED = "metric_failed"
    """An outside metric met its `fail` condition, and the runbook has `on_block: pause`."""
    METRIC_UNCLEAR = "metric_unclear"
    """An outside metric meets neither `pass` nor `fail`."""
    METRIC_MISSING = "metric_missing"
    """An outside metric has no evidence. This lifts when it has some."""
    INCONCLUSIVE = "inconclusive"
    """Too many checks were inconclusive, or nothing was checked."""
    BUDGET = "budget"
    """The run has reached one of its `limits`."""
    OUTAGE = "outage"
    """A model or a source cannot be reached."""
    WINDOW = "window"
    """The runbook's `window` has not opened yet."""
    UNHOOKED = "unhooked"
    """A production target has turns that did not go through the hook."""
    ENROLLING = "enrolling"
    """A large run is still storing the moves of its cohort."""
    LABEL = "label"
    """A prompt source's label is not where the run expected it, or the source refused to move it."""

    @property
    def scope(self) -> HoldScope:
        """Says how much of the run a hold of this kind stops."""
        return _RULES[self][0]

    @property
    def decisions(self) -> tuple[Decision, ...]:
        """Lists the decisions that a person may make. A kind with none lifts by itself."""
        return _RULES[self][1]

    @property
    def follows_a_check(self) -> bool:
        """Whether this is a ticket that a session's check opened."""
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
    HoldKind.HARM: (HoldScope.MOVES, (_ACCEPT,)),
    HoldKind.TRAFFIC: (HoldScope.NEXT_STEP, (_ACCEPT,)),
    HoldKind.SIGNAL_MISSING: (HoldScope.NEXT_STEP, (_ACCEPT,)),
    HoldKind.METRIC_FAILED: (HoldScope.MOVES, (_ACCEPT, _RETRY)),
    HoldKind.METRIC_UNCLEAR: (HoldScope.MOVES, (_ACCEPT, _RETRY)),
    HoldKind.METRIC_MISSING: (HoldScope.MOVES, (_RETRY,)),
    HoldKind.INCONCLUSIVE: (HoldScope.MOVES, (_ACCEPT, _RETRY)),
    HoldKind.BUDGET: (HoldScope.EVERYTHING, (_ACCEPT,)),
    HoldKind.OUTAGE: (HoldScope.EVERYTHING, (_RETRY,)),
    HoldKind.WINDOW: (HoldScope.MOVES, ()),
    HoldKind.ENROLLING: (HoldScope.EVERYTHING, ()),
    HoldKind.UNHOOKED: (HoldScope.MOVES, (_ACCEPT,)),
    HoldKind.LABEL: (HoldScope.MOVES, (_RETRY, _SKIP)),
}


@dataclass(frozen=True, slots=True)
class Hold:
    """One reason why a run waits, with the decision on it once there is one."""

    id: int
    run_id: str
    step: int
    kind: HoldKind
    detail: str
    """The reason in words. It never quotes a conversation: the evidence is in the session's snapshot or report."""
    session_id: str | None
    """The session that a ticket is about, or None for a hold on the whole run."""
    opened_at: float
    lifts_at: float | None
    """The time at which it goes away by itself, if it does."""
    closed_at: float | None
    decision: Decision | None
    decided_by: str | None
