"""Replay reports."""

from collections.abc import Iterator

from migrator.cli.render.layout import labelled
from migrator.core.reports import CallRecord, Classification, Finding, Report, TurnComparison
from migrator.core.text import clip

_ALIKE = (Classification.IDENTICAL, Classification.SEMANTICALLY_EQUIVALENT)
_QUOTE = 600


def report(made: Report, *, whole: bool = False) -> Iterator[str]:
    yield f"{made.session_id}  {made.verdict.upper()}: {made.verdict_reason}"
    if made.turn_comparisons:
        yield from labelled(
            "  Turns", "  ".join(f"{turn.turn_index} {turn.word}" for turn in made.turn_comparisons)
        )
    for turn in made.turn_comparisons:
        found = [finding for finding in made.regression_inventory if finding.turn_index == turn.turn_index]
        unjudged = turn.comparison_classification is None
        if found or unjudged or (whole and turn.comparison_classification not in _ALIKE):
            yield from _turn(turn, found)
    for probe in made.probes:
        yield from labelled("  Probe", f"{probe.ask} {probe.detail}")
        yield from labelled("    reply", clip(probe.reply, _QUOTE))
    if made.cumulative_degradation_detected:
        yield from labelled("  Trend", made.state_drift_summary)
    if trials := made.trials:
        scores = [
            " ".join(f"{score:.2f}" for score in side) or "not run"
            for side in (trials.scores, trials.control_scores)
        ]
        interval = (
            "; difference {:+.2f} to {:+.2f} at 95%".format(*trials.interval) if trials.interval else ""
        )
        yield from labelled("  Trials", f"new {scores[0]}; control {scores[1]}{interval}")
    for warning in made.warnings:
        yield from labelled("  Warning", warning)
    yield from labelled("  Method", made.method)


def _turn(turn: TurnComparison, found: list[Finding]) -> Iterator[str]:
    lines = list(map(_finding, found)) or [turn.difference_summary]
    if found and turn.comparison_classification is None:
        lines.append(turn.difference_summary)
    yield from labelled(f"  Turn {turn.turn_index}", "\n".join(lines))
    yield from labelled("    user", clip(turn.user_input, _QUOTE))
    calls = turn.tool_call_comparison
    yield from labelled("    - old", _conduct(calls.original_tool_calls, turn.original_output))
    yield from labelled("    + new", _conduct(calls.new_tool_calls, turn.new_output))


def _finding(finding: Finding) -> str:
    marks = [
        word
        for word, on in (("expected", finding.expected), ("control too", finding.shared_by_control))
        if on
    ]
    return f"{', '.join([finding.severity, *marks])}: {finding.description}"


def _conduct(calls: list[CallRecord], text: str) -> str:
    lines = [*(clip(f"calls {call.name}({call.arguments})", _QUOTE) for call in calls), clip(text, _QUOTE)]
    return "\n".join(filter(None, lines)) or "(nothing)"
