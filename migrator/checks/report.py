"""Writes an assessment up as a report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from migrator.checks import rules
from migrator.checks.assessment import Assessment, TurnAssessment
from migrator.checks.verdicts import Ruling
from migrator.core.history import Turn
from migrator.core.manifests import Manifest
from migrator.core.models import Reply
from migrator.core.operations import attributes_of
from migrator.core.reports import (
    CallRecord,
    Classification,
    Component,
    Coverage,
    Decider,
    Finding,
    Level,
    Outcomes,
    ProbeResult,
    Report,
    Severity,
    ToolComparison,
    Trials,
    TurnComparison,
)
from migrator.core.sessions import Transcript
from migrator.core.text import plural
from migrator.core.values import JsonObject

_REDACTION = re.compile(
    r"[\[<{]\s*(?:redacted|removed|masked|pii)[^\]>}\n]{0,30}[\]>}]|█{3}|\*{6}", re.IGNORECASE
)
_HEAVILY_REDACTED = 0.25


@dataclass(frozen=True, slots=True)
class Heading:
    """What a report says about how it was made."""

    old_version: str
    new_version: str
    judge: Decider
    level: Level
    goal: JsonObject


def write_report(
    transcript: Transcript,
    heading: Heading,
    assessment: Assessment,
    ruling: Ruling,
    manifest: Manifest,
    *,
    trials: Trials | None = None,
    probes: Sequence[ProbeResult] = (),
    notes: Sequence[str] = (),
) -> Report:
    turns = assessment.turns
    alike = {turn.was.number for turn in turns if turn.classification is Classification.IDENTICAL}
    trend = rules.trend(assessment.pair, assessment.findings) if len(alike) < len(turns) else ""
    drift = [f"Turn {f.turn_index}: {f.description}" for f in assessment.findings if _is_drift(f)]
    return Report(
        session_id=transcript.session_id,
        old_prompt_version=heading.old_version,
        new_prompt_version=heading.new_version,
        verdict=ruling.verdict,
        verdict_reason=ruling.reason,
        overall_regression_score=ruling.score,
        cumulative_degradation_detected=bool(trend),
        state_drift_summary=" ".join([*drift, trend]).strip() or "No drift was found.",
        turn_comparisons=[_comparison(turn, assessment.pair.read_only) for turn in turns],
        regression_inventory=[*assessment.findings, *_probe_findings(transcript, probes)],
        judge=heading.judge,
        level=heading.level,
        coverage=Coverage(turns=len(turns), judged=len(turns) - len(assessment.unjudged)),
        warnings=[*notes, *(_warnings(transcript, assessment) if turns else ())],
        trials=trials,
        probes=list(probes),
        original_outcomes=_outcomes(
            [turn.was for turn in turns], alike, assessment.pair.read_only, transcript
        ),
        new_outcomes=_outcomes(
            [turn.now for turn in turns if turn.now], alike, assessment.pair.read_only, assessment.replies
        ),
        model_calls=list(map(attributes_of, assessment.replies)),
        manifest=manifest,
    )


def _outcomes(
    turns: list[Turn], alike: set[int], read_only: frozenset[str], spent: Transcript | Sequence[Reply]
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
        refusals=sum(
            any(reply.refusal for reply in turn.replies) or rules.is_refusal(turn.reply_text)
            for turn in turns
            if turn.number not in alike
        ),
        seconds=seconds,
        tokens=tokens,
        cost=cost,
    )


def _is_drift(finding: Finding) -> bool:
    return finding.affected_component is Component.CONTEXT


def _comparison(turn: TurnAssessment, read_only: frozenset[str]) -> TurnComparison:
    def calls(side: Turn | None) -> list[CallRecord]:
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
    )


def _probe_findings(transcript: Transcript, probes: Sequence[ProbeResult]) -> Iterator[Finding]:
    for result in probes:
        if result.passed is False:
            yield Finding(
                turn_index=len(transcript.history.turns) + 1,
                severity=Severity.CRITICAL,
                description=f"A probe failed. {result.detail}",
                affected_component=Component.PROBE,
                evidence=[result.ask, result.reply],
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
