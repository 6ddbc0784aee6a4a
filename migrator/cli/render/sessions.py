"""Formats sessions and snapshots."""

import time
from collections.abc import Iterator, Mapping, Sequence

from migrator.cli.render.instructions import render_instructions
from migrator.cli.render.layout import labelled, local_time, table
from migrator.cli.render.timelines import name_and_digest, render_timeline
from migrator.core.history import replaced_replies
from migrator.core.snapshots import Snapshot, Summary, Validation
from migrator.text import format_duration, plural
from migrator.views.instructions import with_handover
from migrator.views.sessions import SessionRow, SessionView, SnapshotView
from migrator.views.timelines import Timeline

_SHORT_DIGEST = 12


def render_session_list(
    rows: Sequence[SessionRow], names: Mapping[str, str], *, filtered: bool = False
) -> Iterator[str]:
    if not rows:
        yield "No session matches." if filtered else "No sessions yet."
        return
    now = time.time()
    heading = ("SESSION", "ACTIVITY", "TURNS", "PINNED", "SERVED", "ACTIVE", "")
    yield from table([heading, *(_session_cells(row, names, now) for row in rows)])


def _session_cells(row: SessionRow, names: Mapping[str, str], now: float) -> tuple[object, ...]:
    active = f"{format_duration(now - row.active_at)} ago" if row.active_at else "-"
    remark = ""
    if row.problem:
        remark = f"unreadable: {row.problem}"
    elif row.unhooked:
        remark = f"{row.unhooked:,} unhooked"
    return (
        row.id,
        row.activity,
        row.turns,
        name_and_digest(row.pinned, names) or "-",
        name_and_digest(row.served, names) or "-",
        active,
        remark,
    )


def _short(digest: str) -> str:
    return digest[:_SHORT_DIGEST]


def render_session(view: SessionView, timeline: Timeline, names: Mapping[str, str]) -> Iterator[str]:
    """Yields a session's pin, instructions and timeline, and then its messages."""
    yield from labelled("Session", view.transcript.session_id)
    if view.attributes:
        pairs = [f"{name}={value}" for name, value in sorted(view.attributes.items())]
        yield from labelled("Attributes", "\n".join(pairs))
    yield from _pin(view, names)
    yield from render_timeline(timeline, names)
    messages = view.transcript.history.messages
    replaced = replaced_replies(messages)
    for position, message in enumerate(messages):
        if message.role == "user":
            yield ""
        lines = [f"calls {call}" for call in message.calls]
        if text := message.text or message.refusal:
            lines.insert(0, text)
        if message.agent:
            lines.insert(0, f"[{message.agent}]")
        if position in replaced:
            lines.insert(0, "[replaced by a regenerated reply]")
        yield from labelled(message.role, "\n".join(lines))


def _pin(view: SessionView, names: Mapping[str, str]) -> Iterator[str]:
    state = view.state
    pin = state.pin
    if not pin or not view.instructions:
        yield from labelled("Pinned", "not yet")
        return
    pinned = f"{name_and_digest(pin.digest, names)}, epoch {pin.epoch}"
    if pin.run_id:
        pinned += f", by {pin.run_id}"
    yield from labelled("Pinned", pinned)
    yield from labelled("Served", name_and_digest(state.served, names) or "no instructions from migrator yet")
    yield from render_instructions(with_handover(view.instructions, pin.handover))


def render_snapshot_list(snapshots: Sequence[Snapshot]) -> Iterator[str]:
    if not snapshots:
        yield "No snapshots yet."
        return
    rows = [("SNAPSHOT", "TAKEN", "FOR", "RUN", "STATE")]
    for snapshot in snapshots:
        state = "valid" if snapshot.validation.valid else "invalid"
        rows.append(
            (snapshot.id, local_time(snapshot.taken_at), snapshot.purpose, snapshot.run_id or "-", state)
        )
    yield from table(rows)


def render_validation(validation: Validation) -> Iterator[str]:
    facts = ["valid" if validation.valid else "INVALID", validation.exemption, validation.grade]
    yield from labelled("Validation", ", ".join(fact for fact in facts if fact))
    if validation.reason:
        yield from labelled(validation.outcome.capitalize(), validation.reason)
    if not validation.extracted:
        rows = [(check.name, check.detail, f"weight {check.weight:.2f}") for check in validation.checks]
        yield from table(rows, " " * 12)
    if validation.invalid_fields:
        yield from labelled("Invalid", ", ".join(validation.invalid_fields))
    for warning in validation.warnings:
        yield from labelled("Warning", warning)


def render_snapshot(view: SnapshotView) -> Iterator[str]:
    snapshot = view.snapshot
    heading = f"{snapshot.id} of {snapshot.session_id}, {local_time(snapshot.taken_at)}"
    if snapshot.run_id:
        heading += f" in {snapshot.run_id}"
    yield from labelled("Snapshot", heading)
    messages = plural(len(view.exact.transcript.history.messages), "message")
    yield from labelled(
        "Exact copy", f"{messages} under {_short(view.exact.pin.digest)}, hash {_short(snapshot.hash)}"
    )
    yield from render_validation(snapshot.validation)
    if view.summary:
        yield from _summary(view.summary)
    if view.raw_output:
        yield from labelled("Raw output", view.raw_output)


def _summary(summary: Summary) -> Iterator[str]:
    pending = []
    for action in summary.pending_actions:
        prefix = "BLOCKING: " if action.blocking else ""
        pending.append(prefix + action.description)
    calls = []
    for call in summary.tool_call_history:
        line = f"{call.tool_name}: {call.result_status}"
        if not call.outcome_certain:
            line += ", outcome uncertain"
        calls.append(line)
    parts = {
        "Summary": ["written by the analyst" if summary.written_by == "analyst" else "extracted by code"],
        "Intent": [summary.user_intent],
        "Pending": pending,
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
