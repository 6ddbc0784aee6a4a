"""Draws a report's checks in HTML, each with its recorded turns beside their replay."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from migrator.core.reports import CallRecord, Classification, Report, TurnComparison, Verdict
from migrator.exports.html_tags import Node, inline, marked, table, tag
from migrator.exports.report_blocks import ReportTable, Sentence
from migrator.exports.report_data import MAX_DETAILED_CHECKS, CheckEntry
from migrator.exports.report_outline import CheckList
from migrator.text import plural, word_changes
from migrator.views.runs import verdict_word

_MAX_TEXT_LENGTH = 10_000
_EXPANDED_CHECKS = 3


def draw_checks(checks: CheckList) -> Iterator[Element]:
    """Yields the checks that did not pass and then, folded away, those that did."""
    passed = tag("details", css_class="more")
    for index, entry in enumerate(checks.entries[:MAX_DETAILED_CHECKS]):
        if entry.verdict is Verdict.PASS:
            passed.append(_check(entry, checks, expanded=False))
        else:
            yield _check(entry, checks, expanded=index < _EXPANDED_CHECKS)
    if len(passed):
        passed.insert(0, tag("summary", f"{plural(len(passed), 'check')} that passed"))
        yield passed
    if rest := checks.entries[MAX_DETAILED_CHECKS:]:
        rows = [
            (entry.session_id, entry.kind, verdict_word(entry.label), f"{entry.score:.2f}") for entry in rest
        ]
        listing = table(ReportTable(("Session", "Check", "Verdict", "Score"), rows))
        title = f"{len(rest):,} more"
        if all(entry.verdict is Verdict.PASS for entry in rest):
            title += " that passed"
        yield tag("details", tag("summary", title), listing, css_class="more")


def _check(entry: CheckEntry, checks: CheckList, *, expanded: bool) -> Element:
    summary = tag(
        "summary",
        tag("span", verdict_word(entry.label), css_class=f"verdict {entry.verdict}"),
        tag("b", entry.session_id),
        tag("span", *_with_code(f"{entry.kind} · {entry.reason}"), css_class="muted"),
    )
    details = tag("details", summary)
    if entry.report:
        details.extend(list(_check_details(entry.report, checks)))
    if expanded:
        details.set("open", "")
    return details


def _check_details(report: Report, checks: CheckList) -> Iterator[Element]:
    for turn in report.turn_comparisons:
        yield _turn(turn, report)
    for probe in report.probes:
        title = tag("h4", f"Probe: {probe.detail}")
        yield tag("section", title, _message("Asked", probe.ask), _message("Replied", probe.reply))
    for suspect in report.suspects:
        yield tag("p", f"Suspect, {suspect}.", css_class="finding")
    yield table(checks.outcomes(report))
    notes = (report.method, f"changed: {report.manifest.summary['Changed']}", *report.warnings)
    yield tag("p", *_with_code(" · ".join(notes)), css_class="muted")


def _turn(turn: TurnComparison, report: Report) -> Element:
    """Shows the user's message, and below it the recorded reply beside the replayed one."""
    title = tag("h4", f"Turn {turn.turn_index}: {turn.word}")
    question = _message("User", _truncate(turn.user_input))
    if turn.comparison_classification is Classification.IDENTICAL:
        return tag("section", title, question, _message("Both", _truncate(turn.original_output)))
    old_pieces, new_pieces = word_changes(_truncate(turn.original_output), _truncate(turn.new_output))
    calls = turn.tool_call_comparison
    old_reply = _reply(
        _label("Before", report.old_prompt_version, turn.original_route),
        calls.original_tool_calls,
        old_pieces,
        "del",
    )
    new_reply = _reply(
        _label("After", report.new_prompt_version, turn.new_route), calls.new_tool_calls, new_pieces, "ins"
    )
    return tag(
        "section",
        title,
        tag("p", *_with_code(turn.difference_summary), css_class="finding"),
        question,
        tag("div", old_reply, new_reply, css_class="pair"),
    )


def _with_code(text: str) -> list[Node]:
    """Sets as code the names that the product has put in backticks. It is not for a conversation's own text."""
    return inline(Sentence(text, has_code=True))


def _label(side: str, version: str, route: str) -> str:
    label = f"{side}: {version}"
    return f"{label}, by {route}" if route else label


def _reply(label: str, calls: list[CallRecord], pieces: list[tuple[str, bool]], change_tag: str) -> Element:
    """Shows a reply's tool calls and text, with each piece that differs from the other reply in `change_tag`."""
    content: list[Node] = []
    for call in calls:
        remark = f" [{call.remark}]" if call.remark else ""
        content.append(tag("code", _truncate(f"{call.name}({call.arguments})") + remark))
    return _message(label, *content, *marked(pieces, change_tag))


def _message(speaker: str, *content: Node) -> Element:
    return tag("div", tag("small", speaker), tag("p", *content, dir="auto"), css_class="said")


def _truncate(text: str) -> str:
    if len(text) <= _MAX_TEXT_LENGTH:
        return text
    return f"{text[:_MAX_TEXT_LENGTH]}… ({len(text):,} characters)"
