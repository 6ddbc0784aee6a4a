"""Sessions that belong to tenants, and runs that ramp up for them."""

from migrator.core.quantities import Share
from migrator.core.ramps import Ramp
from tests.support import desk

UNCHECKED = {"replay": {"sample": "0%"}}
HELD = 4
"""The exit code of a run that waits for a person."""


def say(pins, session_id, **attributes):
    """Has one turn, and returns the prompt that it was served."""
    with pins.turn(session_id, attributes=attributes) as turn:
        turn.record([desk.user("Hello."), desk.agent("Noted.")])
        return turn.instructions.prompt


def begin(project, session_ids, **attributes):
    """Has a turn in each session, and returns the prompt that each was served."""
    with project.hook(timeout=60) as pins:
        return {session_id: say(pins, session_id, **attributes) for session_id in session_ids}


def ramp_up(project, share, *later_steps, **keys):
    """Starts a run that waits for an approval, with its ramp in force."""
    steps = [{"new_sessions": share}, "approve", *later_steps]
    return project.run(steps, code=HELD, **UNCHECKED | keys)


def approve(project, code=0):
    project.ok("approve", "last")
    return project.resume(code)


def ids_within(percent, count, prefix="new"):
    """Returns ids that a ramp of this share chooses, in a runbook with the tests' usual name."""
    return _ids(percent, count, prefix, chosen=True)


def ids_beyond(percent, count, prefix="new"):
    return _ids(percent, count, prefix, chosen=False)


def _ids(percent, count, prefix, *, chosen):
    ramp = Ramp("", 0, "", Share(str(percent)), "change", False, 0, None, None, None, {})
    candidates = (f"{prefix}-{number}" for number in range(10_000))
    return [session_id for session_id in candidates if ramp.chooses(session_id) == chosen][:count]
