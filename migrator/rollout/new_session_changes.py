"""Works out what a migration would change for new sessions, which may start on the default or on an earlier ramp."""

from migrator.core.instructions import Instructions
from migrator.core.ramps import may_overlap
from migrator.core.runbook import Migration
from migrator.core.sessions import Pin
from migrator.store import Tx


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
