"""Replay reports."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from migrator.cli.render import causes
from migrator.cli.render.layout import labelled, table
from migrator.core.assurance import Assurance
from migrator.core.reports import (
    LEVELS,
    CallRecord,
    Classification,
    Component,
    Finding,
    Report,
    TurnComparison,
    Verdict,
)
from migrator.text import clip, plural
from migrator.views.report_totals import findings_of_reports

_ALIKE = (Classification.IDENTICAL, Classification.SEMANTICALLY_EQUIVALENT)
_QUOTE = 600
_MOST_IN_FULL = 10
_WORST_FIRST = (Verdict.BLOCK, Verdict.REVIEW, Verdict.INCONCLUSIVE, Verdict.PASS)


def many(made: Sequence[Report], *, whole: bool = False) -> Iterator[str]:
    """The worst in full, then every session that did not pass beside the totals."""
    ranked = sorted(made, key=lambda one: (_WORST_FIRST.index(one.verdict), -one.overall_regression_score))
    failing = [one for one in ranked if one.verdict is not Verdict.PASS]
    telling = [one for one in failing if one.coverage.judged or one.probes]
    shown = ranked if whole or len(made) == 1 else telling[:_MOST_IN_FULL]
    for one in shown:
        yield from report(one, whole=whole)
        yield ""
    if failing and len(made) > 1:
        rows = ((one.session_id, one.verdict, one.verdict_reason) for one in failing)
        yield from table([("SESSION", "VERDICT", "WHY"), *rows])
        if len(failing) > len(shown):
            yield "See each in full with --all."
        yield ""
    if listed := list(causes.of_reports(made)):
        yield from ("CAUSES", *listed, "")
    yield from _what_changed(made) if len(made) > 1 else ()
    yield from _totals(made)
    told = {one.session_id for one in shown}
    warnings = Counter(text for one in ranked if one.session_id not in told for text in one.warnings)
    for warning, count in warnings.most_common(5):
        yield from labelled("Warning", f"{warning} ({plural(count, 'session')})")


def _what_changed(made: Sequence[Report], indent: str = "") -> Iterator[str]:
    for summary in {str(one.manifest.summary): one.manifest.summary for one in made}.values():
        for label, names in summary.items():
            yield from labelled(indent + label, names)


def _totals(made: Sequence[Report]) -> Iterator[str]:
    words = Counter(one.assurance or one.verdict for one in made)
    counts = ", ".join(f"{words[word]:,} {word}" for word in (*Assurance, *Verdict) if words[word])
    scores = [one.overall_regression_score for one in made if one.verdict is not Verdict.INCONCLUSIVE]
    yield from labelled("Sessions", counts + (f"; mean regression {fmean(scores):.2f}" if scores else ""))
    judged, turns = sum(one.coverage.judged for one in made), sum(one.coverage.turns for one in made)
    by = "rules and the analyst" if made[0].judge == "analyst" else "rules alone, which do not assess meaning"
    yield from labelled("Coverage", f"{judged:,} of {plural(turns, 'turn')} judged, by {by}")
    for label, fact in findings_of_reports(made).items():
        yield from labelled(label, fact)
    yield from labelled("Level", f"{made[0].level} ({LEVELS[made[0].level]})")


def _headline(made: Report) -> str:
    meaning = f" ({made.assurance})" if made.assurance else ""
    return f"{made.session_id}  {made.verdict.upper()}{meaning}: {made.verdict_reason}"


def example(made: Report, cause_id: str) -> Iterator[str]:
    """Shows the first place in a report where a cause is found."""
    found = [finding for finding in made.regression_inventory if finding.cause == cause_id]
    yield made.session_id
    for turn in made.turn_comparisons:
        if found and turn.turn_index == found[0].turn_index:
            yield from _turn(turn, [finding for finding in found if finding.turn_index == turn.turn_index])
    if any(finding.affected_component is Component.PROBE for finding in found):
        yield from _probes(made)
    yield from _suspects(made)


def _probes(made: Report) -> Iterator[str]:
    for probe in made.probes:
        yield from labelled("  Probe", f"{probe.ask} {probe.detail}")
        yield from labelled("    reply", clip(probe.reply, _QUOTE))


def _suspects(made: Report) -> Iterator[str]:
    for suspect in made.suspects:
        yield from labelled("  Suspect", str(suspect))


def sample_of(made: Report) -> Iterator[str]:
    """A report's verdict, and the turn in which its two sides differ most."""
    yield _headline(made)
    yield from _turn(max(made.turn_comparisons, key=_words_changed), [])


def _words_changed(turn: TurnComparison) -> int:
    return len(set(turn.original_output.split()) ^ set(turn.new_output.split()))


def report(made: Report, *, whole: bool = False) -> Iterator[str]:
    yield _headline(made)
    if made.turn_comparisons:
        yield from labelled(
            "  Turns", "  ".join(f"{turn.turn_index} {turn.word}" for turn in made.turn_comparisons)
        )
    for turn in made.turn_comparisons:
        found = [finding for finding in made.regression_inventory if finding.turn_index == turn.turn_index]
        unjudged = turn.comparison_classification is None
        if found or unjudged or (whole and turn.comparison_classification not in _ALIKE):
            yield from _turn(turn, found)
    yield from _probes(made)
    yield from _suspects(made)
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
    yield from _what_changed([made], "  ")
    yield from labelled("  Method", made.method)


def _turn(turn: TurnComparison, found: list[Finding]) -> Iterator[str]:
    # A quote of a whole reply or input would only repeat the lines below.
    below = {clip(text, _QUOTE) for text in (turn.user_input, turn.original_output, turn.new_output)}
    lines = []
    for finding in found:
        quotes = (quote for quote in finding.evidence if quote.partition(": ")[2] not in below)
        lines += [_finding(finding), *(f"  > {quote}" for quote in quotes)]
    lines = lines or [turn.difference_summary]
    if found and turn.comparison_classification is None:
        lines.append(turn.difference_summary)
    yield from labelled(f"  Turn {turn.turn_index}", "\n".join(lines))
    yield from labelled("    user", clip(turn.user_input, _QUOTE))
    calls = turn.tool_call_comparison
    yield from labelled("    - old", _conduct(calls.original_tool_calls, turn.original_output))
    yield from labelled("    + new", _conduct(calls.new_tool_calls, turn.new_output))


def _finding(finding: Finding) -> str:
    return f"{', '.join([finding.severity, *finding.remarks])}: {finding.description}"


def _conduct(calls: list[CallRecord], text: str) -> str:
    lines = [*(clip(f"calls {call.name}({call.arguments})", _QUOTE) for call in calls), clip(text, _QUOTE)]
    return "\n".join(filter(None, lines)) or "(nothing)"
