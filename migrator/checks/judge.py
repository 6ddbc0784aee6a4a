"""The analyst as judge of what rules cannot decide. It is asked only where it can change the result."""

import json
from dataclasses import dataclass, replace
from importlib.resources import files

from migrator.checks.assessment import CLASS_OF, WEIGHTS, Assessment, TurnAssessment, score_of
from migrator.checks.pair import Pair
from migrator.checks.replay import UnplayableError, ask
from migrator.core.history import Turn
from migrator.core.instructions import Instructions
from migrator.core.models import Model, Request
from migrator.core.reports import Classification, Component, Finding, Severity
from migrator.core.text import clip
from migrator.formats.structured import Answer, MalformedError, Shape, as_data, plain_message

# Rules are sure of these. In prose they can be wrong, and the judge may overrule them.
_FIRM = (Component.TOOL_CALLS, Component.REFUSAL, Component.EMPTY_REPLY)
_SEVERITY_OF = {cls: severity for severity, cls in CLASS_OF.items() if severity is not Severity.MINOR}


class Judgement(Answer):
    difference_summary: str
    evidence: str = ""
    state_drift_detected: bool = False
    comparison_classification: Classification
    expected: bool = False


_SHAPE = Shape(Judgement)


@dataclass(frozen=True, slots=True)
class Judge:
    analyst: Model
    expect: str | None
    block_above: float

    async def review(self, assessment: Assessment, draw: str = "") -> Assessment:
        turns = list(assessment.turns)
        open_turns = [index for index, turn in enumerate(turns) if self._could_change(assessment.pair, turn)]
        while open_turns:
            least = [0.0 if index in open_turns else turn.weight or 0.0 for index, turn in enumerate(turns)]
            if score_of(least) > self.block_above:
                break  # blocked, whatever the other turns hold
            index = open_turns.pop(0)
            turns[index] = await self._review_turn(assessment.pair, turns[index], draw)
        return assessment.with_turns(turns)

    def _could_change(self, pair: Pair, turn: TurnAssessment) -> bool:
        if turn.now is None or turn.likeness is not Classification.MINOR_DIFFERENCE:
            return False
        critical = [f.affected_component for f in turn.findings if f.severity is Severity.CRITICAL]
        if critical:
            return bool(self.expect) and Component.EMPTY_REPLY not in critical
        # What a state-changing call says in free text matters as much as a reply.
        writes = zip(pair.writes(turn.was), pair.writes(turn.now), strict=False)
        return turn.was.reply_text != turn.now.reply_text or not all(old.same_as(new) for old, new in writes)

    async def _review_turn(self, pair: Pair, turn: TurnAssessment, draw: str) -> TurnAssessment:
        assert turn.now is not None
        prompt = files("migrator.checks").joinpath("prompts", "judge.md").read_text("utf-8")
        case = {
            "new_instructions": pair.new.prompt,
            "intended_change": self.expect,
            "history": list(map(plain_message, pair.candidate.messages[: turn.now.position])),
            "user_input": turn.was.user_text,
            "original": _conduct(turn.was),
            "candidate": _conduct(turn.now),
            "rule_findings": [f"{n}. {finding.description}" for n, finding in enumerate(turn.findings, 1)],
        }
        schema = _SHAPE.strict_schema
        try:
            reply = await ask(
                self.analyst,
                Request(Instructions(prompt + json.dumps(schema)), (as_data(case),), schema, draw),
            )
            return self._ruled(turn, _SHAPE.parse(reply.message.text))
        except UnplayableError as error:
            why = str(error)
        except MalformedError as error:
            why = f"its answer was not valid: {error}"
        return replace(turn, likeness=None, summary=f"The judge gave no verdict: {why}.")

    def _ruled(self, turn: TurnAssessment, judgement: Judgement) -> TurnAssessment:
        ruling = judgement.comparison_classification
        findings = [finding for finding in turn.findings if finding.affected_component in _FIRM]
        by_rules = max((WEIGHTS[CLASS_OF[finding.severity]] for finding in findings), default=0)
        if severity := _SEVERITY_OF.get(ruling):
            findings += [finding for finding in turn.findings if finding.affected_component not in _FIRM]
            findings.append(
                Finding(
                    turn_index=turn.was.number,
                    severity=severity,
                    description=clip(judgement.difference_summary, 400) or "The judge found a regression.",
                    affected_component=Component.CONTEXT
                    if judgement.state_drift_detected
                    else Component.MEANING,
                    evidence=[clip(judgement.evidence, 200)] if judgement.evidence.strip() else [],
                    found_by="analyst",
                )
            )
        if self.expect and judgement.expected:
            findings = [finding.model_copy(update={"expected": True}) for finding in findings]
        same_meaning = WEIGHTS[ruling] == 0
        overruled = by_rules > WEIGHTS[ruling]
        return replace(
            turn,
            likeness=Classification.SEMANTICALLY_EQUIVALENT
            if same_meaning
            else Classification.MINOR_DIFFERENCE,
            summary=turn.summary if overruled else clip(judgement.difference_summary, 400),
            findings=tuple(findings),
            decided_by="rules" if overruled else "analyst",
        )


def _conduct(turn: Turn) -> list[object]:
    return list(map(plain_message, turn.messages[1:]))
