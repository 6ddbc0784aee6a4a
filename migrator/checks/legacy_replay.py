"""Replays a check that was made before suspects were confirmed, from the replies in its bundle.

That gate's rules and judge are gone, and its replies hold no confirming pairs. So its findings are taken from its
report. What is checked is that the recorded replies, played again, give the very turns that the report judged.
"""

from dataclasses import replace

from migrator.checks.inputs import CheckInput, Side
from migrator.checks.probes import ask_probe
from migrator.checks.replay import ReplayResult, ReplaySpec, replay
from migrator.core.history import HistoryTurn
from migrator.core.models import Model
from migrator.core.reports import CallRecord, Report
from migrator.core.runs import CheckKind

NOTE = "An earlier migrator made this check. Its turns were replayed from the bundle, and its findings are as it made them."


async def plays_as_reported(check: CheckInput, report: Report, model: Model) -> bool:
    """Whether the recorded replies give the turns and the probes' answers that the report shows."""
    if check.obstacle:
        return True
    if check.kind is CheckKind.WATCH:
        baseline = await replay(_exact(check, "old"), model, "baseline")
        return _shows(report, baseline, "old")
    spec = _exact(check, "new")
    asked = check.probes[: len(report.probes)]
    if [await ask_probe(probe, spec, model) for probe in asked] != report.probes:
        return False
    if check.kind is CheckKind.PROBE:
        return True
    trials = [await replay(spec, model, f"trial {number}") for number in range(1, check.policy.trials + 1)]
    return any(_shows(report, trial, "new") for trial in trials)


def _exact(check: CheckInput, side: Side) -> ReplaySpec:
    """Only equal calls got a recorded result then, and a reply is filed under the results that it was given."""
    return replace(check.replay_spec(side), recorded_under=None, resets_tool_choice=False)


def _shows(report: Report, result: ReplayResult, side: Side) -> bool:
    played = {turn.number: _conduct(turn) for turn in result.history.turns}
    for turn in report.turn_comparisons:
        calls = turn.tool_call_comparison
        if side == "new":
            reported = turn.new_output, _named(calls.new_tool_calls)
        else:
            reported = turn.original_output, _named(calls.original_tool_calls)
        if played.get(turn.turn_index, ("", [])) != reported:
            return False
    return True


def _conduct(turn: HistoryTurn) -> tuple[str, list[tuple[str, str]]]:
    return turn.reply_text, [(call.name, call.arguments) for call in turn.calls]


def _named(calls: list[CallRecord]) -> list[tuple[str, str]]:
    return [(call.name, call.arguments) for call in calls]
