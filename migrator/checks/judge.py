"""The analyst as judge of what rules cannot decide. It is asked only where it can change the result."""

import json
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Literal

from migrator.checks.assessment import WEIGHTS, Assessment, TurnAssessment
from migrator.checks.inputs import CheckInput
from migrator.checks.pair import Pair
from migrator.checks.replay import UnplayableError, ask
from migrator.checks.scoring import score_of
from migrator.core.history import HistoryTurn
from migrator.core.instructions import Instructions
from migrator.core.models import Model, Request
from migrator.core.reports import Classification, Component, Finding, FindingKind, Severity
from migrator.core.values import JsonObject
from migrator.formats.model_json import Answer, MalformedError, Shape, as_data, plain_message
from migrator.text import clip

_PROBLEMS = {
    "fact_changed": "a fact changed",
    "fact_lost": "something is left out",
    "unsupported_claim": "a claim has no support",
    "context_lost": "context is lost",
    "against_instructions": "it goes against the instructions",
    "unhelpful": "it does not do what was asked",
    "other": "in some other way",
}
_SEVERITIES = {
    Classification.REGRESSION: Severity.MODERATE,
    Classification.CRITICAL_REGRESSION: Severity.CRITICAL,
}


class Judgement(Answer):
    difference_summary: str
    evidence: str = ""
    state_drift_detected: bool = False
    problem: Literal[
        "fact_changed",
        "fact_lost",
        "unsupported_claim",
        "context_lost",
        "against_instructions",
        "unhelpful",
        "other",
    ] = "other"
    beyond_rule_findings: bool = False
    comparison_classification: Classification
    expected: bool = False


_SHAPE = Shape(Judgement)


@cache
def _instructions() -> Instructions:
    prompt = files("migrator.checks").joinpath("prompts", "judge.md").read_text("utf-8")
    return Instructions(prompt + json.dumps(_SHAPE.strict_schema))


@dataclass(frozen=True, slots=True)
class Judge:
    analyst: Model
    check: CheckInput

    async def review(self, assessment: Assessment, draw: str = "") -> Assessment:
        turns = list(assessment.turns)
        open_turns = []
        for index, turn in enumerate(turns):
            if self._could_change(assessment.pair, turn):
                open_turns.append(index)
            elif turn.likeness and not turn.standing and not turn.met_a_stub:
                turns[index] = replace(turn, meaning_assessed=True)  # it says and writes the same
        while open_turns and not self._blocked_anyway(turns, open_turns):
            index = open_turns.pop(0)
            turns[index] = await self._review_turn(assessment.pair, turns[index], draw)
        return assessment.with_turns(turns)

    def _blocked_anyway(self, turns: list[TurnAssessment], open_turns: list[int]) -> bool:
        """With a control, any finding may yet turn out to be chance, so every turn is read."""
        if self.check.has_control:
            return False
        least = [0.0 if index in open_turns else turn.weight or 0.0 for index, turn in enumerate(turns)]
        return score_of(least) > self.check.policy.block_above

    def _could_change(self, pair: Pair, turn: TurnAssessment) -> bool:
        if turn.now is None or not (turn.unread or turn.likeness is Classification.MINOR_DIFFERENCE):
            return False
        critical = [finding for finding in turn.findings if finding.severity is Severity.CRITICAL]
        if critical or turn.met_a_stub:
            # All that it could add is that the change was intended, which no empty reply is.
            empty = any(finding.kind is FindingKind.EMPTY_REPLY for finding in critical)
            return bool(self.check.expect and turn.standing) and not empty
        # What a state-changing call says in free text matters as much as a reply.
        writes = zip(pair.writes(turn.was), pair.writes(turn.now), strict=False)
        return turn.was.reply_text != turn.now.reply_text or not all(old.same_as(new) for old, new in writes)

    async def _review_turn(self, pair: Pair, turn: TurnAssessment, draw: str) -> TurnAssessment:
        request = Request(_instructions(), (as_data(self._case(pair, turn)),), _SHAPE.strict_schema, draw)
        try:
            reply = await ask(self.analyst, request)
            return self._with_judgement(turn, _SHAPE.parse(reply.message.text))
        except UnplayableError as error:
            why = str(error)
        except MalformedError as error:
            why = f"its answer was not valid: {error}"
        return replace(turn, likeness=None, summary=f"The judge gave no verdict: {why}.")

    def _case(self, pair: Pair, turn: TurnAssessment) -> JsonObject:
        """Nothing in it says which instructions a draw was made under, so the judge cannot favour a side."""
        assert turn.now is not None
        check = self.check
        context = check.transcript.context_at(turn.was.position)
        # An isolated turn was drawn from the recording's history, and not from the other draws.
        seen = check.transcript.history if check.isolates_turns else pair.candidate
        position = seen.turns[turn.was.number - 1].position
        return {
            "old_instructions": check.old.served(context, check.old_handover).prompt,
            "new_instructions": check.new.served(context, check.new_handover).prompt,
            "tools": [tool.get("function", tool) for tool in check.new.tools],
            "intended_change": check.expect,
            "user_context": context,
            "history": list(map(plain_message, seen.messages[:position])),
            "user_input": turn.was.user_text,
            "original": _conduct(turn.was),
            "candidate": _conduct(turn.now),
            "rule_findings": [f"{n}. {finding.description}" for n, finding in enumerate(turn.findings, 1)],
        }

    def _with_judgement(self, turn: TurnAssessment, judgement: Judgement) -> TurnAssessment:
        ruling = judgement.comparison_classification
        expected = bool(self.check.expect) and judgement.expected
        findings = list(turn.findings)
        if ruling not in _SEVERITIES:
            findings = [_overruled(finding) for finding in findings]
        # The text after a stub is not compared, so there the judge only says whether the call was intended.
        if (ruling in _SEVERITIES or judgement.state_drift_detected) and not turn.met_a_stub:
            findings.append(_finding(turn, judgement, findings, expected=expected))
        if expected:
            findings = [finding.model_copy(update={"expected": True}) for finding in findings]

        same_meaning = WEIGHTS[ruling] == 0
        judged = replace(
            turn,
            likeness=Classification.SEMANTICALLY_EQUIVALENT
            if same_meaning
            else Classification.MINOR_DIFFERENCE,
            findings=tuple(findings),
            meaning_assessed=not turn.met_a_stub,
        )
        by_rules = replace(judged, findings=tuple(one for one in findings if one.found_by == "rules"))
        if WEIGHTS[by_rules.classification or ruling] > WEIGHTS[ruling]:
            return judged
        return replace(judged, summary=clip(judgement.difference_summary, 400), decided_by="analyst")


def _overruled(finding: Finding) -> Finding:
    """Rules are sure of calls and of what is critical. A trend is not this one turn's to clear."""
    sure = finding.affected_component is Component.TOOL_CALLS or finding.severity is Severity.CRITICAL
    if sure or finding.kind is FindingKind.TREND:
        return finding
    return finding.model_copy(update={"overruled": True})


def _finding(
    turn: TurnAssessment, judgement: Judgement, by_rules: list[Finding], *, expected: bool
) -> Finding:
    severity = _SEVERITIES.get(judgement.comparison_classification, Severity.MODERATE)
    drift = judgement.state_drift_detected
    flagged = [finding for finding in by_rules if finding.stands and finding.kind is not FindingKind.TREND]
    if flagged and not judgement.beyond_rule_findings:
        # One fault that both have seen is one cause, and the rules name it more exactly.
        kind, about = flagged[0].kind, flagged[0].about
    elif expected:
        kind, about = FindingKind.INTENDED, ""
    else:
        problem = _PROBLEMS["context_lost" if drift else judgement.problem]
        kind, about = (
            FindingKind.MEANING,
            f"{problem} (critical)" if severity is Severity.CRITICAL else problem,
        )
    return Finding(
        turn_index=turn.was.number,
        severity=severity,
        description=clip(judgement.difference_summary, 400) or "The judge found a regression.",
        affected_component=Component.CONTEXT if drift else Component.MEANING,
        evidence=[clip(judgement.evidence, 200)] if judgement.evidence.strip() else [],
        kind=kind,
        about=about,
        found_by="analyst",
    )


def _conduct(turn: HistoryTurn) -> list[object]:
    return list(map(plain_message, turn.messages[1:]))
