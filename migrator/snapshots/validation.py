"""Decides whether a snapshot lets its session move.

The summary must obey the hard rules and be complete enough, and no tool call that writes may have an unknown outcome.
"""

from pydantic import ValidationError

from migrator.core.check_policy import SnapshotPolicy
from migrator.core.history import History
from migrator.core.snapshots import CompletenessCheck, ExactCopy, Summary, Validation, ValidationOutcome
from migrator.snapshots import facts
from migrator.snapshots.completeness import SCORING, check_completeness, score_of


def invalid_fields(summary: Summary, history: History) -> list[str]:
    """List the fields that break the hard rules: a summary must fit its schema, and list every open action.

    It uses the pydantic model that the JSON Schema is generated from, which is much quicker than the schema.
    """
    fields = []
    try:
        Summary.model_validate(summary.model_dump())
    except ValidationError as error:
        fields = sorted({".".join(map(str, problem["loc"])) for problem in error.errors()})
    if any(action not in summary.pending_actions for action in facts.open_actions(history)):
        fields.append("pending_actions")
    return fields


def decodes_to_session(encoded: str, history: History) -> bool:
    """Return whether an encoded exact copy decodes, with a message for each one in the session."""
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
    """Compare a summary with its session, and decide the outcome. One that code extracted needs no minimum score."""
    if not history.turns:
        return Validation(
            valid=True, outcome=ValidationOutcome.PROCEED, exemption="no turns, so the exact copy only"
        )
    if summary is None:
        return Validation(valid=False, outcome=ValidationOutcome.HALT, reason="it has no summary")
    checks = check_completeness(summary, history, scoring)
    fields = invalid_fields(summary, history)
    outcome, reason = _decide(summary, checks, fields, policy, read_only)
    return Validation(
        valid=outcome is not ValidationOutcome.HALT,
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
) -> tuple[ValidationOutcome, str]:
    """Return the outcome, and the reason if it is not to proceed."""
    if fields:
        return ValidationOutcome.HALT, "its summary breaks the hard rules"
    if summary.written_by == "analyst":
        score = score_of(checks)
        if score < policy.halt_below:
            return ValidationOutcome.HALT, _explain_low_score(score, policy.halt_below, checks)
        if score < policy.review_below:
            return ValidationOutcome.REVIEW, _explain_low_score(score, policy.review_below, checks)
    for record in reversed(summary.tool_call_history):
        if facts.is_uncertain_write(record, read_only):
            return ValidationOutcome.REVIEW, f"a call to {record.tool_name} may or may not have taken effect"
    return ValidationOutcome.PROCEED, ""


def _explain_low_score(score: float, threshold: float, checks: list[CompletenessCheck]) -> str:
    gaps = ", ".join(f"{check.name} {check.detail}" for check in checks if check.share < 1)
    return f"completeness {score:.2f} is below {threshold:.2f} ({gaps})"
