"""Builds a snapshot from an exact copy: summarizes, validates and hashes it. Storing it is the caller's."""

import time
from dataclasses import dataclass, field

from migrator.core.models import Model
from migrator.core.runbook import SnapshotPolicy
from migrator.core.snapshots import (
    ConversationSummary,
    ExactCopy,
    MigrationContext,
    Outcome,
    PendingAction,
    Purpose,
    RecoveryInstructions,
    Snapshot,
    SnapshotContent,
    Summary,
    UserState,
    Validation,
)
from migrator.core.values import iso_time, new_id, sha256
from migrator.snapshot import facts
from migrator.snapshot.analyst import Failure, summarize
from migrator.snapshot.extraction import extract
from migrator.snapshot.meaning import Meaning
from migrator.snapshot.validation import validate

_FAILURES = {
    "refused": (Outcome.REVIEW, "the analyst refused to summarize it"),
    "rejected": (Outcome.REVIEW, "the analyst's API rejected the request"),
    "malformed": (Outcome.HALT, "the analyst's summary was malformed, and so was its repair"),
}


@dataclass(frozen=True, slots=True)
class Occasion:
    """Why a snapshot is taken, and by what standard."""

    target: str
    purpose: Purpose
    context: MigrationContext
    read_only: frozenset[str]
    run_id: str | None = None
    policy: SnapshotPolicy = field(default_factory=SnapshotPolicy)
    warnings: list[str] = field(default_factory=list)


async def capture(
    exact: ExactCopy, occasion: Occasion, analyst: Model | None
) -> tuple[Snapshot, SnapshotContent]:
    snapshot_id, taken_at = new_id("sn"), time.time()
    transcript = exact.transcript
    history = transcript.history
    written: tuple[Meaning, str] | Failure | None = None
    if history.turns and analyst:
        written = await summarize(
            analyst, exact.instructions.served(transcript.context, exact.pin.handover), history
        )
    elif history.turns:
        written = extract(history), ""

    summary, raw_output = None, ""
    if isinstance(written, Failure):
        outcome, reason = _FAILURES[written.kind]
        raw_output = written.raw_output
        validation = Validation(
            valid=False, outcome=outcome, reason=reason, invalid_fields=written.invalid_fields
        )
    else:
        if written:
            meaning, raw_output = written
            summary = _summary(
                snapshot_id, taken_at, exact, occasion, meaning, by_analyst=analyst is not None
            )
        validation = validate(summary, history, occasion.policy, occasion.read_only)
        summary = summary and summary.model_copy(update={"completeness_score": validation.score})

    content = SnapshotContent(
        exact.encode(), summary, "" if validation.outcome is Outcome.PROCEED else raw_output
    )
    snapshot = Snapshot(
        id=snapshot_id,
        target=occasion.target,
        session_id=transcript.session_id,
        run_id=occasion.run_id,
        purpose=occasion.purpose,
        taken_at=taken_at,
        hash=sha256(content.exact),
        epoch=exact.pin.epoch,
        turns_begun=exact.turns_begun,
        revision=transcript.revision,
        answered_turns=len(history.answered_turns),
        validation=validation.model_copy(update={"warnings": occasion.warnings}),
    )
    return snapshot, content


def _summary(
    snapshot_id: str,
    taken_at: float,
    exact: ExactCopy,
    occasion: Occasion,
    meaning: Meaning,
    *,
    by_analyst: bool,
) -> Summary:
    history = exact.transcript.history
    calls = facts.tool_history(exact.transcript, occasion.read_only)
    notes = [meaning.recovery_notes, *facts.recovery_notes(history, calls, occasion.read_only)]
    return Summary(
        snapshot_id=snapshot_id,
        session_id=exact.transcript.session_id,
        snapshot_timestamp=iso_time(taken_at),
        completeness_score=0,
        written_by="analyst" if by_analyst else "code",
        migration_context=occasion.context,
        conversation_summary=ConversationSummary(
            turn_count=len(history.turns), **dict(meaning.conversation_summary)
        ),
        conversation_context=meaning.conversation_context,
        user_intent=meaning.user_intent,
        pending_actions=[
            *facts.open_actions(history),
            *(PendingAction(**dict(p)) for p in meaning.pending_actions),
        ],
        user_state=UserState(**dict(meaning.user_state)),
        tool_call_history=calls,
        active_constraints=meaning.active_constraints,
        recovery_notes=" ".join(filter(None, notes)) or "Nothing is half-finished.",
        recovery_instructions=RecoveryInstructions(last_safe_state=facts.last_safe_state(exact)),
    )
