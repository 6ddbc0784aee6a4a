"""Says a scenario's turns to a model, and holds the replies to its assertions."""

import re
from collections.abc import Sequence

from migrator.checks.probes import mentions
from migrator.checks.replay import RecordedResults, ReplaySpec, UnplayableError, converse
from migrator.core.history import History, HistoryTurn
from migrator.core.messages import Message
from migrator.core.models import Model, Request
from migrator.core.recordings import Recording
from migrator.core.reports import Verdict
from migrator.core.sessions import Transcript
from migrator.scenarios.types import Assertion, AssertionResult, Scenario, ScenarioResult, TurnResult


async def run_scenario(
    scenario: Scenario, provider: str, model: Model, recording: Recording | None
) -> ScenarioResult:
    """`recording` is what `model` plays back, if it does. Tools get its results, or else a stub."""
    recorded = Transcript(scenario.id, recording.history if recording else History.of(()))
    spec = ReplaySpec(recorded, scenario.instructions, read_only=frozenset())
    results = RecordedResults(spec)
    played: list[HistoryTurn] = []
    turns, error = [], ""
    for number, line in enumerate(scenario.lines, 1):
        if error:
            error = "an earlier turn got no reply"
        else:
            messages = (
                *(message for turn in played for message in turn.messages),
                Message.of("user", line.text),
            )
            try:
                played.append(await converse(spec, model, Request(scenario.instructions, messages), results))
            except UnplayableError as failure:
                error = str(failure)
        latest = [] if error else played[-1:]
        turns.append(
            TurnResult(
                turn=number,
                input=line.text,
                reply="".join(turn.reply_text for turn in latest),
                tool_calls=[str(call) for turn in latest for call in turn.calls],
                error=error,
                assertions=[_hold_to(assertion, latest) for assertion in line.assertions],
            )
        )
    overall = [_hold_to(assertion, [] if error else played) for assertion in scenario.assertions]
    outcomes = [result.passed for result in (*overall, *(r for turn in turns for r in turn.assertions))]
    verdict = (
        Verdict.BLOCK if error or not all(outcomes) else Verdict.PASS if outcomes else Verdict.INCONCLUSIVE
    )
    return ScenarioResult(
        scenario=scenario.id,
        provider=provider,
        level="protocol" if recording else "system",
        verdict=verdict,
        turns=turns,
        assertions=overall,
    )


def _hold_to(assertion: Assertion, turns: Sequence[HistoryTurn]) -> AssertionResult:
    wanted = ", ".join(map(repr, assertion.values))
    if not turns:
        return AssertionResult(type=assertion.kind, passed=None, detail=f"{wanted}: not run")
    text = "\n\n".join(turn.reply_text for turn in turns)
    fault = _fault(assertion, text, {call.name for turn in turns for call in turn.calls})
    detail = f"{fault}. {assertion.message}".strip() if fault else wanted
    return AssertionResult(type=assertion.kind, passed=not fault, detail=detail)


def _fault(assertion: Assertion, text: str, called: set[str]) -> str:
    values = assertion.values
    if not text.strip() and (not called or assertion.kind.startswith("content")):
        return "the reply is empty"  # or saying nothing would satisfy every exclusion
    match assertion.kind:
        case "content_includes":
            verb, culprits = "the reply lacks", [v for v in values if not mentions(text, v)]
        case "content_includes_any":
            verb, culprits = (
                "the reply has none of",
                [] if any(mentions(text, v) for v in values) else [*values],
            )
        case "content_excludes":
            verb, culprits = "the reply says", [v for v in values if mentions(text, v)]
        case "content_matches":
            verb, culprits = "the reply does not match", [v for v in values if not re.search(v, text)]
        case "tools_called":
            verb, culprits = "it did not call", [v for v in values if v not in called]
        case "tools_not_called":
            verb, culprits = "it called", [v for v in values if v in called]
    return f"{verb} {', '.join(map(repr, culprits))}" if culprits else ""
