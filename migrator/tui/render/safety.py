"""Draws the answer that a run's screens lead with: whether the change is safe so far, and why."""

from collections.abc import Iterator

from textual.content import Content

from migrator.core.causes import RunCause
from migrator.core.holds import Decision
from migrator.text import plural
from migrator.tui.render import causes
from migrator.tui.render.rows import Row, fact, note, row
from migrator.tui.render.text import BAD, GOOD, MUTED, WARN, badge, joined, line
from migrator.views.repeats import CauseFate, Fate
from migrator.views.runs import RunView
from migrator.views.safety import Safety, SafetyView

_SAFETY_COLOURS = {
    Safety.NOT_SAFE: BAD,
    Safety.IN_DOUBT: WARN,
    Safety.NOT_KNOWN: MUTED,
    Safety.SAFE_SO_FAR: GOOD,
}
_FATE_COLOURS = {Fate.NEW: BAD, Fate.STAYED: BAD, Fate.UNKNOWN: WARN, Fate.GONE: GOOD}
_LABEL_WIDTH = 11


def safety_title(answer: SafetyView) -> Content:
    colour = _SAFETY_COLOURS[answer.safety]
    return joined(badge(answer.safety, colour), line(answer.reason, f"bold {colour}"), by=" ")


def safety_rows(view: RunView, answer: SafetyView, most_causes: int) -> Iterator[Row]:
    """Yield what the evidence rules out, and then the worst causes, a line for each."""
    yield fact("Rules out", _describe_ruled_out(view, answer), width=_LABEL_WIDTH)
    listed = list(map(_fate_row, view.repeat.fates) if view.repeat else map(_cause_row, view.causes))
    if len(listed) > most_causes:
        more = plural(len(listed) - most_causes + 1, "more cause")
        listed[most_causes - 1 :] = [note(f"And {more}, listed under Outcome.")]
    yield from listed


def _describe_ruled_out(view: RunView, answer: SafetyView) -> str:
    if (answer.safety is Safety.NOT_SAFE or view.signals.concerns) and not view.harm_found:
        return "Nothing, since no replay showed this."
    if not (view.clean or view.harm_found):
        return "Nothing, until a replay has passed."
    return view.rules_out


def _cause_row(cause: RunCause) -> Row:
    summary = line(cause.cause.summary, MUTED if cause.decision is Decision.ACCEPT else "bold")
    sessions = line(plural(len(cause.session_ids), "session"), MUTED)
    decided = line(cause.outcome, MUTED) if cause.decision else None
    kind = line(f"{causes.cause_kind(cause)} cause", causes.cause_colour(cause))
    return row(kind, joined(summary, sessions, decided), widths=(_LABEL_WIDTH,), wrap=False)


def _fate_row(one: CauseFate) -> Row:
    fate = line(one.fate, f"bold {_FATE_COLOURS[one.fate]}")
    return row(fate, joined(one.cause.summary, line(one.detail, MUTED)), widths=(_LABEL_WIDTH,), wrap=False)


def fate_rows(view: RunView) -> Iterator[Row]:
    """Yield what became of every cause, if the run rehearses another's failed sessions again."""
    if view.repeat:
        yield from map(_fate_row, view.repeat.fates)
