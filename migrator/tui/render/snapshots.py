"""Draws a snapshot: the result of validating it, and what its summary says."""

from collections.abc import Iterator
from datetime import datetime

from textual.content import Content

from migrator.core.snapshots import Snapshot, Summary, ValidationOutcome
from migrator.text import plural
from migrator.tui.render.rows import BLANK, Row, fact, facts, row, section
from migrator.tui.render.text import (
    BAD,
    GOOD,
    MUTED,
    WARN,
    as_sentence,
    joined,
    line,
    progress_bar,
    prose,
)
from migrator.views.sessions import SnapshotView

_OUTCOME_COLOURS = {
    ValidationOutcome.PROCEED: GOOD,
    ValidationOutcome.REVIEW: WARN,
    ValidationOutcome.HALT: BAD,
}
_MOST_LINES = 200


def snapshot_line(snapshot: Snapshot) -> Content:
    """Show on one line whether a snapshot is valid, its grade and its id."""
    validation = snapshot.validation
    validity = line("valid", GOOD) if validation.valid else line("INVALID", f"bold {BAD}")
    grade = line(validation.grade or "", _OUTCOME_COLOURS[validation.outcome])
    return joined(validity, grade, validation.exemption, line(snapshot.id, MUTED))


def taken_at(snapshot: Snapshot) -> str:
    return f"{datetime.fromtimestamp(snapshot.taken_at):%Y-%m-%d %H:%M:%S}"


def snapshot_rows(view: SnapshotView) -> Iterator[Row]:
    """Yield everything about a snapshot except the messages of its exact copy."""
    snapshot = view.snapshot
    validation = snapshot.validation
    messages = plural(len(view.exact.transcript.history.messages), "message")
    yield fact("Status", snapshot_line(snapshot))
    yield fact("Taken", joined(taken_at(snapshot), snapshot.run_id, f"revision {snapshot.revision}"))
    yield fact(
        "Exact copy", f"{messages} under {view.exact.pin.digest[:6]}; matches its hash, {snapshot.hash[:12]}"
    )
    if validation.reason:
        yield fact(
            validation.outcome.capitalize(),
            line(as_sentence(validation.reason), _OUTCOME_COLOURS[validation.outcome]),
        )
    yield from facts("Invalid", (line(name, BAD) for name in validation.invalid_fields))
    yield from facts("Warning", (line(warning, WARN) for warning in validation.warnings))
    if not validation.extracted:
        yield from section("Completeness", _completeness_rows(snapshot))
    if summary := view.summary:
        author = "written by the analyst" if summary.written_by == "analyst" else "extracted by code"
        yield from section(f"Summary, {author}", _summary_rows(summary))
    if view.raw_output:
        yield from section("What the analyst wrote", [row(prose(view.raw_output))])


def _completeness_rows(snapshot: Snapshot) -> Iterator[Row]:
    for check in snapshot.validation.checks:
        if check.share == 1:
            share = progress_bar(check.share, 1, 8, GOOD)
            detail = line(check.detail)
        else:
            share = progress_bar(check.share, 1, 8, WARN)
            detail = line(check.detail, WARN)
        points = line(f"{check.share * check.weight:.2f} of {check.weight:.2f}", MUTED)
        yield row(line(check.name.replace("_", " ")), share, points, detail, widths=(16, 9, 13))


def _pending_lines(summary: Summary) -> Iterator[Content]:
    for action in summary.pending_actions:
        if action.blocking:
            yield joined(line("BLOCKING", f"bold {WARN}"), action.description)
        else:
            yield line(action.description)


def _tool_call_lines(summary: Summary) -> Iterator[Content]:
    for call in summary.tool_call_history[-_MOST_LINES:]:
        if call.outcome_certain:
            yield joined(call.tool_name, call.result_status)
        else:
            yield joined(call.tool_name, call.result_status, line("uncertain", WARN))


def _summary_rows(summary: Summary) -> Iterator[Row]:
    yield fact("Intent", summary.user_intent)
    yield from facts("Pending", _pending_lines(summary), "nothing")
    yield from facts("Unresolved", summary.conversation_summary.unresolved_questions)
    yield from facts("Constraints", summary.active_constraints)
    yield from facts("Preferences", summary.user_state.explicit_preferences)
    yield from facts("Tools", _tool_call_lines(summary), "none called")
    if summary.recovery_notes:
        yield fact("Recovery", summary.recovery_notes)
    yield fact("Safe state", summary.recovery_instructions.last_safe_state)
    yield BLANK
    for number, text in summary.turn_lines[-_MOST_LINES:]:
        yield fact(f"Turn {number}", text)
