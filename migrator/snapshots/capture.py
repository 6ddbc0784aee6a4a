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
from migrator.snapshots import facts
from migrator.snapshots.analyst import Failure, Written, summarize
from migrator.snapshots.extraction import extract
from migrator.snapshots.grounding import text_of
from migrator.snapshots.validation import holds_the_session, validate

_FAILURES = {
    "refused": (Outcome.REVIEW, "the analyst refused to summarize it"),
    "rejected": (Outcome.REVIEW, "the analyst's API rejected the request"),
    "malformed": (Outcome.HALT, "the analyst's summary was malformed, and so was its repair"),
}


@dataclass(frozen=True, slots=True)
class SnapshotRequest:
    """Why a snapshot is taken, and by what standard."""

    target: str
    purpose: Purpose
    context: MigrationContext
    read_only: frozenset[str]
    run_id: str | None = None
    policy: SnapshotPolicy = field(default_factory=SnapshotPolicy)
    warnings: list[str] = field(default_factory=list)


async def capture(
    exact: ExactCopy, occasion: SnapshotRequest, analyst: Model | None
) -> tuple[Snapshot, SnapshotContent]:
    """Take a snapshot. With no analyst, code extracts its summary."""
    snapshot_id = new_id("sn")
    taken_at = time.time()
    transcript = exact.transcript
    history = transcript.history
    encoded = exact.encode()
    warnings = occasion.warnings + facts.missing_turns(exact)
    if not any(map(text_of, history.turns)):
        analyst = None  # it would have nothing to read

    summary = None
    written: Written | Failure | None = None
    if not holds_the_session(encoded, history):
        reason = "its exact copy does not read back as the session"
        validation = Validation(valid=False, outcome=Outcome.HALT, reason=reason)
    elif isinstance(written := await _write(exact, analyst), Failure):
        outcome, reason = _FAILURES[written.kind]
        validation = Validation(
            valid=False, outcome=outcome, reason=reason, invalid_fields=written.invalid_fields
        )
    else:
        if written:
            summary = _summary(
                snapshot_id, taken_at, exact, occasion, written, by_analyst=analyst is not None
            )
            warnings += written.caveats
        validation = validate(summary, history, occasion.policy, occasion.read_only)
        summary = summary and summary.model_copy(update={"completeness_score": validation.score})

    raw_output = written.raw_output if written and validation.outcome is not Outcome.PROCEED else ""
    content = SnapshotContent(encoded, summary, raw_output)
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
        validation=validation.model_copy(update={"warnings": warnings}),
    )
    return snapshot, content


async def _write(exact: ExactCopy, analyst: Model | None) -> Written | Failure | None:
    transcript = exact.transcript
    if not transcript.history.turns:
        return None
    if analyst is None:
        return Written(extract(transcript.history))
    instructions = exact.instructions.served(transcript.context, exact.pin.handover)
    return await summarize(analyst, instructions, transcript.history)


def _summary(
    snapshot_id: str,
    taken_at: float,
    exact: ExactCopy,
    occasion: SnapshotRequest,
    written: Written,
    *,
    by_analyst: bool,
) -> Summary:
    history = exact.transcript.history
    meaning = written.meaning
    calls = facts.tool_history(exact.transcript, occasion.read_only)
    notes = [meaning.recovery_notes, *facts.recovery_notes(history, calls, occasion.read_only)]
    notes += [f"{caveat.capitalize()}." for caveat in written.caveats]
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
