"""Causes, and what each decision on one would do."""

from collections.abc import Iterator, Sequence

from migrator.core.causes import RunCause
from migrator.core.runs import Run
from migrator.text import plural
from migrator.tui.render.rows import Row, fact, row, section
from migrator.tui.render.text import BAD, MUTED, WARN, joined, line, sentence

_MOST_NAMED = 8


def title(cause: RunCause) -> str:
    return f"{'firm' if cause.cause.firm else 'soft'}, {plural(len(cause.session_ids), 'session')}"


def tone(cause: RunCause) -> str:
    return BAD if cause.cause.firm else WARN


def about(cause: RunCause) -> Iterator[Row]:
    yield row(line(sentence(cause.cause.summary), "bold"))
    yield fact("Cause", joined(cause.id, line(title(cause), tone(cause)), cause.cause.explanation), width=9)
    more = len(cause.session_ids) - _MOST_NAMED
    named = ", ".join(cause.session_ids[:_MOST_NAMED])
    yield fact("Sessions", f"{named} and {more:,} more" if more > 0 else named, width=9)


def listed(causes: Sequence[RunCause]) -> list[Row]:
    rows = (
        row(
            line(cause.id),
            joined(cause.cause.summary, line(title(cause), MUTED), cause.outcome),
            widths=(11,),
        )
        for cause in causes
    )
    return section("Causes", rows)


def if_accepted(run: Run) -> str:
    return f"Let it stand for the whole run. Its sessions, and those to come, end up on {run.migration.new.label}."


def if_rolled_back(run: Run) -> str:
    return f"Return the whole run to {run.migration.old.label}. Every turn is kept."
