"""What a rollback did, and what it could not undo."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from migrator.core.values import Frozen
from migrator.text import plural

ROLLBACK_KEY = "the rollback key was pressed"
"""The reason on record for a rollback from the console."""
MAY_GROW = "The list of turns and calls may grow, as turns arrive from an app's spool."

DefaultOutcome = Literal["untouched", "reverted", "blocked", "stuck"]


@dataclass(frozen=True, slots=True)
class Rollback:
    run_id: str
    reverted: int = 0
    skipped: int = 0
    born: int = 0
    """Sessions that began on the run's default, and so had no move."""
    default: DefaultOutcome = "untouched"
    blocked_by: dict[str, int] = field(default_factory=dict)
    """Later runs, each with the number of this run's sessions that it has moved since."""
    cascaded: tuple["Rollback", ...] = ()
    unfinished: tuple[str, ...] = ()
    """Earlier runs whose incomplete rollback this one has made way for."""
    repeated: bool = False
    """It had been done before, so nothing changed."""
    strays: tuple[str, ...] = ()
    """Sessions that came onto the new instructions without the run, as by `restore`, and so stay on them."""
    from_snapshots: int = 0
    """Sessions whose move had been altered, so that their old pin was taken from their snapshot."""
    stuck: tuple[str, ...] = ()
    """Sessions that stay on the new instructions, since neither their move nor a snapshot says what they were on."""

    @property
    def complete(self) -> bool:
        return not self.blocked_by and not self.damaged

    @property
    def damaged(self) -> bool:
        """Whether something stays on the new instructions because the store has lost what it was on."""
        return bool(self.stuck) or self.default == "stuck"

    @property
    def idle(self) -> bool:
        """Whether it returned nothing, so that the operator may have meant another run."""
        return self.repeated or not (
            self.reverted or self.born or not self.complete or self.default != "untouched"
        )

    def __str__(self) -> str:
        parts = [f"{plural(self.reverted, 'session')} reverted"]
        parts += [f"{self.born:,} born on its default reverted too"] if self.born else []
        parts += [f"{self.skipped:,} not yet moved skipped"] if self.skipped else []
        parts += [] if self.default == "untouched" else [f"the default {self.default}"]
        parts += [f"{count:,} blocked by {later}" for later, count in self.blocked_by.items() if count]
        parts += [f"{self.from_snapshots:,} corrected from snapshots"] if self.from_snapshots else []
        parts += [f"{len(self.stuck):,} stuck"] if self.stuck else []
        return ", ".join(parts)


class StandingCall(Frozen):
    turn: int
    call: str


class PostRollbackActivity(Frozen):
    """A session that had turns under instructions which were then rolled back."""

    session_id: str
    born: bool
    turns: int = 0
    turn_open: bool = False
    """One of them has not ended, or its end has not reached the store."""
    copy_id: str | None = None
    problem: str = ""
    calls: list[StandingCall] = []
    """State-changing calls, whose effects stand."""
    calls_known: bool = False


def unknown_calls(sessions: Sequence[PostRollbackActivity]) -> str:
    """A sentence on those whose calls could not all be listed, if there are any."""
    if not (unknown := [session for session in sessions if not session.calls_known]):
        return ""
    whys = {"a turn has not ended" if one.turn_open else "the transcript lacks the turns" for one in unknown}
    which = f"{plural(len(unknown), 'session')}, such as {unknown[0].session_id}"
    return f"Not all calls are known for {which}: {', or '.join(sorted(whys, reverse=True))}."
