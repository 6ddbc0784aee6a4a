"""A ramp starts a share of the new sessions in a run's cohort on the run's instructions, in place of the default.

`new_sessions` makes one that holds while its run goes on. `switch_default` makes a lasting one, for the new sessions
that a change of the target's default would not reach, or would not be alone in reaching.

A new session passes through the ramps in the order of their runs, as it would have through the runs themselves.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from migrator.core.quantities import Share
from migrator.core.session_filter import SessionFilter
from migrator.core.sessions import Pin
from migrator.core.values import sha256
from migrator.text import plural

EVERY_SESSION = Share("100")
_HASH_DIGITS = 16
_LOGGED = re.compile(r"; from ([^;]*); step (\d+), (sha256:\w+)$")
_LOGGED_PIN = re.compile(r"([0-9a-f]{64})(?: of ([\w-]+))?")


@dataclass(frozen=True, slots=True)
class Ramp:
    """Which new sessions one step of a run starts on its instructions."""

    run_id: str
    step: int
    target: str
    share: Share
    salt: str
    lasting: bool
    """Whether it holds until its run is rolled back, and not only while the run goes on."""
    since: float
    closes_at: float | None
    """When the runbook's window ends a ramp that is not lasting."""
    cohort: SessionFilter
    default: Pin | None
    """The target's default when the ramp began, or None if the same step switched that default."""
    changes: Mapping[Pin, str]
    """The new digest for each pin that a session could get without this ramp: the default's, or an earlier ramp's."""

    @property
    def pins(self) -> list[Pin]:
        """Returns the pins that it gives."""
        return [Pin(digest, self.run_id) for digest in self.changes.values()]

    def chooses(self, session_id: str) -> bool:
        """Whether a session is within the share. Every hook agrees on it, and a larger share only adds sessions."""
        place = int(sha256(f"new sessions\0{self.salt}\0{session_id}")[:_HASH_DIGITS], 16)
        return bool(place < self.share.fraction * 16**_HASH_DIGITS)

    def __str__(self) -> str:
        if not self.changes:
            return "no new session, apart from any that the default reaches"
        words = [f"{self.share} of new sessions"]
        if self.cohort.ids:
            words.append(f"among {plural(len(self.cohort.ids), 'listed id')}")
        if self.cohort.where:
            words.append(f"where {' and '.join(_describe(self.cohort.where))}")
        if self.cohort.exclude:
            words.append(f"unless {' or '.join(_describe(self.cohort.exclude))}")
        return " ".join(words)


def _describe(conditions: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{name} is {' or '.join(values)}" for name, values in conditions.items()]


@dataclass(frozen=True, slots=True)
class Draw:
    """A ramp's decision on one new session that it could have chosen."""

    run_id: str
    session_id: str
    step: int
    prior: Pin
    """The pin that the session gets without this ramp."""
    pin: Pin | None
    """The pin that the ramp gives it, or None if it is left in the control group."""


def draw(ramps: Iterable[Ramp], session_id: str, attributes: Mapping[str, str]) -> list[Draw]:
    """Passes a new session through the ramps, oldest first. Returns the decision of each that could choose it."""
    draws: list[Draw] = []
    for ramp in ramps:
        prior = drawn_pin(draws) or ramp.default
        if prior is None or prior not in ramp.changes or ramp.cohort.why_out(session_id, attributes):
            continue
        pin = None
        if ramp.chooses(session_id):
            pin = Pin(ramp.changes[prior], ramp.run_id)
        draws.append(Draw(ramp.run_id, session_id, ramp.step, prior, pin))
    return draws


def drawn_pin(draws: Sequence[Draw]) -> Pin | None:
    """Returns the pin that a session's draws end on, or None if it is to get the default."""
    return next((one.pin for one in reversed(draws) if one.pin), None)


def may_overlap(one: SessionFilter, other: SessionFilter) -> bool:
    """Whether a session could be in both cohorts."""
    if one.ids and other.ids and set(one.ids).isdisjoint(other.ids):
        return False
    for name, values in (one.where | other.where).items():
        allowed = set(values).intersection(one.where.get(name, values))
        if allowed <= {*one.exclude.get(name, ()), *other.exclude.get(name, ())}:
            return False
    return True


@dataclass(frozen=True, slots=True)
class LoggedRamp:
    """What the audit log says of a ramp. A rollback and `verify` read it, so its wording must not change."""

    step: int
    origins: list[Pin]
    """The pins that the ramp takes sessions from. The default's is first, if it is among them."""
    seal: str

    def __str__(self) -> str:
        origins = (" of ".join(filter(None, (pin.digest, pin.run_id))) for pin in self.origins)
        return f"; from {', '.join(origins) or 'nothing'}; step {self.step + 1}, {self.seal}"

    @classmethod
    def parse(cls, detail: str) -> "LoggedRamp | None":
        """Reads the end of a `ramp` record's detail. Returns None if it is not one that migrator writes."""
        found = _LOGGED.search(detail)
        if found is None:
            return None
        origins = [Pin(digest, run_id or None) for digest, run_id in _LOGGED_PIN.findall(found[1])]
        return cls(int(found[2]) - 1, origins, found[3])
