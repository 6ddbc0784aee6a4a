"""Replays a check from a bundle of an earlier migrator, which did not yet confirm suspects.

That version's rules and judge are gone, and its replies include no confirming pairs. So its findings are taken from its
report. What is checked is that the recorded replies, played again, give the very turns that the report judged.
"""

from dataclasses import replace

from migrator.checks.inputs import CheckInput, Side
from migrator.checks.probes import ask_probe
from migrator.checks.replay import ReplayResult, ReplaySpec, replay
from migrator.core.checks import CheckKind
from migrator.core.history import HistoryTurn
from migrator.core.models import Model
from migrator.core.reports import CallRecord, Report

NOTE = "An earlier migrator made this check. Its turns were replayed from the bundle, and its findings are as it made them."


async def plays_as_reported(check: CheckInput, report: Report, model: Model) -> bool:
    """Return whether the recorded replies give the turns and the probes' answers that the report shows."""
    if check.obstacle:
        return True
    if check.kind is CheckKind.WATCH:
        baseline = await replay(_legacy_spec(check, "old"), model, "baseline")
        return _matches_report(report, baseline, "old")
    spec = _legacy_spec(check, "new")
    asked = check.probes[: len(report.probes)]
    answers = [await ask_probe(probe, spec, model) for probe in asked]
    if answers != report.probes:
        return False
    if check.kind is CheckKind.PROBE:
        return True
    trials = [await replay(spec, model, f"trial {number}") for number in range(1, check.policy.trials + 1)]
    return any(_matches_report(report, trial, "new") for trial in trials)


def _legacy_spec(check: CheckInput, side: Side) -> ReplaySpec:
    """Return the replay settings of that version, in which only an equal call got a recorded result.

    A stored reply is found by its request, tool results included, so the results must be the same as they were then.
    """
    return replace(check.replay_spec(side), recorded_under=None, resets_tool_choice=False)


def _matches_report(report: Report, result: ReplayResult, side: Side) -> bool:
    played = {turn.number: _text_and_calls(turn) for turn in result.history.turns}
    for turn in report.turn_comparisons:
        calls = turn.tool_call_comparison
        if side == "new":
            reported = turn.new_output, _names_and_arguments(calls.new_tool_calls)
        else:
            reported = turn.original_output, _names_and_arguments(calls.original_tool_calls)
        if played.get(turn.turn_index, ("", [])) != reported:
            return False
    return True


def _text_and_calls(turn: HistoryTurn) -> tuple[str, list[tuple[str, str]]]:
    return turn.reply_text, [(call.name, call.arguments) for call in turn.calls]


def _names_and_arguments(calls: list[CallRecord]) -> list[tuple[str, str]]:
    return [(call.name, call.arguments) for call in calls]
