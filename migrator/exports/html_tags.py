"""Builds HTML as a tree of elements, so that no text in a report can become markup."""

from xml.etree.ElementTree import Element

from migrator.exports.report_blocks import ReportTable, Sentence
from migrator.text import printable

Node = Element | str
_SHORT_CELL = 24
"""A cell of at most this many characters stays on one line. A table with a longer one is stacked on a phone."""


def tag(name: str, /, *children: Node, css_class: str = "", **attributes: str) -> Element:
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


def table(block: ReportTable) -> Element:
    """Makes a table. Each cell has its heading as a label, which the stylesheet shows where columns do not fit."""
    body = tag("tbody")
    for row in block.rows:
        body.append(tag("tr", *(_cell(*pair) for pair in zip(block.headings, row, strict=True))))
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in block.headings)))
    is_wide = len(block.headings) > 3 or any(cell.get("class") == "long" for cell in body.iter("td"))
    return tag("table", head, body, css_class="wide" if is_wide else "")


def _cell(heading: str, value: str | Sentence) -> Element:
    sentence = value if isinstance(value, Sentence) else Sentence(value)
    cell = tag("td", css_class="long" if len(sentence.text) > _SHORT_CELL else "")
    cell.set("data-label", heading)
    if sentence.text:
        cell.append(tag("span", *inline(sentence), css_class=sentence.tone))
    return cell


def inline(sentence: Sentence) -> list[Node]:
    """Returns a sentence's content, with its names set as code."""
    return marked(sentence.pieces, "code")


def marked(pieces: list[tuple[str, bool]], mark_tag: str) -> list[Node]:
    """Returns the pieces of a text, with each flagged one in `mark_tag`, such as the changed words of a diff."""
    return [tag(mark_tag, text) if is_flagged else text for text, is_flagged in pieces if text]
