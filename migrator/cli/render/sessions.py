"""Sessions and snapshots."""

import time
from collections.abc import Iterator, Sequence

from migrator.cli.render.layout import clock, labelled, table
from migrator.core.snapshots import Snapshot, Summary, Validation
from migrator.text import plural, span
from migrator.views.sessions import SessionRow, SessionView, SnapshotView


def listing(rows: Sequence[SessionRow]) -> Iterator[str]:
    if not rows:
        return iter(["No sessions yet."])
    now = time.time()
    cells = (
        (
            row.id,
            row.activity,
            row.turns,
            (row.pinned or "-")[:12],
            (row.served or "-")[:12],
            f"{span(now - row.active_at)} ago" if row.active_at else "-",
            f"unreadable: {row.problem}"
            if row.problem
            else f"{row.unhooked:,} unhooked"
            if row.unhooked
            else "",
        )
        for row in rows
    )
    return table([("SESSION", "ACTIVITY", "TURNS", "PINNED", "SERVED", "ACTIVE", ""), *cells])


def session(view: SessionView) -> Iterator[str]:
    pin, instructions = view.standing.pin, view.instructions
    yield from labelled("Session", view.transcript.session_id)
    if pin and instructions:
        yield from labelled(
            "Pinned", f"{pin.digest[:12]}, epoch {pin.epoch}" + (f", by {pin.run_id}" if pin.run_id else "")
        )
        yield from labelled("Served", (view.standing.served or "")[:12] or "nothing through the hook yet")
        yield from labelled("Tools", ", ".join(sorted(instructions.tool_names)) or "none")
        yield from labelled("Prompt", instructions.served({}, pin.handover).prompt)
    else:
        yield from labelled("Pinned", "not yet")
    for message in view.transcript.history.messages:
        if message.role == "user":
            yield ""
        said = [message.text or message.refusal, *(f"calls {call}" for call in message.calls)]
        yield from labelled(message.role, "\n".join(filter(None, said)))


def snapshots(taken: Sequence[Snapshot]) -> Iterator[str]:
    if not taken:
        return iter(["No snapshots yet."])
    rows = (
        (s.id, clock(s.taken_at), s.purpose, s.run_id or "-", "valid" if s.validation.valid else "invalid")
        for s in taken
    )
    return table([("SNAPSHOT", "TAKEN", "FOR", "RUN", "STATE"), *rows])


def validation(found: Validation) -> Iterator[str]:
    facts = ["valid" if found.valid else "INVALID", found.exemption, found.grade]
    yield from labelled("Validation", ", ".join(filter(None, facts)))
    if found.reason:
        yield from labelled(found.outcome.capitalize(), found.reason)
    if not found.extracted:
        checks = ((check.name, check.detail, f"weight {check.weight:.2f}") for check in found.checks)
        yield from table(checks, " " * 12)
    if found.invalid_fields:
        yield from labelled("Invalid", ", ".join(found.invalid_fields))
    for warning in found.warnings:
        yield from labelled("Warning", warning)


def snapshot(view: SnapshotView) -> Iterator[str]:
    taken, exact = view.snapshot, view.exact
    run = f" in {taken.run_id}" if taken.run_id else ""
    yield from labelled("Snapshot", f"{taken.id} of {taken.session_id}, {clock(taken.taken_at)}{run}")
    messages = plural(len(exact.transcript.history.messages), "message")
    yield from labelled("Exact copy", f"{messages} under {exact.pin.digest[:12]}, hash {taken.hash[:12]}")
    yield from validation(taken.validation)
    if view.summary:
        yield from _summary(view.summary)
    if view.raw_output:
        yield from labelled("Raw output", view.raw_output)


def _summary(summary: Summary) -> Iterator[str]:
    calls = [
        f"{call.tool_name}: {call.result_status}" + ("" if call.outcome_certain else ", outcome uncertain")
        for call in summary.tool_call_history
    ]
    parts = {
        "Summary": ["written by the analyst" if summary.written_by == "analyst" else "extracted by code"],
        "Intent": [summary.user_intent],
        "Pending": [
            ("BLOCKING: " if action.blocking else "") + action.description
            for action in summary.pending_actions
        ],
        "Constraints": summary.active_constraints,
        "Tools": calls,
        "Turns": [f"{number}. {line}" for number, line in summary.turn_lines],
        "Recovery": [
            summary.recovery_notes,
            f"Last safe state: {summary.recovery_instructions.last_safe_state}",
        ],
    }
    for label, lines in parts.items():
        yield from labelled(label, "\n".join(lines) or "none")
