"""Decides whether a snapshot lets its session move: the hard rules, completeness, and calls in doubt."""

from pydantic import ValidationError

from migrator.core.history import History
from migrator.core.runbook import SnapshotPolicy
from migrator.core.snapshots import CompletenessCheck, ExactCopy, Outcome, Summary, Validation
from migrator.snapshots import facts
from migrator.snapshots.completeness import SCORING, completeness, score_of


def invalid_fields(summary: Summary, history: History) -> list[str]:
    """List what breaks the hard rules. It checks by the model behind the JSON Schema, which is much quicker."""
    fields = []
    try:
        Summary.model_validate(summary.model_dump())
    except ValidationError as error:
        fields = sorted({".".join(map(str, fault["loc"])) for fault in error.errors()})
    if any(action not in summary.pending_actions for action in facts.open_actions(history)):
        fields.append("pending_actions")
    return fields


def holds_the_session(encoded: str, history: History) -> bool:
    """Whether an encoded exact copy decodes, with a message for each one that was read."""
    try:
        decoded = ExactCopy.decode(encoded).transcript.history
    except (ValueError, TypeError, LookupError, RecursionError):
        return False
    return [message.role for message in decoded.messages] == [message.role for message in history.messages]


def validate(
    summary: Summary | None,
    history: History,
    policy: SnapshotPolicy,
    read_only: frozenset[str],
    scoring: int = SCORING,
) -> Validation:
    """Check a summary against its session. One that code extracted is held to no score."""
    if not history.turns:
        return Validation(valid=True, outcome=Outcome.PROCEED, exemption="no turns, so the exact copy only")
    if summary is None:
        return Validation(valid=False, outcome=Outcome.HALT, reason="it has no summary")
    checks = completeness(summary, history, scoring)
    fields = invalid_fields(summary, history)
    outcome, reason = _decide(summary, checks, fields, policy, read_only)
    return Validation(
        valid=outcome is not Outcome.HALT,
        outcome=outcome,
        score=score_of(checks),
        extracted=summary.written_by == "code",
        scoring=scoring,
        reason=reason,
        checks=checks,
        invalid_fields=fields,
    )


def _decide(
    summary: Summary,
    checks: list[CompletenessCheck],
    fields: list[str],
    policy: SnapshotPolicy,
    read_only: frozenset[str],
) -> tuple[Outcome, str]:
    if fields:
        return Outcome.HALT, "its summary breaks the hard rules"
    if summary.written_by == "analyst":
        score = score_of(checks)
        if score < policy.halt_below:
            return Outcome.HALT, _too_low(score, policy.halt_below, checks)
        if score < policy.review_below:
            return Outcome.REVIEW, _too_low(score, policy.review_below, checks)
    for record in reversed(summary.tool_call_history):
        if facts.is_uncertain_write(record, read_only):
            return Outcome.REVIEW, f"a call to {record.tool_name} may or may not have taken effect"
    return Outcome.PROCEED, ""


def _too_low(score: float, threshold: float, checks: list[CompletenessCheck]) -> str:
    gaps = ", ".join(f"{check.name} {check.detail}" for check in checks if check.share < 1)
    return f"completeness {score:.2f} is below {threshold:.2f} ({gaps})"
