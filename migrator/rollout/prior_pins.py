"""Works out what a run's sessions and the default were on before the run, for a rollback to restore.

The run's own record of that may be damaged. A snapshot is hashed and the audit log is chained, so where they
disagree with the record, they win.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from migrator.core.ramps import LoggedRamp
from migrator.core.runs import RunRecord
from migrator.core.sessions import Pin
from migrator.core.snapshots import ExactCopy
from migrator.store import Tx

_SWITCH_DETAIL = re.compile(r"switched from ([0-9a-f]+) to ")


@dataclass(frozen=True, slots=True)
class MoveCorrections:
    """The result of comparing a run's moves with their snapshots."""

    corrected: int = 0
    unusable: tuple[str, ...] = ()
    """The `from_digest` values that cannot be right, and that no snapshot could correct."""


def correct_moves(tx: Tx, run: RunRecord, session_id: str | None) -> MoveCorrections:
    """Corrects each applied move whose origin, the pin that it records having replaced, is not its snapshot's.

    Reading every snapshot would keep the write lock for too long. So one is read for all the moves that record the
    same origin, and the others only if that one disagrees or is gone.
    """
    samples = tx.rollbacks.distinct_origins(run.id, session_id)
    sampled_pins = dict(pins_in_snapshots(tx, run, list(samples.values())))
    doubtful = {
        origin for origin, sample in samples.items() if not origin.agrees_with(sampled_pins.get(sample))
    }
    if not doubtful:
        return MoveCorrections()

    unconfirmed = {
        moved_id: origin
        for moved_id, origin in tx.rollbacks.origins_by_session(run.id, session_id)
        if origin in doubtful
    }
    corrections = {}
    for moved_id, pin in pins_in_snapshots(tx, run, list(unconfirmed)):
        origin = unconfirmed.pop(moved_id)
        if not origin.agrees_with(pin):
            corrections[moved_id] = pin
    tx.rollbacks.correct_origins(run.id, corrections)
    unusable = {
        origin.from_digest
        for origin in set(unconfirmed.values())
        if origin.from_digest == origin.to_digest or not tx.instructions.has(origin.from_digest)
    }
    return MoveCorrections(len(corrections), tuple(sorted(unusable)))


def pins_in_snapshots(tx: Tx, run: RunRecord, session_ids: Sequence[str]) -> Iterator[tuple[str, Pin]]:
    """Yields each session that has an intact snapshot, with the pin that it had before the run moved it.

    Instructions that the store has lost are put back from the snapshot.
    """
    stored = set()
    for session_id, exact in tx.snapshots.taken_for_moves(run, session_ids):
        copy = _decode_if_possible(exact)
        if copy is None:
            continue
        if copy.pin.digest not in stored:
            tx.instructions.add(copy.instructions)
            stored.add(copy.pin.digest)
        yield session_id, copy.pin


def _decode_if_possible(exact: str) -> ExactCopy | None:
    with suppress(ValueError, TypeError, KeyError):
        return ExactCopy.decode(exact)
    return None


def ramp_origins(tx: Tx, run_id: str) -> list[Pin]:
    """Returns the pins that the run's ramps take new sessions from, as the audit log has them."""
    events = tx.events.after(run_id, 0, 2**62, ["ramp"])
    logged = filter(None, (LoggedRamp.parse(event.detail) for event in events))
    return list(dict.fromkeys(origin for ramp in logged for origin in ramp.origins))


def prior_default(tx: Tx, run: RunRecord, earlier_runs: Sequence[str]) -> Pin | None:
    """Returns the default that the run replaced, or None if neither its record nor the audit log shows that."""
    owner = run.prior_default_run_id
    if owner not in earlier_runs:
        owner = None
    recorded = run.prior_default_digest
    if recorded and not tx.instructions.has(recorded):
        recorded = None

    event = tx.events.latest_intact(run.id, "default")
    if event and (logged := _SWITCH_DETAIL.match(event.detail)):
        prefix = logged[1]
        if recorded and recorded.startswith(prefix):
            return Pin(recorded, owner)
        candidates = [digest for digest in tx.instructions.digests() if digest.startswith(prefix)]
        if len(candidates) == 1:
            return Pin(candidates[0], owner)
        return None

    default = tx.pins.default(run.target)
    # A record that names the run's own new default cannot be right.
    changes_nothing = default is not None and default.digest == recorded and default.run_id == run.id
    if recorded and not changes_nothing:
        return Pin(recorded, owner)
    return None
