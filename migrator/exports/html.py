"""Draws a report's outline as one HTML page, which has no script and loads nothing."""

from collections.abc import Iterator
from importlib.resources import files
from itertools import groupby, pairwise
from typing import assert_never
from xml.etree.ElementTree import Element, tostring

from migrator.exports.html_charts import draw_charts, draw_histogram
from migrator.exports.html_checks import draw_checks
from migrator.exports.html_tags import Node, inline, marked, table, tag
from migrator.exports.report_blocks import (
    ChartGroup,
    DiffLine,
    FactList,
    Headline,
    KeyFigures,
    ReportHeading,
    ReportTable,
    ScoreHistogram,
    Sentence,
    TextDiff,
)
from migrator.exports.report_data import ReportData
from migrator.exports.report_outline import CheckList, EventTimeline, OutlineBlock, outline
from migrator.text import word_changes

_CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LINE_CLASSES = {"-": "removed", "+": "added", " ": "kept"}
_LONGEST_MARKED_LINE = 10_000


def render(data: ReportData) -> str:
    stylesheet = files("migrator.exports").joinpath("report.css").read_text("utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _CONTENT_SECURITY_POLICY}),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", data.title),
        tag("style", stylesheet),
    )
    body = tag("body", *(element for block in outline(data) for element in _draw(block)))
    return "<!doctype html>\n" + tostring(tag("html", head, body, lang="en"), "unicode", method="html")


def _draw(block: OutlineBlock) -> Iterator[Element]:
    match block:
        case ReportHeading():
            yield tag(f"h{block.level}", block.text)
        case Headline():
            yield tag("p", block.text, css_class=f"headline {block.tone}")
        case Sentence():
            yield tag("p", *inline(block), css_class=block.tone)
        case FactList():
            yield _definitions(block.sentences, "facts")
        case KeyFigures():
            figures = {label: Sentence(f"{count:,}") for label, count in block.counts.items()}
            yield _definitions(figures, "figures")
        case ReportTable():
            yield table(block)
        case TextDiff():
            yield _diff(block)
        case ChartGroup():
            yield from draw_charts(block)
        case ScoreHistogram():
            yield draw_histogram(block)
        case CheckList():
            yield from draw_checks(block)
        case EventTimeline():
            yield table(block.table)
        case _:
            assert_never(block)


def _definitions(facts: dict[str, Sentence], css_class: str) -> Element:
    pairs = (tag("div", tag("dt", label), tag("dd", *inline(fact))) for label, fact in facts.items())
    return tag("dl", *pairs, css_class=css_class)


def _diff(diff: TextDiff) -> Element:
    figure = tag("figure", tag("figcaption", diff.title), css_class="diff")
    for line, content in zip(diff.lines, _with_changed_words(diff.lines), strict=True):
        text = tag("span", *content, dir="auto")
        figure.append(tag("div", tag("b", line.sign), text, css_class=_LINE_CLASSES[line.sign]))
    return figure


def _with_changed_words(lines: list[DiffLine]) -> list[list[Node]]:
    """Returns each line's content. Where added lines replace removed ones, the words that differ are marked."""
    contents: list[list[Node]] = [[line.text] for line in lines]
    runs = [list(indexes) for _, indexes in groupby(range(len(lines)), key=lambda index: lines[index].sign)]
    for removed, added in pairwise(runs):
        if (lines[removed[0]].sign, lines[added[0]].sign) != ("-", "+"):
            continue
        for old, new in zip(removed, added, strict=False):
            if max(len(lines[old].text), len(lines[new].text)) <= _LONGEST_MARKED_LINE:
                old_pieces, new_pieces = word_changes(lines[old].text, lines[new].text)
                contents[old] = marked(old_pieces, "del")
                contents[new] = marked(new_pieces, "ins")
    return contents
