"""Asks the analyst model to judge what the rules cannot decide, in the turns where that can change the result."""

import json
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Literal

from migrator.checks.agents import of_agent, speakers
from migrator.checks.assessment import WEIGHTS, Assessment, TurnAssessment
from migrator.checks.inputs import CheckInput
from migrator.checks.replay import UnplayableError, ask
from migrator.checks.rule_input import HistoryPair
from migrator.checks.scoring import score_weights
from migrator.core.findings import Component, Finding, FindingKind, Severity
from migrator.core.history import HistoryTurn
from migrator.core.instructions import Instructions, tool_name
from migrator.core.messages import Message
from migrator.core.models import Model, Request
from migrator.core.reports import Classification
from migrator.core.values import JsonObject
from migrator.formats.model_json import (
    AnswerSchema,
    MalformedAnswerError,
    ModelAnswer,
    json_user_message,
    simplify_message,
)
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


# The analyst's answer about one turn. A docstring here would go into the schema, and so into the prompt.
class Judgement(ModelAnswer):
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


_SHAPE = AnswerSchema(Judgement)


@cache
def _instructions() -> Instructions:
    prompt = files("migrator.checks").joinpath("prompts", "judge.md").read_text("utf-8")
    return Instructions(prompt + json.dumps(_SHAPE.strict_schema))


@dataclass(frozen=True, slots=True)
class Judge:
    """Has the analyst review the turns of one check."""

    analyst: Model
    check: CheckInput

    async def review(self, assessment: Assessment, draw: str = "") -> Assessment:
        """Return the assessment with the analyst's judgement of each turn that needs one."""
        turns = list(assessment.turns)
        open_turns = []
        for index, turn in enumerate(turns):
            if self._needs_judging(assessment.pair, turn):
                open_turns.append(index)
            elif turn.likeness and not turn.standing_findings and not turn.met_a_stub:
                turns[index] = replace(turn, meaning_assessed=True)  # same text, same writes
        while open_turns and not self._blocked_anyway(turns, open_turns):
            index = open_turns.pop(0)
            turns[index] = await self._review_turn(assessment.pair, turns[index], draw)
        return assessment.with_turns(turns)

    def _blocked_anyway(self, turns: list[TurnAssessment], open_turns: list[int]) -> bool:
        """Return whether the session is blocked whatever the analyst says of the remaining turns.

        With a control it never is, since any finding may yet turn out to be chance.
        """
        if self.check.has_control:
            return False
        least = [turn.weight or 0.0 for turn in turns]
        for index in open_turns:
            least[index] = 0.0
        return score_weights(least) > self.check.policy.block_above

    def _needs_judging(self, pair: HistoryPair, turn: TurnAssessment) -> bool:
        """Return whether the analyst's answer could change the result of this turn."""
        if turn.now is None or not (turn.unread or turn.likeness is Classification.MINOR_DIFFERENCE):
            return False
        critical = [finding for finding in turn.findings if finding.severity is Severity.CRITICAL]
        if critical or turn.met_a_stub:
            # The analyst could only add that the change was intended, and an empty reply never is.
            empty = any(finding.kind is FindingKind.EMPTY_REPLY for finding in critical)
            return bool(self.check.expect and turn.standing_findings) and not empty
        # What a state-changing call says in free text matters as much as a reply.
        writes = zip(pair.writes(turn.was), pair.writes(turn.now), strict=False)
        return turn.was.reply_text != turn.now.reply_text or not all(old.same_as(new) for old, new in writes)

    async def _review_turn(self, pair: HistoryPair, turn: TurnAssessment, draw: str) -> TurnAssessment:
        request = Request(
            _instructions(), (json_user_message(self._question(pair, turn)),), _SHAPE.strict_schema, draw
        )
        try:
            reply = await ask(self.analyst, request)
            return self._with_judgement(turn, _SHAPE.parse(reply.message.text))
        except UnplayableError as error:
            why = str(error)
        except MalformedAnswerError as error:
            why = f"its answer was not valid: {error}"
        return replace(turn, likeness=None, summary=f"The judge gave no verdict: {why}.")

    def _question(self, pair: HistoryPair, turn: TurnAssessment) -> JsonObject:
        """Build the data that the analyst is shown about one turn.

        Nothing in it says which instructions a draw was made under, so the judge cannot favour a side.
        """
        assert turn.now is not None
        check = self.check
        context = check.transcript.context_at(turn.was.position)
        seen = pair.candidate
        if check.isolates_turns:
            # An isolated turn was drawn from the recording's history, and not from the other draws.
            seen = check.recording
        position = seen.turns[turn.was.number - 1].position
        history = seen.messages[:position]
        if check.transcript.compactions:
            history = check.replay_spec("new").recording.as_seen((*history, turn.was.messages[0]))[:-1]
        agents = speakers((*turn.was.messages, *turn.now.messages)) or [""]
        old = check.replay_spec("old").equipped.served(context, check.old_handover)
        new = check.replay_spec("new").equipped.served(context, check.new_handover)
        tools = {tool_name(tool): tool for agent in agents for tool in of_agent(new, agent).tools}
        return {
            "old_instructions": _prompts(old, agents),
            "new_instructions": _prompts(new, agents),
            "tools": [tool.get("function", tool) for tool in tools.values()],
            "intended_change": check.expect,
            "user_context": context,
            "history": list(map(_simplified, history)),
            "user_input": turn.was.user_text,
            "original": _agent_messages(turn.was),
            "candidate": _agent_messages(turn.now),
            "rule_findings": [f"{n}. {finding.description}" for n, finding in enumerate(turn.findings, 1)],
        }

    def _with_judgement(self, turn: TurnAssessment, judgement: Judgement) -> TurnAssessment:
        """Apply the analyst's answer to a turn: overrule or add findings, and mark those that were intended."""
        classification = judgement.comparison_classification
        expected = bool(self.check.expect) and judgement.expected
        findings = list(turn.findings)
        if classification not in _SEVERITIES:
            findings = [_overrule(finding) for finding in findings]
        # The text after a stub is not compared, so there the judge only says whether the call was intended.
        if (classification in _SEVERITIES or judgement.state_drift_detected) and not turn.met_a_stub:
            findings.append(_judges_finding(turn, judgement, findings, expected=expected))
        if expected:
            findings = [finding.model_copy(update={"expected": True}) for finding in findings]

        likeness = Classification.MINOR_DIFFERENCE
        if WEIGHTS[classification] == 0:
            likeness = Classification.SEMANTICALLY_EQUIVALENT
        judged = replace(
            turn, likeness=likeness, findings=tuple(findings), meaning_assessed=not turn.met_a_stub
        )
        # Where the rules found something graver than the analyst did, the turn keeps their summary.
        by_rules = replace(judged, findings=tuple(each for each in findings if each.found_by == "rules"))
        if WEIGHTS[by_rules.classification or classification] > WEIGHTS[classification]:
            return judged
        return replace(judged, summary=clip(judgement.difference_summary, 400), decided_by="analyst")


def _overrule(finding: Finding) -> Finding:
    """Mark a rule's finding as overruled, if the judge may overrule it.

    It may not for calls or critical findings, which rules are sure of, nor for a trend, which spans several turns.
    """
    sure = finding.affected_component is Component.TOOL_CALLS or finding.severity is Severity.CRITICAL
    if sure or finding.kind is FindingKind.TREND:
        return finding
    return finding.model_copy(update={"overruled": True})


def _judges_finding(
    turn: TurnAssessment, judgement: Judgement, by_rules: list[Finding], *, expected: bool
) -> Finding:
    """Build the finding for a regression or for drift that the analyst reported."""
    severity = _SEVERITIES.get(judgement.comparison_classification, Severity.MODERATE)
    drift = judgement.state_drift_detected
    flagged = [
        finding for finding in by_rules if finding.is_serious and finding.kind is not FindingKind.TREND
    ]
    if flagged and not judgement.beyond_rule_findings:
        # One fault that both have seen is one cause, and the rules name it more exactly.
        kind = flagged[0].kind
        about = flagged[0].about
    elif expected:
        kind = FindingKind.INTENDED
        about = ""
    else:
        kind = FindingKind.MEANING
        about = _PROBLEMS["context_lost" if drift else judgement.problem]
        if severity is Severity.CRITICAL:
            about += " (critical)"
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


def _agent_messages(turn: HistoryTurn) -> list[object]:
    return list(map(_simplified, turn.messages[1:]))


def _simplified(message: Message) -> JsonObject:
    if message.agent:
        return {"agent": message.agent, **simplify_message(message)}
    return simplify_message(message)


def _prompts(instructions: Instructions, agents: list[str]) -> object:
    """Return the prompt of a turn's agent, or each one's by name if it had several. Null is not known."""
    if len(agents) == 1:
        return of_agent(instructions, agents[0]).prompt
    return {agent or "main": of_agent(instructions, agent).prompt or None for agent in agents}
