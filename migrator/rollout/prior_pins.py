"""Checks a run's record of what its sessions and the default were on, before a rollback relies on it.

A session's snapshot is hashed and the audit log is chained, so where they disagree with the record, they win.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from migrator.core.runs import RunRecord
from migrator.core.sessions import Pin
from migrator.core.snapshots import ExactCopy
from migrator.store import Tx

_SWITCH = re.compile(r"switched from ([0-9a-f]+) to ")


@dataclass(frozen=True, slots=True)
class CheckedMoves:
    """What checking a run's moves against their snapshots found."""

    corrected: int = 0
    unusable: tuple[str, ...] = ()
    """Digests that moves claim to have come from but cannot have, where no snapshot says better."""


def correct_moves(tx: Tx, run: RunRecord, session_id: str | None) -> CheckedMoves:
    """Makes the moves in force agree with their snapshots.

    Reading every snapshot would hold the write lock for too long. So one stands for all the moves that record the
    same origin, and the others are read only if that one disagrees or is gone.
    """
    samples = tx.rollbacks.origins(run.id, session_id)
    sampled = dict(pins_in_snapshots(tx, run, list(samples.values())))
    doubted = {origin for origin, sample in samples.items() if not origin.agrees_with(sampled.get(sample))}
    if not doubted:
        return CheckedMoves()

    unconfirmed = {
        id_: origin for id_, origin in tx.rollbacks.each_origin(run.id, session_id) if origin in doubted
    }
    corrections = {}
    for id_, pin in pins_in_snapshots(tx, run, list(unconfirmed)):
        if not unconfirmed.pop(id_).agrees_with(pin):
            corrections[id_] = pin
    tx.rollbacks.correct_origins(run.id, corrections)
    unusable = {
        origin.from_digest
        for origin in set(unconfirmed.values())
        if origin.from_digest == origin.to_digest or not tx.instructions.has(origin.from_digest)
    }
    return CheckedMoves(len(corrections), tuple(sorted(unusable)))


def pins_in_snapshots(tx: Tx, run: RunRecord, session_ids: Sequence[str]) -> Iterator[tuple[str, Pin]]:
    """Yields the pin that each session had before the run moved it, if an intact snapshot says.

    Instructions that the store has lost are put back from the snapshot.
    """
    stored = set()
    for session_id, exact in tx.snapshots.taken_for_moves(run, session_ids):
        copy = _decoded(exact)
        if copy is None:
            continue
        if copy.pin.digest not in stored:
            tx.instructions.add(copy.instructions)
            stored.add(copy.pin.digest)
        yield session_id, copy.pin


def _decoded(exact: str) -> ExactCopy | None:
    with suppress(ValueError, TypeError, KeyError):
        return ExactCopy.decode(exact)
    return None


def prior_default(tx: Tx, run: RunRecord, earlier_runs: Sequence[str]) -> Pin | None:
    """Returns the default that the run replaced, or None if that cannot be told."""
    owner = run.prior_default_run_id if run.prior_default_run_id in earlier_runs else None
    recorded = run.prior_default_digest
    if recorded and not tx.instructions.has(recorded):
        recorded = None

    switch = tx.events.latest_intact(run.id, "default")
    if logged := _SWITCH.match(switch.detail if switch else ""):
        if recorded and recorded.startswith(logged[1]):
            return Pin(recorded, owner)
        fitting = [digest for digest in tx.instructions.digests() if digest.startswith(logged[1])]
        return Pin(fitting[0], owner) if len(fitting) == 1 else None

    default = tx.pins.default(run.target)
    changes_nothing = default is not None and (default.digest, default.run_id) == (recorded, run.id)
    return Pin(recorded, owner) if recorded and not changes_nothing else None
