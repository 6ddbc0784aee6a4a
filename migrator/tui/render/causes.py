"""Draws the confirmed causes of a run, and says what each decision on one would do."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from migrator.core.causes import RunCause
from migrator.core.holds import Decision
from migrator.core.runs import Run
from migrator.text import first_few, plural
from migrator.tui.render.rows import Row, note, row, section
from migrator.tui.render.text import BAD, MUTED, WARN, as_sentence, joined, line

_MOST_NAMED = 5


def cause_label(cause: RunCause) -> Content:
    """Return whether a cause is firm or soft, and how many sessions have it, in the matching colour."""
    return line(_kind_and_size(cause), cause_colour(cause))


def cause_kind(cause: RunCause) -> str:
    return "firm" if cause.cause.firm else "soft"


def cause_colour(cause: RunCause) -> str:
    if cause.decision is Decision.ACCEPT:
        return MUTED
    return BAD if cause.cause.firm else WARN


def _kind_and_size(cause: RunCause) -> str:
    return f"{cause_kind(cause)}, {plural(len(cause.session_ids), 'session')}"


def cause_rows(cause: RunCause) -> Iterator[Row]:
    """Yield a cause's summary, its explanation and the first of its sessions."""
    yield row(line(as_sentence(cause.cause.summary), "bold"))
    yield row(joined(cause_label(cause), cause.cause.explanation))
    yield note(first_few(cause.session_ids, _MOST_NAMED))


def causes_section(causes: Sequence[RunCause]) -> list[Row]:
    rows = []
    for cause in causes:
        description = joined(cause.cause.summary, line(_kind_and_size(cause), MUTED), cause.outcome)
        rows.append(row(line(cause.id), description, widths=(11,)))
    return section("Causes", rows)


def describe_accepting(run: Run) -> str:
    return f"Accept it for the whole run. Its sessions, and later ones with it, end up on {run.migration.new.label}."


def describe_rolling_back(run: Run) -> str:
    return f"Roll the whole run back to {run.migration.old_label}. Every turn is kept."
