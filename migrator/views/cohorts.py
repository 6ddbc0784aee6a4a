"""Words which sessions a run applies to, and which new sessions it starts on its instructions."""

from dataclasses import dataclass

from migrator.core.ramps import Ramp
from migrator.core.session_filter import SessionFilter
from migrator.text import format_duration, plural


@dataclass(frozen=True, slots=True)
class RampView:
    """A run's latest ramp, with what all of the run's ramps have decided."""

    latest: Ramp
    in_force: bool
    chosen: int
    not_chosen: int

    def __str__(self) -> str:
        state = "in force" if self.in_force else "not in force"
        return f"{self.latest} ({state}); {self.chosen:,} chosen, {self.not_chosen:,} not chosen"


def describe_filter(sessions: SessionFilter) -> str:
    """Words a runbook's `sessions`, or returns "" if it leaves no session out."""
    parts = []
    if sessions.ids:
        parts.append(f"among {plural(len(sessions.ids), 'listed id')}")
    parts += [f"where {name} is {' or '.join(values)}" for name, values in sessions.where.items()]
    parts += [f"unless {name} is {' or '.join(values)}" for name, values in sessions.exclude.items()]
    if sessions.active_within:
        parts.append(f"active within {format_duration(sessions.active_within)}")
    if not parts:
        return ""
    return f"sessions {', '.join(parts)}"
