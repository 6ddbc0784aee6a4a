"""The blocks that a report is made of. Markdown and HTML are two ways to draw the same list of them.

All text in a block is plain, and already redacted. A renderer escapes it.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["", "muted", "pass", "unknown", "worse", "harm"]
"""How much attention some text needs. The words must say as much without it, since Markdown has no colour."""
# Nothing in a name can close a code span or a table's cell in Markdown, so it needs no escaping there.
_NAME_IN_BACKTICKS = re.compile(r"(?<!`)`([\w-](?:[\w .,/-]{0,200}\w)?)`(?!`)")


@dataclass(frozen=True, slots=True)
class ReportHeading:
    """The title of the report (level 1), of a section (2) or of a part of one (3)."""

    text: str
    level: int = 2


@dataclass(frozen=True, slots=True)
class Sentence:
    """A paragraph, or a table's cell that has a tone. It begins with the report's own words."""

    text: str
    tone: Tone = ""
    has_code: bool = False
    """Whether the product has put names in backticks in it. In any other text a backtick is only a character."""

    @property
    def pieces(self) -> list[tuple[str, bool]]:
        """Splits the text, and says of each piece whether it is a name to set as code."""
        if not self.has_code:
            return [(self.text, False)]
        return [(piece, index % 2 == 1) for index, piece in enumerate(_NAME_IN_BACKTICKS.split(self.text))]


@dataclass(frozen=True, slots=True)
class Headline:
    """The one sentence that a reader should not miss."""

    text: str
    tone: Tone


@dataclass(frozen=True, slots=True)
class FactList:
    """Short texts, each under its label."""

    facts: dict[str, str]
    with_code: Collection[str] = ()
    """The labels of the facts in which the product has put names in backticks."""

    @property
    def sentences(self) -> dict[str, Sentence]:
        return {label: Sentence(fact, has_code=label in self.with_code) for label, fact in self.facts.items()}


@dataclass(frozen=True, slots=True)
class KeyFigures:
    """A few counts to show large, each under its label."""

    counts: dict[str, int]


@dataclass(frozen=True, slots=True)
class ReportTable:
    """Rows of cells under their headings."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str | Sentence]]


@dataclass(frozen=True, slots=True)
class DiffLine:
    """One line that was removed, added or kept."""

    sign: Literal["-", "+", " "]
    text: str


@dataclass(frozen=True, slots=True)
class TextDiff:
    """What changed in one part of the instructions, such as a prompt or a tool."""

    title: str
    lines: list[DiffLine]


@dataclass(frozen=True, slots=True)
class ChartSeries:
    """One side of a signal in each part of a period. A part with no turn has None."""

    name: str
    values: list[float | None]
    labels: list[str]
    """Each value, in its unit."""


@dataclass(frozen=True, slots=True)
class TimeChart:
    """One signal over time, on the change and in its control."""

    title: str
    times: list[str]
    """When each part of the period begins, and then when the last one ends."""
    series: list[ChartSeries]
    """The sessions on the change, and then the control, if it has any value in the period."""
    top: float
    """The value at the top of the scale, which begins at zero."""
    top_label: str


@dataclass(frozen=True, slots=True)
class ChartGroup:
    """The charts of one comparison, which share a period."""

    charts: list[TimeChart]

    @property
    def figures(self) -> list[tuple[str, ReportTable]]:
        """Returns each chart's title, and its values as a table."""
        tables = []
        for chart in self.charts:
            headings = ["From (UTC)", *(series.name for series in chart.series)]
            rows = zip(chart.times[:-1], *(series.labels for series in chart.series), strict=True)
            tables.append((chart.title, ReportTable(headings, list(rows))))
        return tables


@dataclass(frozen=True, slots=True)
class ScoreHistogram:
    """How many checks scored in each tenth from 0 to 1."""

    counts: list[int]

    @property
    def labels(self) -> list[str]:
        return [f"≤ {tenth / 10:.1f}" for tenth in range(1, len(self.counts) + 1)]


Block = (
    ReportHeading
    | Sentence
    | Headline
    | FactList
    | KeyFigures
    | ReportTable
    | TextDiff
    | ChartGroup
    | ScoreHistogram
)
