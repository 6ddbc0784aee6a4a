"""Plays a scenario's turns to a model, and checks the replies against its assertions."""

import re
from collections.abc import Sequence

from migrator.checks.probes import mentions
from migrator.checks.replay import ReplaySpec, UnplayableError, play_new_turn
from migrator.checks.tool_results import ToolResults
from migrator.core.history import History, HistoryTurn
from migrator.core.messages import Message
from migrator.core.models import Model, Request
from migrator.core.recordings import Recording
from migrator.core.reports import Level, Verdict
from migrator.core.sessions import Transcript
from migrator.scenarios.types import (
    Assertion,
    AssertionResult,
    Scenario,
    ScenarioResult,
    ScriptedTurn,
    TurnResult,
)


async def run_scenario(
    scenario: Scenario, provider: str, model: Model, recording: Recording | None
) -> ScenarioResult:
    """Run a scenario, and stop asking the model at the first turn that gets no reply.

    `recording` is what `model` plays back, if it does. A tool call gets its result from there, or else a stub.
    """
    history = History.of(())
    level: Level = "system"
    if recording:
        history = recording.history
        level = "protocol"
    spec = ReplaySpec(Transcript(scenario.id, history), scenario.instructions, read_only=frozenset())
    played, error = await _play(scenario, spec, model)

    turns = []
    for number, scripted in enumerate(scenario.turns, 1):
        if number <= len(played):
            turns.append(_answered_turn(number, scripted, played[number - 1]))
        elif number == len(played) + 1:
            turns.append(_unanswered_turn(number, scripted, error))
        else:
            turns.append(_unanswered_turn(number, scripted, "an earlier turn got no reply"))
    complete = len(played) == len(scenario.turns)
    conversation = played if complete else []
    overall = [_check_assertion(assertion, conversation) for assertion in scenario.assertions]
    results = [result for turn in turns for result in turn.assertions] + overall
    return ScenarioResult(
        scenario=scenario.id,
        provider=provider,
        level=level,
        verdict=_verdict(results, complete=complete),
        turns=turns,
        assertions=overall,
    )


async def _play(scenario: Scenario, spec: ReplaySpec, model: Model) -> tuple[list[HistoryTurn], str]:
    """Return the turns that got a reply, and why the next one did not, if there is one."""
    tool_results = ToolResults(spec)
    played: list[HistoryTurn] = []
    for scripted in scenario.turns:
        earlier = [message for turn in played for message in turn.messages]
        request = Request(scenario.instructions, (*earlier, Message.of("user", scripted.text)))
        try:
            played.append(await play_new_turn(spec, model, request, tool_results))
        except UnplayableError as error:
            return played, str(error)
    return played, ""


def _answered_turn(number: int, scripted: ScriptedTurn, turn: HistoryTurn) -> TurnResult:
    return TurnResult(
        turn=number,
        input=scripted.text,
        reply=turn.reply_text,
        tool_calls=[str(call) for call in turn.calls],
        assertions=[_check_assertion(assertion, [turn]) for assertion in scripted.assertions],
    )


def _unanswered_turn(number: int, scripted: ScriptedTurn, error: str) -> TurnResult:
    not_run = [_check_assertion(assertion, []) for assertion in scripted.assertions]
    return TurnResult(turn=number, input=scripted.text, error=error, assertions=not_run)


def _verdict(results: list[AssertionResult], *, complete: bool) -> Verdict:
    """Block if a turn got no reply or an assertion failed. A scenario that asserts nothing is inconclusive."""
    if not complete or not all(result.passed for result in results):
        return Verdict.BLOCK
    if not results:
        return Verdict.INCONCLUSIVE
    return Verdict.PASS


def _check_assertion(assertion: Assertion, turns: Sequence[HistoryTurn]) -> AssertionResult:
    wanted = _listed(assertion.values)
    if not turns:
        return AssertionResult(type=assertion.kind, passed=None, detail=f"{wanted}: not run")
    text = "\n\n".join(turn.reply_text for turn in turns)
    called = {call.name for turn in turns for call in turn.calls}
    if fault := _fault(assertion, text, called):
        return AssertionResult(
            type=assertion.kind, passed=False, detail=f"{fault}. {assertion.message}".strip()
        )
    return AssertionResult(type=assertion.kind, passed=True, detail=wanted)


def _fault(assertion: Assertion, text: str, called: set[str]) -> str:
    """Say how the reply's text and the tools that were called fail an assertion. Returns "" if they pass."""
    values = assertion.values
    if not text.strip() and (not called or assertion.kind.startswith("content")):
        return "the reply is empty"  # or saying nothing would satisfy every exclusion
    match assertion.kind:
        case "content_includes":
            problem = "the reply lacks"
            failed = [value for value in values if not mentions(text, value)]
        case "content_includes_any":
            if any(mentions(text, value) for value in values):
                return ""
            problem = "the reply has none of"
            failed = list(values)
        case "content_excludes":
            problem = "the reply says"
            failed = [value for value in values if mentions(text, value)]
        case "content_matches":
            problem = "the reply does not match"
            failed = [value for value in values if not re.search(value, text)]
        case "tools_called":
            problem = "it did not call"
            failed = [value for value in values if value not in called]
        case "tools_not_called":
            problem = "it called"
            failed = [value for value in values if value in called]
    if not failed:
        return ""
    return f"{problem} {_listed(failed)}"


def _listed(values: Sequence[str]) -> str:
    return ", ".join(map(repr, values))
