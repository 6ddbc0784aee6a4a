"""Finds what a run would change for new sessions, and what would keep that from happening."""

from collections.abc import Iterator
from dataclasses import dataclass

from migrator.core.instructions import Instructions
from migrator.core.migration import Migration
from migrator.core.ramps import Ramp, may_overlap
from migrator.core.runbook import Runbook
from migrator.core.steps import NewSessions, SwitchDefault
from migrator.rollout.hook_activity import WHEN_A_HOOK_IS_GONE
from migrator.rollout.new_session_changes import changes_for_new_sessions, hooks_without_ramps
from migrator.store import Tx


def changes_new_sessions(runbook: Runbook) -> bool:
    return any(isinstance(step, NewSessions | SwitchDefault) for step in runbook.steps)


@dataclass(frozen=True, slots=True)
class NewSessionPlan:
    """What a migration would do to the sessions that have yet to begin."""

    runbook: Runbook
    changes: list[tuple[Instructions, Instructions]]
    """The old and new instructions, for each start on `from` that a new session of the cohort could have."""
    unaffected: list[Ramp]
    """The ramps of earlier runs that may share the cohort, and whose instructions are not on `from`."""
    old_hooks: str
    """Names the hooks that were seen lately and know no ramps, or is empty."""

    @classmethod
    def read(cls, tx: Tx, migration: Migration) -> "NewSessionPlan":
        runbook = migration.runbook
        if not changes_new_sessions(runbook):
            return cls(runbook, [], [], "")
        changes = changes_for_new_sessions(tx, migration, tx.pins.default(runbook.target))
        ramps = [ramp for ramp in tx.ramps.in_force(runbook.target) if ramp.lasting]
        moved_on = changes.keys() | {pin for ramp in ramps for pin in ramp.changes}
        unaffected = [
            ramp
            for ramp in ramps
            if may_overlap(ramp.cohort, runbook.sessions) and not moved_on.issuperset(ramp.pins)
        ]
        pairs = [(tx.instructions.get(pin.digest), new) for pin, new in changes.items()]
        return cls(runbook, pairs, unaffected, hooks_without_ramps(tx, runbook.target))

    def obstacles(self) -> Iterator[str]:
        if self.old_hooks and (self._has_ramp or (self._switches and self.runbook.sessions.is_partial)):
            feature = "`new_sessions`" if self._has_ramp else "a `switch_default` for part of the sessions"
            yield (
                f"{self.old_hooks} gives every new session the default, so it cannot serve {feature}."
                f" Upgrade migrator in that app. {WHEN_A_HOOK_IS_GONE}"
            )

    def notes(self, *, default_moves: bool) -> Iterator[str]:
        partial = self.runbook.sessions.is_partial
        if self._switches and partial:
            yield "`switch_default` covers only the new sessions that match `sessions`. The target's default stays."
        elif self._switches and not default_moves:
            yield "The default is not on `from`, so `switch_default` will leave it as it is."
        if (self._has_ramp or (self._switches and partial)) and not (self.changes or default_moves):
            yield "No new session of the cohort would start on `from`, so none will start on `to`."
        if self._has_ramp and not self._switches:
            yield "With no `switch_default`, new sessions stop getting `to` when the run ends."
        for ramp in self.unaffected:
            yield f"Run {ramp.run_id} starts {ramp} on instructions that are not on `from`. That stays so."

    @property
    def _has_ramp(self) -> bool:
        return any(isinstance(step, NewSessions) for step in self.runbook.steps)

    @property
    def _switches(self) -> bool:
        return any(isinstance(step, SwitchDefault) for step in self.runbook.steps)
