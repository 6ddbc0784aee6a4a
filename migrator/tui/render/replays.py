"""Draws a replay's report, one turn or probe at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from textual.content import Content

from migrator.core.checks import CheckKind
from migrator.core.findings import Component, Finding, Severity
from migrator.core.messages import ToolCall
from migrator.core.reports import CallRecord, Classification, ProbeResult, Report, TurnComparison
from migrator.tui.render.rows import BLANK, Row, fact, heading, note, row, section
from migrator.tui.render.text import BAD, GOOD, MUTED, STATE_COLOURS, WARN, as_sentence, joined, line, prose
from migrator.tui.render.word_diff import word_diff

# These are in order from best to worst. A turn that was not judged is never drawn as a good one.
_CLASSIFICATION_COLOURS = {
    Classification.IDENTICAL: GOOD,
    Classification.SEMANTICALLY_EQUIVALENT: GOOD,
    Classification.MINOR_DIFFERENCE: MUTED,
    None: WARN,
    Classification.REGRESSION: WARN,
    Classification.CRITICAL_REGRESSION: BAD,
}
_PROBE_RESULTS = {
    True: ("passed", Classification.IDENTICAL),
    None: ("unanswered", None),
    False: ("FAILED", Classification.CRITICAL_REGRESSION),
}


@dataclass(frozen=True, slots=True)
class ReplayItem:
    """A replay item is one turn or one probe of a report. The diff screen shows one at a time."""

    subject: TurnComparison | ProbeResult
    label: str
    classification: Classification | None
    findings: tuple[Finding, ...] = ()

    @property
    def title(self) -> str:
        if isinstance(self.subject, ProbeResult):
            return "Probe"
        return f"Turn {self.subject.turn_index}"

    @property
    def colour(self) -> str:
        return _CLASSIFICATION_COLOURS[self.classification]

    @property
    def badness(self) -> int:
        return list(_CLASSIFICATION_COLOURS).index(self.classification)

    @property
    def needs_attention(self) -> bool:
        """Return whether it has a finding, was not judged, or is a regression."""
        return bool(self.findings) or self.badness >= list(_CLASSIFICATION_COLOURS).index(None)


def list_items(report: Report) -> list[ReplayItem]:
    """Return a report's turns, and then its probes."""
    findings = [f for f in report.regression_inventory if f.affected_component is not Component.PROBE]
    items = []
    for turn in report.turn_comparisons:
        classification = turn.comparison_classification
        word = turn.word
        of_turn = tuple(finding for finding in findings if finding.turn_index == turn.turn_index)
        if turn.chance:
            classification = Classification.MINOR_DIFFERENCE
        elif classification and _is_accepted(of_turn):
            classification = Classification.MINOR_DIFFERENCE
            word = "accepted"
        items.append(ReplayItem(turn, f"turn {turn.turn_index} {word}", classification, of_turn))
    for probe in report.probes:
        result, classification = _PROBE_RESULTS[probe.passed]
        items.append(ReplayItem(probe, f"probe {result}", classification))
    return items


def _is_accepted(findings: tuple[Finding, ...]) -> bool:
    """Return whether a turn has an accepted finding, and no other that counts against the change."""
    return any(finding.accepted for finding in findings) and not any(one.is_serious for one in findings)


def worst_index(report: Report, cause_id: str | None = None) -> int:
    """Return the index of the item to show first: the worst of those that have the cause, or else of all."""
    items = list_items(report)
    serious = report.serious

    def rank(index: int) -> tuple[bool, int, bool, bool]:
        findings = items[index].findings
        has_cause = cause_id is not None and any(finding.cause == cause_id for finding in findings)
        is_serious = any(finding in serious for finding in findings)
        return has_cause, items[index].badness, is_serious, _is_accepted(findings)

    return max(range(len(items)), key=rank, default=0)


def item_strip(report: Report, selected: int | None = None, width: int = 60) -> Content:
    """Show the labels of a report's items on one line.

    Labels are dropped from the left until the selected item fits, or the worst item if none is selected.
    """
    items = list_items(report)
    if selected is None:
        labels = [Content.styled(item.label, item.colour) for item in items]
        gap = "  "
        must_show = worst_index(report)
    else:
        labels = [_tab_label(item, is_selected=index == selected) for index, item in enumerate(items)]
        gap = " "
        must_show = selected
    first = 0
    end = min(len(labels), must_show + 2)
    while first < must_show and sum(label.cell_length + len(gap) for label in labels[first:end]) > width - 3:
        first += 1
    if first:
        return joined(line("…", MUTED), *labels[first:], by=gap)
    return joined(*labels, by=gap)


def _tab_label(item: ReplayItem, *, is_selected: bool) -> Content:
    style = f"bold reverse {item.colour}" if is_selected else item.colour
    return Content.styled(f" {item.label} ", style)


def severity_colour(finding: Finding) -> str:
    if finding.dismissed or finding.accepted:
        return MUTED
    return {Severity.CRITICAL: BAD, Severity.MODERATE: WARN, Severity.MINOR: MUTED}[finding.severity]


def item_rows(
    item: ReplayItem, report: Report, kind: CheckKind, *, wide: bool, brief: bool = False
) -> Iterator[Row]:
    """Yield one item. A turn shows its findings first, then its tool calls, then both replies.

    With `brief` it leaves out how the findings were confirmed and every blank line, to fit a small pane.
    """
    rows = _item_rows(item, report, kind, wide=wide, brief=brief)
    return (drawn for drawn in rows if not (brief and drawn is BLANK))


def _item_rows(
    item: ReplayItem, report: Report, kind: CheckKind, *, wide: bool, brief: bool
) -> Iterator[Row]:
    if isinstance(item.subject, ProbeResult):
        probe = item.subject
        yield row(line(probe.detail, f"bold {item.colour}"))
        yield from section("Probe, put to a copy of the history", [row(prose(probe.ask))])
        yield from section(f"+ {report.new_prompt_version}", [row(prose(probe.reply))], GOOD)
        return
    turn = item.subject
    for finding in sorted(item.findings, key=lambda found: -list(Severity).index(found.severity)):
        yield _finding_row(finding)
    if not item.findings or item.classification is None:
        yield note(as_sentence(turn.difference_summary) or "No finding.", item.colour)
    for suspect in report.suspects:
        if suspect.turn_index in (turn.turn_index, None) and item.findings and not brief:
            yield fact("Suspect", str(suspect), width=9)
    if turn.less_certain:
        yield note("A stub stood in for a tool's result in or before this turn, so this is less certain.")
    if turn.original_route or turn.new_route:
        yield fact("Old by", turn.original_route or "unknown", width=9)
        yield fact("New by", turn.new_route or "not replayed", width=9)
    supplied = [call for call in turn.tool_call_comparison.new_tool_calls if call.remark]
    if supplied:
        yield fact("Results", ", ".join(f"{call.name}: {call.remark}" for call in supplied), width=9)
    yield from section("User", [row(prose(turn.user_input))])
    yield from section("Tools", _tool_call_rows(turn))
    yield from _reply_rows(turn, report, kind, wide=wide)


def _finding_row(finding: Finding) -> Row:
    remarks = ", ".join(finding.remarks)
    text = joined(line(finding.description, "bold"), line(remarks, MUTED))
    return fact(line(finding.severity, f"bold {severity_colour(finding)}"), text, width=9)


class _ShownCall(NamedTuple):
    text: str
    changes_state: bool


def _shown_calls(calls: list[CallRecord]) -> list[_ShownCall]:
    return [_ShownCall(str(ToolCall("", call.name, call.arguments)), call.state_changing) for call in calls]


def _tool_call_rows(turn: TurnComparison) -> Iterator[Row]:
    """Yield the turn's tool calls, each marked as made on both sides, only the old or only the new."""
    compared = turn.tool_call_comparison
    unmatched_new = _shown_calls(compared.new_tool_calls)
    for call in _shown_calls(compared.original_tool_calls):
        if call in unmatched_new:
            unmatched_new.remove(call)
            yield _tool_call_row("=", call, "")
        else:
            yield _tool_call_row("-", call, BAD, "old only")
    for call in unmatched_new:
        yield _tool_call_row("+", call, GOOD, "new only")


def _tool_call_row(sign: str, call: _ShownCall, colour: str, *remarks: str) -> Row:
    if call.changes_state:
        remarks += ("changes state",)
    text = joined(line(call.text, colour), line(", ".join(remarks), MUTED))
    return row(line(sign, colour), text, widths=(1,))


def _reply_rows(turn: TurnComparison, report: Report, kind: CheckKind, *, wide: bool) -> Iterator[Row]:
    """Yield the old and the new reply: side by side if the screen is wide, or else one above the other."""
    if kind is CheckKind.WATCH:  # in a watch the new reply is the real one, and the old is replayed
        old_origin = "replayed"
        new_origin = "served"
    else:
        old_origin = "recorded"
        new_origin = "replayed"
    titles = (
        heading(f"- {report.old_prompt_version}, {old_origin}", BAD),
        heading(f"+ {report.new_prompt_version}, {new_origin}", GOOD),
    )
    texts = [text or line("(nothing)", MUTED) for text in word_diff(turn.original_output, turn.new_output)]
    if wide:
        yield BLANK
        yield row(*(Content(" ").join(title.cells) for title in titles), wrap=False, gap=3)
        yield row(*texts, gap=3)
    else:
        for title, text in zip(titles, texts, strict=True):
            yield from (BLANK, title, row(text))


def whole_session_rows(report: Report) -> Iterator[Row]:
    """Yield what a report says about the session as a whole: its verdict's reason, trials and method."""
    yield note(as_sentence(report.verdict_reason), STATE_COLOURS[report.verdict])
    if report.cumulative_degradation_detected:
        yield fact("Trend", line(report.state_drift_summary, WARN), width=9)
    if trials := report.trials:
        new = _format_scores(trials.scores)
        control = _format_scores(trials.control_scores) or "not run"
        interval = ""
        if trials.interval:
            low, high = trials.interval
            interval = f"difference {low:+.2f} to {high:+.2f} at 95%"
        yield fact("Trials", joined(f"new {new}", f"control {control}", interval), width=9)
    for warning in report.warnings:
        yield fact("Warning", warning, width=9)
    yield fact("Method", line(report.method, MUTED), width=9)


def _format_scores(scores: Iterable[float]) -> str:
    return " ".join(f"{score:.2f}" for score in scores)
