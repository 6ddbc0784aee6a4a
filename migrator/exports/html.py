"""Renders a report as one self-contained HTML page.

The page is built as a tree of elements, so a conversation's text cannot become markup. It has no script.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from migrator.core.audit import Event
from migrator.core.manifests import Manifest
from migrator.core.reports import CallRecord, Classification, Report, TurnComparison, Verdict
from migrator.core.values import iso_time
from migrator.exports.report_data import MAX_DETAILED_CHECKS, CheckEntry, ReportData
from migrator.exports.report_signals import SignalReport
from migrator.exports.report_text import CAUSE_HEADINGS, describe_event, header_facts, outcome_rows
from migrator.text import printable, word_changes
from migrator.views.signals import SIGNALS_LEGEND

Node = Element | str
_CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MAX_TEXT_LENGTH = 10_000
_EXPANDED_CHECKS = 3
_TALLEST_BAR_PIXELS = 96


def render(data: ReportData) -> str:
    stylesheet = files("migrator.exports").joinpath("report.css").read_text("utf-8")
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _CONTENT_SECURITY_POLICY}),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", data.title),
        _tag("style", stylesheet),
    )
    page = _tag("html", head, _tag("body", *_body(data)), lang="en")
    return "<!doctype html>\n" + tostring(page, "unicode", method="html")


def _body(data: ReportData) -> Iterator[Element]:
    yield _tag("h1", data.title)
    yield _definition_list(header_facts(data))
    if data.glossary:
        yield _tag("p", data.glossary, css_class="muted")
    yield from _signals(data.signals)
    if data.causes:
        yield _tag("h2", "Causes")
        yield _table(CAUSE_HEADINGS, map(astuple, data.causes))
    for manifest in data.manifests:
        yield from _manifest(manifest)
    bins = data.score_histogram
    if any(bins):
        yield _tag("h2", "Regression scores")
        yield _histogram(bins)
    if data.entries:
        yield from _checks(data.entries)
    if data.timeline:
        yield _tag("h2", "Timeline")
        yield _table(("When (UTC)", "Who", "What"), map(_event_row, data.timeline))
    yield _tag("footer", data.redaction_note)


def _signals(signals: SignalReport) -> Iterator[Element]:
    for comparison in signals.comparisons:
        yield _tag("h2", f"Signals {comparison.title}")
        yield from (_tag("p", note) for note in comparison.notes)
        rows: list[list[Node]] = [
            [*row.cells[:-1], _tag("span", row.finding, css_class=row.standing)] for row in comparison.rows
        ]
        if rows:
            yield _table(comparison.headings, rows)
            yield _tag("p", SIGNALS_LEGEND, css_class="muted")
    if signals.metrics:
        yield _tag("h2", "Outside metrics")
        yield from (_tag("p", metric.text, css_class=metric.standing) for metric in signals.metrics)


def _manifest(manifest: Manifest) -> Iterator[Element]:
    yield _tag("h2", "What changed")
    yield _definition_list(manifest.summary)
    rows: list[list[Node]] = []
    for name, before, after in manifest.differences:
        rows.append([name, _tag("code", before), _tag("code", after)])
    if rows:
        yield _table(("Fact", "Before", "After"), rows)


def _histogram(bins: list[int]) -> Element:
    figure = _tag("figure")
    for number, count in enumerate(bins, 1):
        label = ""
        pixels = 0
        if count:
            label = f"{count:,}"
            pixels = max(2, round(_TALLEST_BAR_PIXELS * count / max(bins)))
        bar = _tag("i", style=f"height:{pixels}px")
        figure.append(_tag("div", label, bar, _tag("small", f"≤ {number / 10:.1f}")))
    return figure


def _checks(entries: list[CheckEntry]) -> Iterator[Element]:
    """Yields the worst checks in full, and then a table of the rest."""
    yield _tag("h2", "Checks, the worst first")
    for index, entry in enumerate(entries[:MAX_DETAILED_CHECKS]):
        yield _check(entry, expanded=index < _EXPANDED_CHECKS and entry.verdict is not Verdict.PASS)
    if rest := entries[MAX_DETAILED_CHECKS:]:
        rows = ((entry.session_id, entry.kind, entry.label, f"{entry.score:.2f}") for entry in rest)
        table = _table(("Session", "Check", "Verdict", "Score"), rows)
        yield _tag("details", _tag("summary", f"{len(rest):,} more"), table)


def _event_row(event: Event) -> list[Node]:
    when = iso_time(event.at)[:19].replace("T", " ")
    return [_tag("time", when), event.actor, describe_event(event)]


def _check(entry: CheckEntry, *, expanded: bool) -> Element:
    summary = _tag(
        "summary",
        _tag("span", entry.label, css_class=f"verdict {entry.verdict}"),
        _tag("b", entry.session_id),
        _tag("span", f"{entry.kind} · {entry.reason}", css_class="muted"),
    )
    details = _tag("details", summary)
    if entry.report:
        details.extend(list(_check_details(entry.report)))
    if expanded:
        details.set("open", "")
    return details


def _check_details(report: Report) -> Iterator[Element]:
    for turn in report.turn_comparisons:
        yield _turn(turn, report)
    for probe in report.probes:
        title = _tag("h3", f"Probe: {probe.detail}")
        yield _tag("section", title, _message("Asked", probe.ask), _message("Replied", probe.reply))
    for suspect in report.suspects:
        yield _tag("p", f"Suspect, {suspect}.", css_class="finding")
    yield _table(("Outcome", "Before", "After"), outcome_rows(report))
    notes = (report.method, f"changed: {report.manifest.summary['Changed']}", *report.warnings)
    yield _tag("p", " · ".join(notes), css_class="muted")


def _turn(turn: TurnComparison, report: Report) -> Element:
    """Shows the user's message, and below it the recorded reply beside the replayed one."""
    title = _tag("h3", f"Turn {turn.turn_index}: {turn.word}")
    question = _message("User", _truncate(turn.user_input))
    if turn.comparison_classification is Classification.IDENTICAL:
        return _tag("section", title, question, _message("Both", _truncate(turn.original_output)))
    old_pieces, new_pieces = word_changes(_truncate(turn.original_output), _truncate(turn.new_output))
    calls = turn.tool_call_comparison
    old_reply = _reply(
        _label(report.old_prompt_version, turn.original_route), calls.original_tool_calls, old_pieces, "del"
    )
    new_reply = _reply(
        _label(report.new_prompt_version, turn.new_route), calls.new_tool_calls, new_pieces, "ins"
    )
    return _tag(
        "section",
        title,
        _tag("p", turn.difference_summary, css_class="finding"),
        question,
        _tag("div", old_reply, new_reply, css_class="pair"),
    )


def _label(version: str, route: str) -> str:
    return f"{version}, by {route}" if route else version


def _reply(label: str, calls: list[CallRecord], pieces: list[tuple[str, bool]], change_tag: str) -> Element:
    """Shows a reply's tool calls and text, with each piece that differs from the other reply in `change_tag`."""
    content: list[Node] = []
    for call in calls:
        remark = f" [{call.remark}]" if call.remark else ""
        content.append(_tag("code", _truncate(f"{call.name}({call.arguments})") + remark))
    for text, differs in pieces:
        if text and differs:
            content.append(_tag(change_tag, text))
        elif text:
            content.append(text)
    return _message(label, *content)


def _message(speaker: str, *content: Node) -> Element:
    return _tag("div", _tag("small", speaker), _tag("p", *content, dir="auto"), css_class="said")


def _truncate(text: str) -> str:
    if len(text) <= _MAX_TEXT_LENGTH:
        return text
    return f"{text[:_MAX_TEXT_LENGTH]}… ({len(text):,} characters)"


def _table(headings: Sequence[str], rows: Iterable[Sequence[Node]]) -> Element:
    table = _tag("table", _tag("tr", *(_tag("th", heading) for heading in headings)))
    for row in rows:
        table.append(_tag("tr", *(_tag("td", cell) for cell in row)))
    return table


def _definition_list(facts: dict[str, str]) -> Element:
    element = _tag("dl")
    for label, fact in facts.items():
        element.append(_tag("dt", label))
        element.append(_tag("dd", fact))
    return element


def _tag(name: str, /, *children: Node, css_class: str = "", **attributes: str) -> Element:
    """Makes an element. A child that is a string becomes text, with its control characters spelled out."""
    element = Element(name, attributes)
    if css_class:
        element.set("class", css_class)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):  # ElementTree keeps the text after a child in that child's `tail`
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element
