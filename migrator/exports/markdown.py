"""Draws a report's outline as Markdown, for a change request or a pull request."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import assert_never

from migrator.core.reports import Verdict
from migrator.exports.report_blocks import (
    ChartGroup,
    FactList,
    Headline,
    KeyFigures,
    ReportHeading,
    ReportTable,
    ScoreHistogram,
    Sentence,
    TextDiff,
    TimeChart,
)
from migrator.exports.report_data import CheckEntry, ReportData
from migrator.exports.report_outline import CheckList, EventTimeline, OutlineBlock, outline
from migrator.text import clip, plural, printable
from migrator.views.runs import verdict_word

_MAX_FAILING_CHECKS = 20
_MAX_EVENTS = 100
_MAX_EVIDENCE_LENGTH = 400
_MAX_TEXT_LENGTH = 10_000
_MARKUP = re.compile(r"[\\`*_\[\]<>|#!~&@$]|(?<=\w):(?=//)|(?<=www)\.")
_BARS = "▁▂▃▄▅▆▇█"


def render(data: ReportData) -> str:
    return "\n\n".join(part for block in outline(data) for part in _draw(block))


def _draw(block: OutlineBlock) -> Iterator[str]:
    """Yields the headings, paragraphs, lists and tables that show a block."""
    match block:
        case ReportHeading():
            yield f"{'#' * block.level} {_escape(block.text)}"
        case Headline():
            yield f"**{_escape(block.text)}**"
        case Sentence():
            yield _escape(block)
        case FactList():
            yield "\n".join(f"- **{label}:** {_escape(fact)}" for label, fact in block.sentences.items())
        case KeyFigures():
            yield "\n".join(f"- **{label}:** {count:,}" for label, count in block.counts.items())
        case ReportTable():
            yield _table(block)
        case TextDiff():
            yield f"**{_escape(block.title)}**"
            yield _diff(block)
        case ChartGroup():
            for chart, (title, figures) in zip(block.charts, block.figures, strict=True):
                yield f"**Chart of {_escape(title)}**"
                yield _sparklines(chart)
                yield _table(_sideways(figures))
        case ScoreHistogram():
            counts = [f"{count:,}" for count in block.counts]
            yield _table(ReportTable(["Score", *block.labels], [["Checks", *counts]]))
        case CheckList():
            yield from _checks(block)
        case EventTimeline():
            yield from _timeline(block.table)
        case _:
            assert_never(block)


def _diff(diff: TextDiff) -> str:
    """Returns a code block, whose fence is longer than any that the text could close it with."""
    text = "\n".join(f"{line.sign} {printable(line.text)}" for line in diff.lines)
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}diff\n{text}\n{fence}"


def _sparklines(chart: TimeChart) -> str:
    """Draws each side as a row of bars on the same scale, with a dot where it had no turn."""

    def bar(value: float | None) -> str:
        if value is None:
            return "·"
        return _BARS[round(value / chart.top * (len(_BARS) - 1))]

    return "\n".join(
        f"- `{''.join(map(bar, series.values))}` {_escape(series.name)}, on a scale up to {chart.top_label}"
        for series in chart.series
    )


def _sideways(table: ReportTable) -> ReportTable:
    """Swaps a table's rows and columns, so that time runs from left to right as it does in the bars."""
    rows = [
        [heading, *(str(row[index]) for row in table.rows)] for index, heading in enumerate(table.headings)
    ]
    return ReportTable(rows[0], rows[1:])


def _checks(checks: CheckList) -> Iterator[str]:
    failing = [entry for entry in checks.entries if entry.verdict is not Verdict.PASS]
    for entry in failing[:_MAX_FAILING_CHECKS]:
        yield from _failing_check(entry, checks)
    if len(failing) > _MAX_FAILING_CHECKS:
        yield f"And {len(failing) - _MAX_FAILING_CHECKS:,} more that did not pass."
    if passed := len(checks.entries) - len(failing):
        yield f"{plural(passed, 'check')} passed. The HTML report lists every check."


def _failing_check(entry: CheckEntry, checks: CheckList) -> Iterator[str]:
    yield f"#### {_escape(entry.session_id)}: {verdict_word(entry.verdict)} ({entry.kind})"
    yield f"Why: {_escape(Sentence(entry.reason, has_code=True))}"
    if entry.report is None:
        return
    rows: list[list[str | Sentence]] = []
    for finding in entry.report.serious:
        description = Sentence(clip(finding.description, _MAX_EVIDENCE_LENGTH), has_code=True)
        evidence = clip(" / ".join(finding.evidence), _MAX_EVIDENCE_LENGTH)
        rows.append([str(finding.turn_index), finding.severity, description, evidence])
    if rows:
        yield _table(ReportTable(("Turn", "Severity", "Finding", "Evidence"), rows))
    yield _table(checks.outcomes(entry.report))


def _timeline(table: ReportTable) -> Iterator[str]:
    """Yields the table of events. Of a long timeline it shows only the start and the end."""
    left_out = len(table.rows) - _MAX_EVENTS
    if left_out <= 0:
        yield _table(table)
        return
    half = _MAX_EVENTS // 2
    yield _table(replace(table, rows=[*table.rows[:half], *table.rows[-half:]]))
    yield f"{left_out:,} in the middle are left out."


def _table(table: ReportTable) -> str:
    heading, *rows = (f"| {' | '.join(map(_escape, row))} |" for row in (table.headings, *table.rows))
    return "\n".join([heading, "|" + "---|" * len(table.headings), *rows])


def _escape(value: str | Sentence) -> str:
    """Puts a value on one line, and escapes it so that it cannot become markup, a link or a mention."""
    sentence = value if isinstance(value, Sentence) else Sentence(value)
    on_one_line = replace(sentence, text=printable(clip(sentence.text, _MAX_TEXT_LENGTH)))
    return "".join(
        f"`{text}`" if is_code else _MARKUP.sub(r"\\\g<0>", text) for text, is_code in on_one_line.pieces
    )
