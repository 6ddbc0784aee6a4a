"""Works out what a migration would change for new sessions, which may start on the default or on an earlier ramp."""

from migrator.core.instructions import Instructions
from migrator.core.migration import Migration
from migrator.core.ramps import may_overlap
from migrator.core.sessions import Pin
from migrator.rollout.hook_activity import describe_hosts, recent_hooks
from migrator.store import Tx

_FIRST_VERSION_WITH_RAMPS = 3


def changes_for_new_sessions(tx: Tx, migration: Migration, default: Pin | None) -> dict[Pin, Instructions]:
    """Returns the new instructions for each pin that is on `from`, and that a new session of the cohort could get.

    Those pins are `default`, which comes first, and the pins of the lasting ramps that may share the cohort.
    """
    runbook = migration.runbook
    pins = [Pin(default.digest, default.run_id)] if default else []
    for ramp in tx.ramps.in_force(runbook.target):
        if ramp.lasting and may_overlap(ramp.cohort, runbook.sessions):
            pins += ramp.pins
    return {pin: new for pin in pins if (new := migration.destination(tx.instructions.get(pin.digest)))}


def hooks_without_ramps(tx: Tx, target: str) -> str:
    """Names the hooks seen lately that give every new session the default. Returns "" if there are none."""
    hooks = [hook for hook in recent_hooks(tx, target) if hook.version < _FIRST_VERSION_WITH_RAMPS]
    if not hooks:
        return ""
    version = min(hook.version for hook in hooks)
    return f"The hook of version {version} on {describe_hosts(hook.host for hook in hooks)}"
