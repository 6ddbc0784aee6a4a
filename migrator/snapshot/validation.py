"""The hard rules and the completeness score. A model never grades itself."""

from pydantic import ValidationError

from migrator.core.history import History
from migrator.core.runbook import SnapshotPolicy
from migrator.core.snapshots import CompletenessCheck, Outcome, Summary, Validation
from migrator.snapshot import facts
from migrator.snapshot.extraction import states_a_constraint


def completeness(summary: Summary, history: History) -> list[CompletenessCheck]:
    actions = facts.open_actions(history)
    constraints = int(states_a_constraint(history))
    listed = sum(
        r.tool_name == u.call.name for r, u in zip(summary.tool_call_history, history.uses, strict=False)
    )
    return [
        _check("turns covered", 0.5, len(summary.conversation_context), len(history.turns)),
        _check(
            "open actions", 0.1, sum(action in summary.pending_actions for action in actions), len(actions)
        ),
        _check("tool history", 0.15, listed, len(history.uses) + len(history.orphans)),
        _check("intent", 0.1, bool(summary.user_intent.strip()), 1),
        _check("constraints", 0.15, len(summary.active_constraints), constraints),
    ]


def _check(name: str, weight: float, found: int, wanted: int) -> CompletenessCheck:
    found = min(found, wanted)
    detail = f"{found:d} of {wanted}" if wanted else "nothing to find"
    return CompletenessCheck(name=name, weight=weight, share=found / wanted if wanted else 1, detail=detail)


def score_of(checks: list[CompletenessCheck]) -> float:
    return round(sum(check.weight * check.share for check in checks), 4)


def invalid_fields(summary: Summary, history: History) -> list[str]:
    """By the model that the JSON Schema is generated from, which is much the quicker of the two."""
    fields = []
    try:
        Summary.model_validate(summary.model_dump())
    except ValidationError as error:
        fields = sorted({".".join(map(str, fault["loc"])) for fault in error.errors()})
    if any(action not in summary.pending_actions for action in facts.open_actions(history)):
        fields.append("pending_actions")
    return fields


def validate(
    summary: Summary | None, history: History, policy: SnapshotPolicy, read_only: frozenset[str]
) -> Validation:
    if not history.turns:
        return Validation(valid=True, outcome=Outcome.PROCEED, exemption="no turns, so the exact copy only")
    if summary is None:
        return Validation(valid=False, outcome=Outcome.HALT, reason="it has no summary")
    checks = completeness(summary, history)
    score = score_of(checks)
    outcome, reason = Outcome.PROCEED, ""
    if fields := invalid_fields(summary, history):
        outcome, reason = Outcome.HALT, "its summary breaks the hard rules"
    elif score < policy.halt_below:
        outcome, reason = Outcome.HALT, _too_low(score, policy.halt_below, checks)
    elif score < policy.review_below:
        outcome, reason = Outcome.REVIEW, _too_low(score, policy.review_below, checks)
    elif uncertain := [r for r in summary.tool_call_history if facts.is_uncertain_write(r, read_only)]:
        outcome, reason = (
            Outcome.REVIEW,
            f"a call to {uncertain[-1].tool_name} may or may not have taken effect",
        )
    return Validation(
        valid=outcome is not Outcome.HALT,
        outcome=outcome,
        score=score,
        reason=reason,
        checks=checks,
        invalid_fields=fields,
    )


def _too_low(score: float, threshold: float, checks: list[CompletenessCheck]) -> str:
    gaps = ", ".join(f"{check.name} {check.detail}" for check in checks if check.share < 1)
    return f"completeness {score:.2f} is below {threshold:.2f} ({gaps})"
