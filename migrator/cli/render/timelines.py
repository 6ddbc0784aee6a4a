"""Formats a session's timeline, as text and as JSON."""

from collections.abc import Iterator, Mapping

from migrator.cli.render.layout import labelled, local_time, table
from migrator.core.values import JsonObject, iso_time
from migrator.views.timelines import PinChange, Timeline, TimelineTurn

_SHORT_DIGEST = 12
_HEADING = ("TURN", "AT", "INSTRUCTIONS", "RUN", "AGENT", "CALLS", "")


def name_and_digest(digest: str | None, names: Mapping[str, str]) -> str:
    """Returns the name of some instructions, if one is known, and the start of their digest. With none, returns ""."""
    if not digest:
        return ""
    return f"{names.get(digest, '')} {digest[:_SHORT_DIGEST]}".lstrip()


def render_timeline(timeline: Timeline, names: Mapping[str, str]) -> Iterator[str]:
    """Yields a table of the turns, with a line between them for each move and rollback."""
    if not timeline.entries:
        return
    rows = table([_HEADING, *(_turn_cells(turn, names) for turn in timeline.turns)])
    lines = [next(rows)]
    for entry in timeline.entries:
        if isinstance(entry, PinChange):
            what = entry.describe(name_and_digest(entry.digest, names))
            lines += table([("--  ", local_time(entry.at), what)])
        else:
            lines.append(next(rows))
    yield from labelled("Timeline", "\n".join(lines))


def _turn_cells(turn: TimelineTurn, names: Mapping[str, str]) -> tuple[object, ...]:
    return (
        turn.number or "-",
        local_time(turn.at) if turn.at else "-",
        name_and_digest(turn.digest, names) or "-",
        turn.run_id or "-",
        " > ".join(turn.agents) or "-",
        ", ".join(call.name for call in turn.calls) or "-",
        turn.remark,
    )


def encode_timeline(timeline: Timeline) -> JsonObject:
    """Returns the keys that a timeline adds to the JSON of `show`. Scripts rely on them."""
    return {
        "timeline": [_encode_turn(turn) for turn in timeline.turns],
        "pin_changes": [_encode_change(change) for change in timeline.changes],
    }


def _encode_turn(turn: TimelineTurn) -> JsonObject:
    return {
        "turn": turn.number,
        "at": iso_time(turn.at) if turn.at else None,
        "instructions": turn.digest,
        "run": turn.run_id,
        "failed": turn.failed,
        "agent": turn.agents[-1] if turn.agents else None,
        "calls": [call.name for call in turn.calls],
    }


def _encode_change(change: PinChange) -> JsonObject:
    return {
        "kind": change.kind,
        "at": iso_time(change.at),
        "run": change.run_id,
        "instructions": change.digest,
        "by": change.actor,
        "reason": change.reason or None,
    }
