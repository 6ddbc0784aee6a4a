"""Formats the reports of checks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from migrator.cli.render.causes import render_report_causes
from migrator.cli.render.layout import labelled, table
from migrator.core.assurance import Assurance
from migrator.core.findings import Component, Finding
from migrator.core.plugins import list_plugins
from migrator.core.reports import CallRecord, Classification, Report, TurnComparison, Verdict
from migrator.text import clip, plural
from migrator.views.report_totals import levels_of_reports, summarize_reports

_ALIKE = (Classification.IDENTICAL, Classification.SEMANTICALLY_EQUIVALENT)
_LONGEST_QUOTE = 600
_MOST_WARNINGS = 5
_MOST_IN_FULL = 10
_WORST_FIRST = (Verdict.BLOCK, Verdict.REVIEW, Verdict.INCONCLUSIVE, Verdict.PASS)


def render_reports(reports: Sequence[Report], *, show_all: bool = False) -> Iterator[str]:
    """Yields the worst reports in full, a row for each session that did not pass, the causes and the totals."""
    ranked = sorted(reports, key=_worst_first)
    not_passed = [report for report in ranked if report.verdict is not Verdict.PASS]
    if show_all or len(reports) == 1:
        in_full = ranked
    else:
        with_evidence = [report for report in not_passed if report.coverage.judged or report.probes]
        in_full = with_evidence[:_MOST_IN_FULL]
    for report in in_full:
        yield from render_report(report, show_all=show_all)
        yield ""
    if not_passed and len(reports) > 1:
        rows = [(report.session_id, report.verdict, report.verdict_reason) for report in not_passed]
        yield from table([("SESSION", "VERDICT", "WHY"), *rows])
        if len(not_passed) > len(in_full):
            yield "See each in full with --all."
        yield ""
    if causes := list(render_report_causes(reports)):
        yield from ("CAUSES", *causes, "")
    if len(reports) > 1:
        yield from _what_changed(reports)
    yield from _totals(reports)
    yield from _other_warnings(ranked, in_full)


def render_report(report: Report, *, show_all: bool = False) -> Iterator[str]:
    """Yields one report, with each turn that has a finding or was not judged.

    With `show_all`, it also shows the other turns that differ.
    """
    yield _headline(report)
    if turns := report.turn_comparisons:
        yield from labelled("  Turns", "  ".join(f"{turn.turn_index} {turn.word}" for turn in turns))
    for turn in turns:
        findings = [
            finding for finding in report.regression_inventory if finding.turn_index == turn.turn_index
        ]
        unjudged = turn.comparison_classification is None
        differs = turn.comparison_classification not in _ALIKE
        if findings or unjudged or (show_all and differs):
            yield from _turn(turn, findings)
    yield from _probes(report)
    yield from _suspects(report)
    if report.cumulative_degradation_detected:
        yield from labelled("  Trend", report.state_drift_summary)
    yield from _trials(report)
    for warning in report.warnings:
        yield from labelled("  Warning", warning)
    yield from _what_changed([report], "  ")
    yield from labelled("  Method", report.method)


def render_cause_example(report: Report, cause_id: str) -> Iterator[str]:
    """Yields the first place in a report where a cause is found."""
    findings = [finding for finding in report.regression_inventory if finding.cause == cause_id]
    yield report.session_id
    for turn in report.turn_comparisons:
        if findings and turn.turn_index == findings[0].turn_index:
            yield from _turn(turn, [finding for finding in findings if finding.turn_index == turn.turn_index])
    if any(finding.affected_component is Component.PROBE for finding in findings):
        yield from _probes(report)
    yield from _suspects(report)


def render_spot_check(report: Report) -> Iterator[str]:
    """Yields a report's verdict, and the turn whose old and new replies differ most."""
    yield _headline(report)
    yield from _turn(max(report.turn_comparisons, key=_count_changed_words), [])


def _worst_first(report: Report) -> tuple[int, float]:
    return _WORST_FIRST.index(report.verdict), -report.overall_regression_score


def _count_changed_words(turn: TurnComparison) -> int:
    return len(set(turn.original_output.split()) ^ set(turn.new_output.split()))


def _what_changed(reports: Sequence[Report], indent: str = "") -> Iterator[str]:
    """Yields what the reports' manifests say has changed, once for each distinct summary."""
    distinct = {str(report.manifest.summary): report.manifest.summary for report in reports}
    for summary in distinct.values():
        for label, names in summary.items():
            yield from labelled(indent + label, names)


def _totals(reports: Sequence[Report]) -> Iterator[str]:
    counts = Counter(report.assurance or report.verdict for report in reports)
    outcomes = ", ".join(f"{counts[word]:,} {word}" for word in (*Assurance, *Verdict) if counts[word])
    scores = [
        report.overall_regression_score for report in reports if report.verdict is not Verdict.INCONCLUSIVE
    ]
    if scores:
        outcomes += f"; mean regression {fmean(scores):.2f}"
    yield from labelled("Sessions", outcomes)

    judged = sum(report.coverage.judged for report in reports)
    turns = sum(report.coverage.turns for report in reports)
    judge = "rules alone, which do not assess meaning"
    if reports[0].judge == "analyst":
        judge = "rules and the analyst"
    yield from labelled("Coverage", f"{judged:,} of {plural(turns, 'turn')} judged, by {judge}")
    if checks := reports[0].checks:
        yield from labelled("Plug-ins", f"each turn is also checked by {list_plugins(checks)}")

    for label, fact in summarize_reports(reports).items():
        yield from labelled(label, fact)
    for level, description in levels_of_reports(reports).items():
        yield from labelled("Level", f"{level} ({description})")


def _other_warnings(reports: Sequence[Report], in_full: Sequence[Report]) -> Iterator[str]:
    """Yields the commonest warnings of the reports that were not shown in full."""
    shown = {report.session_id for report in in_full}
    counts: Counter[str] = Counter()
    for report in reports:
        if report.session_id not in shown:
            counts.update(report.warnings)
    for warning, count in counts.most_common(_MOST_WARNINGS):
        yield from labelled("Warning", f"{warning} ({plural(count, 'session')})")


def _headline(report: Report) -> str:
    verdict = report.verdict.upper()
    if report.assurance:
        verdict += f" ({report.assurance})"
    return f"{report.session_id}  {verdict}: {report.verdict_reason}"


def _probes(report: Report) -> Iterator[str]:
    for probe in report.probes:
        yield from labelled("  Probe", f"{probe.ask} {probe.detail}")
        yield from labelled("    reply", _quote(probe.reply))


def _suspects(report: Report) -> Iterator[str]:
    for suspect in report.suspects:
        yield from labelled("  Suspect", str(suspect))


def _trials(report: Report) -> Iterator[str]:
    trials = report.trials
    if not trials:
        return
    text = f"new {_describe_scores(trials.scores)}; control {_describe_scores(trials.control_scores)}"
    if trials.interval:
        low, high = trials.interval
        text += f"; difference {low:+.2f} to {high:+.2f} at 95%"
    yield from labelled("  Trials", text)


def _describe_scores(scores: Sequence[float]) -> str:
    return " ".join(f"{score:.2f}" for score in scores) or "not run"


def _turn(turn: TurnComparison, findings: list[Finding]) -> Iterator[str]:
    """Yields a turn's findings, then what the user said, and then the old and the new reply."""
    shown_below = {_quote(text) for text in (turn.user_input, turn.original_output, turn.new_output)}
    lines = []
    for finding in findings:
        lines.append(f"{', '.join([finding.severity, *finding.remarks])}: {finding.description}")
        for evidence in finding.evidence:
            _, _, quoted = evidence.partition(": ")
            if quoted not in shown_below:
                lines.append(f"  > {evidence}")
    if not findings or turn.comparison_classification is None:
        lines.append(turn.difference_summary)
    yield from labelled(f"  Turn {turn.turn_index}", "\n".join(lines))
    yield from labelled("    user", _quote(turn.user_input))
    calls = turn.tool_call_comparison
    yield from labelled(
        "    - old", _describe_reply(turn.original_route, calls.original_tool_calls, turn.original_output)
    )
    yield from labelled("    + new", _describe_reply(turn.new_route, calls.new_tool_calls, turn.new_output))


def _describe_reply(route: str, calls: list[CallRecord], text: str) -> str:
    lines = [f"by {_quote(route)}"] if route else []
    for call in calls:
        remark = f"  [{call.remark}]" if call.remark else ""
        lines.append(_quote(f"calls {call.name}({call.arguments})") + remark)
    if quoted := _quote(text):
        lines.append(quoted)
    return "\n".join(lines) or "(nothing)"


def _quote(text: str) -> str:
    return clip(text, _LONGEST_QUOTE)
