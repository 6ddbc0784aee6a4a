"""Writes an assessment up as a report."""

import re
from collections.abc import Iterator, Sequence

from migrator.checks.assessment import Assessment, TurnAssessment
from migrator.checks.causes import cause_id, causes_of
from migrator.checks.inputs import CheckInput
from migrator.checks.scoring import ScoredVerdict
from migrator.core.history import HistoryTurn
from migrator.core.manifests import Manifest, facts_of, facts_of_history, provenance_of
from migrator.core.models import Reply
from migrator.core.operations import attributes_of
from migrator.core.reports import (
    CallRecord,
    Component,
    Coverage,
    Finding,
    FindingKind,
    Outcomes,
    ProbeResult,
    Report,
    Severity,
    SuspectRecord,
    ToolComparison,
    Trials,
    TurnComparison,
    Verdict,
)
from migrator.core.sessions import Transcript
from migrator.text import plural

_REDACTION = re.compile(
    r"[\[<{]\s*(?:redacted|removed|masked|pii)[^\]>}\n]{0,30}[\]>}]|█{3}|\*{6}", re.IGNORECASE
)
_HEAVILY_REDACTED = 0.25


def write_report(
    check: CheckInput,
    assessment: Assessment,
    outcome: ScoredVerdict,
    *,
    suspects: list[SuspectRecord],
    trials: Trials | None,
    probes: list[ProbeResult],
    probe_findings: list[Finding],
    notes: Sequence[str],
    candidate: Transcript | None,
) -> Report:
    """`candidate` is the second recording of a `compare`."""
    turns = assessment.turns
    findings = [_with_cause(finding, outcome) for finding in (*assessment.findings, *probe_findings)]
    drift = [f"Turn {finding.turn_index}: {finding.description}" for finding in filter(_is_drift, findings)]
    trends = [finding.description for finding in findings if finding.kind is FindingKind.TREND]
    old_refusals, new_refusals = assessment.refusals
    return Report(
        session_id=check.transcript.session_id,
        old_prompt_version=check.old_version,
        new_prompt_version=check.new_version,
        verdict=outcome.verdict,
        verdict_reason=outcome.reason,
        assurance=outcome.assurance,
        overall_regression_score=outcome.score,
        cumulative_degradation_detected=bool(trends),
        state_drift_summary=" ".join([*drift, *trends]) or "No drift was found.",
        turn_comparisons=[_comparison(turn, check.read_only) for turn in turns],
        regression_inventory=findings,
        suspects=suspects,
        causes=causes_of(findings, check.old, check.new, check.expect),
        judge=check.judge,
        level=check.level,
        coverage=Coverage(turns=len(turns), judged=len(turns) - len(assessment.unjudged)),
        warnings=[*notes, *(_warnings(check.transcript, assessment) if turns else ())],
        trials=trials,
        probes=probes,
        original_outcomes=_outcomes(
            [turn.was for turn in turns], old_refusals, check.read_only, check.transcript
        ),
        new_outcomes=_outcomes(
            [turn.now for turn in turns if turn.now], new_refusals, check.read_only, assessment.replies
        ),
        model_calls=list(map(attributes_of, assessment.replies)),
        manifest=_manifest(check, candidate, assessment),
    )


def _with_cause(finding: Finding, outcome: ScoredVerdict) -> Finding:
    """A finding that the runbook's thresholds let pass needs no decision, and so has no cause."""
    flagged = finding.stands and outcome.verdict in (Verdict.REVIEW, Verdict.BLOCK)
    return finding.model_copy(update={"cause": cause_id(finding)}) if flagged or finding.accepted else finding


def _manifest(check: CheckInput, candidate: Transcript | None, assessment: Assessment) -> Manifest:
    """A replay is given what the recording was, so it differs only where it is told to."""
    recorded = {name: fact for name, fact in provenance_of(check.transcript).items() if fact is not None}
    was = check.old_facts | recorded
    history = facts_of_history(check.transcript)
    returned = ", ".join(sorted({reply.model for reply in assessment.replies})) or None
    now = provenance_of(candidate) if candidate else was | {"returned_model": returned} | check.new_facts
    return Manifest.of(
        facts_of(check.old, check.old_handover, was) | history,
        facts_of(check.new, check.new_handover, now)
        | (facts_of_history(candidate) if candidate else history),
        check.goal,
    )


def _outcomes(
    turns: list[HistoryTurn], refusals: int, read_only: frozenset[str], spent: Transcript | Sequence[Reply]
) -> Outcomes:
    seconds = tokens = cost = None
    if isinstance(spent, Transcript):
        servings = {serving.position: serving.ended_at - serving.started_at for serving in spent.servings}
        if turns and all(turn.position in servings for turn in turns):
            seconds = round(sum(servings[turn.position] for turn in turns), 3)
    elif spent:
        seconds, cost = (
            round(sum(reply.seconds for reply in spent), 3),
            sum(reply.usage.cost for reply in spent) or None,
        )
        tokens = sum(reply.usage.input_tokens + reply.usage.output_tokens for reply in spent)
    return Outcomes(
        state_changing_calls=sum(call.name not in read_only for turn in turns for call in turn.calls),
        refusals=refusals,
        seconds=seconds,
        tokens=tokens,
        cost=cost,
    )


def _is_drift(finding: Finding) -> bool:
    about_context = finding.affected_component is Component.CONTEXT
    return about_context and finding.kind is not FindingKind.TREND and not finding.overruled


def _comparison(turn: TurnAssessment, read_only: frozenset[str]) -> TurnComparison:
    def calls(side: HistoryTurn | None) -> list[CallRecord]:
        made = side.calls if side else []
        return [
            CallRecord(name=c.name, arguments=c.arguments, state_changing=c.name not in read_only)
            for c in made
        ]

    of_tools = [finding for finding in turn.findings if finding.affected_component is Component.TOOL_CALLS]
    of_drift = list(filter(_is_drift, turn.findings))
    return TurnComparison(
        turn_index=turn.was.number,
        user_input=turn.was.user_text,
        original_output=turn.was.reply_text,
        new_output=turn.now.reply_text if turn.now else "",
        comparison_classification=turn.classification,
        decided_by=turn.decided_by if turn.classification else None,
        difference_summary=turn.summary,
        tool_call_comparison=ToolComparison(
            original_tool_calls=calls(turn.was),
            new_tool_calls=calls(turn.now),
            tool_regression_detected=any(finding.severity is not Severity.MINOR for finding in of_tools),
            tool_regression_details=" ".join(finding.description for finding in of_tools),
        ),
        state_drift_detected=bool(of_drift),
        state_drift_details=" ".join(finding.description for finding in of_drift),
        less_certain=turn.less_certain,
        chance=not turn.standing and any(finding.confirmation == "chance" for finding in turn.findings),
    )


def _warnings(transcript: Transcript, assessment: Assessment) -> Iterator[str]:
    history = transcript.history
    yield from dict.fromkeys(note for reply in assessment.replies for note in reply.notes)
    if missing := sum(bool(message.raw.get("missing")) for message in history.messages):
        yield f"Tool data is missing: the trace holds no result for {plural(missing, 'call')}."
    if len(history.answered_turns) == 1:
        yield "The trace has a single turn, so it cannot show drift."
    redacted = sum(bool(_REDACTION.search(message.text)) for message in history.messages)
    if redacted > _HEAVILY_REDACTED * len(history.messages):
        yield "The trace is heavily redacted, so the model does not see what the agent saw."
    if missing := len(history.unanswered_calls) + len(history.orphans):
        yield f"Tool data is missing: {plural(missing, 'call')} or result without its other half, and not sent."
    if history.uses and not assessment.pair.old.tools:
        yield "Tool data is missing: the trace has calls and no definitions, so every call counts as state-changing."
    if len({frozenset(serving.context) for serving in transcript.servings}) > 1:
        yield "The context pipeline changed during the trace: its turns were given different context keys."
    if stubbed := [turn.was.number for turn in assessment.turns if turn.less_certain]:
        yield f"From turn {stubbed[0]}, a stub stood in for a tool's result, so the replay is less certain."
