"""Describes what a rollback did, and what it could not undo."""

from dataclasses import dataclass, field
from typing import Literal

from migrator.core.values import Frozen
from migrator.text import plural

ROLLBACK_KEY_REASON = "the rollback key was pressed"
"""The reason that is logged for a rollback from the console."""

DefaultOutcome = Literal["untouched", "reverted", "blocked", "stuck"]
"""What a rollback did to the target's default.

It is `untouched` if there was no switch to undo, `blocked` if a later run has switched it again, and `stuck` if the
store has lost the earlier default.
"""


@dataclass(frozen=True, slots=True)
class Rollback:
    """The result of rolling back a run, or one session of it."""

    run_id: str
    reverted: int = 0
    """How many sessions the run had moved that are now back on their old instructions."""
    skipped: int = 0
    """How many sessions had not moved yet, and now never will."""
    born: int = 0
    """How many new sessions were reverted too. They began on the run's default or ramp, and so had no move."""
    default: DefaultOutcome = "untouched"
    blocked_by: dict[str, int] = field(default_factory=dict)
    """The later runs that must be rolled back first, each with how many of this run's sessions it has moved."""
    cascaded: tuple["Rollback", ...] = ()
    """The rollbacks of later runs that were done first, to unblock this one."""
    unfinished: tuple[str, ...] = ()
    """The earlier runs whose incomplete rollback can be finished now."""
    repeated: bool = False
    """Whether the rollback had been done before, so that nothing changed."""
    strays: tuple[str, ...] = ()
    """The sessions that stay on the new instructions because something else put them there, such as `restore`."""
    from_snapshots: int = 0
    """How many sessions got their old pin from their snapshot, because their stored move had been altered."""
    stuck: tuple[str, ...] = ()
    """The sessions that stay on the new instructions because neither their move nor a snapshot has their old pin."""
    ramp_ended: bool = False
    """Whether the run had a ramp, which now starts no more new sessions on its instructions."""

    @property
    def run_ids(self) -> list[str]:
        """Returns every run that was rolled back, the later runs of a cascade first."""
        return [*(run_id for later in self.cascaded for run_id in later.run_ids), self.run_id]

    @property
    def complete(self) -> bool:
        return not self.blocked_by and not self.damaged

    @property
    def damaged(self) -> bool:
        """Whether something stays on the new instructions because the store has lost what it was on."""
        return bool(self.stuck) or self.default == "stuck"

    @property
    def reverted_nothing(self) -> bool:
        """Whether there was nothing to revert, which suggests that the operator meant another run."""
        if self.repeated:
            return True
        changed = self.reverted or self.born or self.ramp_ended or self.default != "untouched"
        return self.complete and not changed

    def __str__(self) -> str:
        """Summarizes the rollback. This text goes into the audit log and `verify` parses it, so it must not change."""
        return self._describe("reverted")

    @property
    def summary(self) -> str:
        """Summarizes the rollback for a person."""
        return self._describe("rolled back")

    def _describe(self, verb: str) -> str:
        parts = [f"{plural(self.reverted, 'session')} {verb}"]
        if self.born:
            where = "ramp" if self.ramp_ended and self.default == "untouched" else "default"
            parts.append(f"{self.born:,} born on its {where} {verb} too")
        if self.skipped:
            parts.append(f"{self.skipped:,} not yet moved skipped")
        if self.default != "untouched":
            parts.append(f"the default {verb if self.default == 'reverted' else self.default}")
        if self.ramp_ended:
            parts.append("its ramp ended")
        for later_run, count in self.blocked_by.items():
            if count:
                parts.append(f"{count:,} blocked by {later_run}")
        if self.from_snapshots:
            parts.append(f"{self.from_snapshots:,} corrected from snapshots")
        if self.stuck:
            parts.append(f"{len(self.stuck):,} stuck")
        return ", ".join(parts)


class StateChangingCall(Frozen):
    """A state-changing tool call that was made under the new instructions. A rollback cannot undo it."""

    turn: int
    call: str


class PostRollbackActivity(Frozen):
    """A report, made after a rollback, of what one session did while it had the run's instructions."""

    session_id: str
    born: bool
    """Whether the session began on the run's default or ramp, and so had no move."""
    turns: int = 0
    turn_open: bool = False
    """Whether one of those turns has not ended, or its end has not reached the store."""
    copy_id: str | None = None
    """The id of the snapshot that was taken of the session after the rollback."""
    problem: str = ""
    calls: list[StateChangingCall] = []
    """The state-changing calls of those turns, whose effects remain."""
    calls_known: bool = False
    """Whether `calls` is complete."""
