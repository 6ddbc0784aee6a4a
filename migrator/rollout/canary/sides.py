"""Sorts a period's turns into those of the change and those of its control.

A session is on the side that it was assigned to, whatever became of it. Otherwise the slow sessions, which are
busy and so move last, and the bad ones, which are rolled back singly, would count for the old instructions.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from migrator.core.signals import Control
from migrator.store.tables.live_turns import LiveTurn

_MOST_PER_CONTROL = 20
"""A control is too thin if the change has over this many sessions for each of its own, unless it has `_ENOUGH`."""
_ENOUGH = 100


@dataclass(slots=True)
class Sides:
    """The turns of sessions that got the change, and the turns to compare them with. Both are oldest first."""

    kind: Control = Control.UNMOVED
    changed: list[LiveTurn] = field(default_factory=list)
    control: list[LiveTurn] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class SortedTurns:
    """A period's turns, by what they can be compared with."""

    randomized: list[Sides]
    """A pair for each group of sessions that chance divided: the cohort, and the new sessions of each ramp."""
    without_control: list[LiveTurn]
    """The turns on the change whose group has no unmoved sessions to speak of."""
    outside: list[LiveTurn]
    """The turns of sessions that the run has nothing to do with."""


def count_sessions(turns: Iterable[LiveTurn]) -> int:
    return len({turn.session_id for turn in turns})


def sort_turns(
    turns: Sequence[LiveTurn], step: int, *, any_unreached: bool, ramp_is_partial: bool
) -> SortedTurns:
    """Sorts the turns of the comparison that began at `step`.

    The flags say whether unmoved sessions exist, in the cohort and among new sessions, though none may have spoken.
    """
    # A run moves its empty sessions last, so they are no random control for the others.
    cohort = {False: Sides(), True: Sides()}
    ramps: dict[int, Sides] = {}
    without_control = []
    outside = []
    for turn in turns:
        if turn.enrolled:
            reached = turn.wave is not None and turn.wave <= step
            _add(cohort[bool(turn.was_empty)], turn, on_change=reached)
        elif turn.drawn_in is not None:
            _add(ramps.setdefault(turn.drawn_in, Sides()), turn, on_change=turn.chosen)
        elif turn.on_change:  # Its session began on the switched default.
            without_control.append(turn)
        else:
            outside.append(turn)

    groups = [(sides, any_unreached) for sides in cohort.values()]
    groups += [(sides, ramp_is_partial) for sides in ramps.values()]
    randomized = []
    for sides, control_exists in groups:
        if _has_control(sides, control_exists):
            randomized.append(sides)
        else:
            without_control += [turn for turn in sides.changed if turn.on_change]
    return SortedTurns(randomized, without_control, outside)


def _add(sides: Sides, turn: LiveTurn, *, on_change: bool) -> None:
    if on_change:
        sides.changed.append(turn)
    else:
        sides.control.append(turn)


def _has_control(sides: Sides, control_exists: bool) -> bool:
    if not sides.control and not control_exists:
        return False
    return count_sessions(sides.control) >= min(count_sessions(sides.changed) // _MOST_PER_CONTROL, _ENOUGH)


def with_fallback(turns: SortedTurns, before: Sequence[LiveTurn]) -> list[Sides]:
    """Returns every pair of sides that has a turn on the change. Turns with no random control get the next best."""
    pairs = [sides for sides in turns.randomized if sides.changed]
    if not turns.without_control:
        return pairs
    candidates = {
        Control.BEFORE: [turn for turn in before if turn.enrolled],
        Control.OUTSIDE: turns.outside,
    }
    for kind, control in candidates.items():
        if control:
            return [*pairs, Sides(kind, turns.without_control, control)]
    return [*pairs, Sides(Control.NONE, turns.without_control)]
