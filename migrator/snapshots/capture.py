"""Builds a snapshot from a session's exact copy: summarizes, validates and hashes it. The caller stores it."""

import time
from dataclasses import dataclass, field

from migrator.core.check_policy import SnapshotPolicy
from migrator.core.models import Model
from migrator.core.snapshots import (
    ConversationSummary,
    ExactCopy,
    MigrationContext,
    PendingAction,
    RecoveryInstructions,
    Snapshot,
    SnapshotContent,
    SnapshotPurpose,
    Summary,
    UserState,
    Validation,
    ValidationOutcome,
)
from migrator.core.values import iso_time, new_id, sha256
from migrator.snapshots import facts
from migrator.snapshots.analyst import AnalystFailure, SummaryDraft, summarize
from migrator.snapshots.extraction import extract_meaning
from migrator.snapshots.grounding import has_text
from migrator.snapshots.validation import decodes_to_session, validate

_FAILURES = {
    "refused": (ValidationOutcome.REVIEW, "the analyst refused to summarize it"),
    "rejected": (ValidationOutcome.REVIEW, "the analyst's API rejected the request"),
    "malformed": (ValidationOutcome.HALT, "the analyst's summary was malformed, and so was its repair"),
}


@dataclass(frozen=True, slots=True)
class SnapshotRequest:
    """Says why a snapshot is taken, and which policy it must meet."""

    target: str
    purpose: SnapshotPurpose
    context: MigrationContext
    read_only: frozenset[str]
    """These tools change nothing, so a call to one with an unknown outcome needs no review."""
    run_id: str | None = None
    policy: SnapshotPolicy = field(default_factory=SnapshotPolicy)
    warnings: list[str] = field(default_factory=list)


async def capture(
    exact: ExactCopy, request: SnapshotRequest, analyst: Model | None
) -> tuple[Snapshot, SnapshotContent]:
    """Take a snapshot. With no analyst, code extracts its summary."""
    snapshot_id = new_id("sn")
    taken_at = time.time()
    transcript = exact.transcript
    history = transcript.history
    encoded = exact.encode()
    warnings = request.warnings + facts.warn_of_missing_turns(exact) + facts.warn_of_branches(transcript)
    if not any(map(has_text, history.turns)):
        analyst = None  # it would have nothing to read

    summary = None
    draft: SummaryDraft | AnalystFailure | None = None
    if not decodes_to_session(encoded, history):
        reason = "its exact copy does not read back as the session"
        validation = Validation(valid=False, outcome=ValidationOutcome.HALT, reason=reason)
    elif transcript.incomplete:
        validation = Validation(valid=False, outcome=ValidationOutcome.HALT, reason=transcript.incomplete)
    else:
        draft = await _draft_summary(exact, analyst)
        if isinstance(draft, AnalystFailure):
            outcome, reason = _FAILURES[draft.kind]
            validation = Validation(
                valid=False, outcome=outcome, reason=reason, invalid_fields=draft.invalid_fields
            )
        else:
            if draft:
                by_analyst = analyst is not None
                summary = _complete_summary(
                    snapshot_id, taken_at, exact, request, draft, by_analyst=by_analyst
                )
                warnings += draft.caveats
            validation = validate(summary, history, request.policy, request.read_only)
    if summary:
        summary = summary.model_copy(update={"completeness_score": validation.score})
    if warnings:
        validation = validation.model_copy(update={"warnings": warnings})

    raw_output = ""
    if draft and validation.outcome is not ValidationOutcome.PROCEED:
        raw_output = draft.raw_output  # for the person who must decide
    content = SnapshotContent(encoded, summary, raw_output)
    snapshot = Snapshot(
        id=snapshot_id,
        target=request.target,
        session_id=transcript.session_id,
        run_id=request.run_id,
        purpose=request.purpose,
        taken_at=taken_at,
        hash=sha256(content.exact),
        epoch=exact.pin.epoch,
        turns_begun=exact.turns_begun,
        revision=transcript.revision,
        answered_turns=len(history.answered_turns),
        validation=validation,
    )
    return snapshot, content


async def _draft_summary(exact: ExactCopy, analyst: Model | None) -> SummaryDraft | AnalystFailure | None:
    """Have the analyst draft a summary, or extract one if there is no analyst. A session with no turns gets none."""
    transcript = exact.transcript
    if not transcript.history.turns:
        return None
    if analyst is None:
        return SummaryDraft(extract_meaning(transcript.history))
    instructions = exact.instructions.served(transcript.context, exact.pin.handover)
    return await summarize(analyst, instructions, transcript.history)


def _complete_summary(
    snapshot_id: str,
    taken_at: float,
    exact: ExactCopy,
    request: SnapshotRequest,
    draft: SummaryDraft,
    *,
    by_analyst: bool,
) -> Summary:
    """Combine a draft with the facts that code supplies. The completeness score is filled in later."""
    history = exact.transcript.history
    meaning = draft.meaning
    calls = facts.tool_history(exact.transcript, request.read_only)
    notes = [meaning.recovery_notes, *facts.recovery_notes(history, calls, request.read_only)]
    notes += [f"{caveat.capitalize()}." for caveat in draft.caveats]
    promised = [PendingAction(**vars(promise)) for promise in meaning.pending_actions]
    return Summary(
        snapshot_id=snapshot_id,
        session_id=exact.transcript.session_id,
        snapshot_timestamp=iso_time(taken_at),
        completeness_score=0,
        written_by="analyst" if by_analyst else "code",
        migration_context=request.context,
        conversation_summary=ConversationSummary(
            turn_count=len(history.turns), **vars(meaning.conversation_summary)
        ),
        conversation_context=meaning.conversation_context,
        user_intent=meaning.user_intent,
        pending_actions=facts.open_actions(history) + promised,
        user_state=UserState(**vars(meaning.user_state)),
        tool_call_history=calls,
        active_constraints=meaning.active_constraints,
        recovery_notes=" ".join(filter(None, notes)) or "Nothing is half-finished.",
        recovery_instructions=RecoveryInstructions(last_safe_state=facts.last_safe_state(exact)),
    )
