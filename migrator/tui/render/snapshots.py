"""A snapshot: how it validated, and what its summary says."""

from collections.abc import Iterator

from textual.content import Content

from migrator.core.snapshots import Outcome, Snapshot, Summary
from migrator.text import plural
from migrator.tui.render.rows import BLANK, Row, fact, facts, row, section
from migrator.tui.render.text import BAD, GOOD, MUTED, WARN, bar, clock, joined, line, prose, sentence
from migrator.views.sessions import SnapshotView

_TONES = {Outcome.PROCEED: GOOD, Outcome.REVIEW: WARN, Outcome.HALT: BAD}
_MOST_LINES = 200


def brief(snapshot: Snapshot) -> Content:
    found = snapshot.validation
    return joined(
        line("valid", GOOD) if found.valid else line("INVALID", f"bold {BAD}"),
        line(found.grade, _TONES[found.outcome]) if found.grade else None,
        found.exemption,
        line(snapshot.id, MUTED),
    )


def whole(view: SnapshotView) -> Iterator[Row]:
    snapshot, found = view.snapshot, view.snapshot.validation
    messages = plural(len(view.exact.transcript.history.messages), "message")
    yield fact("Snapshot", brief(snapshot))
    yield fact("Taken", joined(clock(snapshot.taken_at), snapshot.run_id, f"revision {snapshot.revision}"))
    yield fact(
        "Exact copy", f"{messages} under {view.exact.pin.digest[:6]}; matches its hash, {snapshot.hash[:12]}"
    )
    if found.reason:
        yield fact(found.outcome.capitalize(), line(sentence(found.reason), _TONES[found.outcome]))
    yield from facts("Invalid", (line(name, BAD) for name in found.invalid_fields))
    yield from facts("Warning", (line(warning, WARN) for warning in found.warnings))
    checks = (
        row(
            line(check.name.replace("_", " ")),
            bar(check.share, 1, 8, GOOD if check.share == 1 else WARN),
            line(f"{check.share * check.weight:.2f} of {check.weight:.2f}", MUTED),
            line(check.detail, "" if check.share == 1 else WARN),
            widths=(16, 9, 13),
        )
        for check in found.checks
    )
    if not found.extracted:
        yield from section("Completeness", checks)
    if summary := view.summary:
        author = "written by the analyst" if summary.written_by == "analyst" else "extracted by code"
        yield from section(f"Summary, {author}", _summary(summary))
    yield from section("What the analyst wrote", [row(prose(view.raw_output))] if view.raw_output else [])


def _summary(summary: Summary) -> Iterator[Row]:
    pending = (
        joined(line("BLOCKING", f"bold {WARN}") if action.blocking else None, action.description)
        for action in summary.pending_actions
    )
    calls = (
        joined(call.tool_name, call.result_status, None if call.outcome_certain else line("uncertain", WARN))
        for call in summary.tool_call_history[-_MOST_LINES:]
    )
    yield fact("Intent", summary.user_intent)
    yield from facts("Pending", pending, "nothing")
    yield from facts("Unresolved", summary.conversation_summary.unresolved_questions)
    yield from facts("Constraints", summary.active_constraints)
    yield from facts("Preferences", summary.user_state.explicit_preferences)
    yield from facts("Tools", calls, "none called")
    yield from facts("Recovery", filter(None, [summary.recovery_notes]))
    yield fact("Safe state", summary.recovery_instructions.last_safe_state)
    yield BLANK
    for number, told in summary.turn_lines[-_MOST_LINES:]:
        yield fact(f"Turn {number}", told)
