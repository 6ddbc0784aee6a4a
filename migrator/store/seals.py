"""A seal is a hash of stored data, which goes into the audit log so that `migrator verify` can detect a later edit.

What a seal covers must never change, or the stores that already contain it would no longer verify.
"""

import hashlib
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from migrator.core.audit import Actor
from migrator.core.moves import Move
from migrator.core.values import digest_of, sha256, to_json
from migrator.store.sql import Row, placeholders
from migrator.store.transaction import Tx
from migrator.text import plural, storable

_STORE = Actor("store", automatic=True)
_SESSIONS_AT_ONCE = 2000


class SealKind(StrEnum):
    """What a row of the `seals` table vouches for."""

    CHUNK = "chunk"
    """Messages that did not come from the hook. The value is their hash."""
    PIN = "pin"
    """A pin that no run set. The value is the hash of its instructions' digest and its handover note."""
    DEFAULT = "default"
    """A default that no run set. The value is its digest."""
    REMOVAL = "removal"
    """A transcript was emptied, which gave it this revision."""


class Seal(NamedTuple):
    """A row of the `seals` table, which vouches for something that was stored outside a run and the hook."""

    kind: str
    target: str
    session_id: str = ""
    revision: int = 0
    value: str = ""


def seal_of(*facts: object) -> str:
    """Returns a short hash of the facts, in the form in which the audit log quotes it."""
    return f"sha256:{digest_of(facts)[:16]}"


def run_seal(tx: Tx, run_id: str) -> str:
    """Returns the seal of what a run stored when it started, including its runbook."""
    query = "SELECT number, target, started_by, started_at, body FROM runs JOIN migrations ON run_id = id WHERE id = ?"
    return seal_of(tx.sql.rows(query, run_id))


def cohort_seal(moves: Iterable[Move]) -> str:
    """Returns the seal of sessions that were enrolled together, with their waves and instructions."""
    hashed = hashlib.sha256()
    for move in moves:
        facts = [move.position, move.session_id, move.step, move.from_digest, move.to_digest]
        hashed.update(to_json(facts).encode())
    return seal_of(hashed.hexdigest())


def move_seal(move: Move) -> str:
    """Returns the seal of the pin that a rollback of the move would restore."""
    return seal_of(move.from_digest, move.prior_run_id, storable(move.prior_handover))


def note_seal(handover: str) -> str:
    return seal_of(storable(handover))


def apply_seals(move: Move, handover: str) -> str:
    """Returns the seals for an apply's audit event: that of the previous pin, and that of any handover note."""
    note = f", note {note_seal(handover)}" if handover else ""
    return f"from {move_seal(move)}{note}"


def check_seal(tx: Tx, run_id: str, step: int, session_id: str) -> str:
    """Returns the seal of everything that the gates read from a finished check."""
    query = """SELECT kind, attempt, verdict, score, critical, turns, note, assurance, trend, by_chance
        FROM checks LEFT JOIN check_details USING (run_id, session_id, step)
        WHERE run_id = ? AND step = ? AND session_id = ?"""
    return seal_of(tx.sql.rows(query, run_id, step, session_id))


def chunk_hash(record: str, messages: str) -> str:
    return sha256(record + messages)[:32]


def pin_hash(digest: str, handover: str) -> str:
    return sha256(digest + handover)[:32]


def batch_seal(seals: Iterable[Row]) -> str:
    return seal_of(sorted(seals))


def seal_sessions(tx: Tx, target: str, session_ids: Iterable[str]) -> None:
    """Seals the messages and pins that an import or a restore has just stored for these sessions."""
    wanted = sorted(set(session_ids))
    for start in range(0, len(wanted), _SESSIONS_AT_ONCE):
        _store_seals(tx, _missing_seals(tx, target, wanted[start : start + _SESSIONS_AT_ONCE]))


def _missing_seals(tx: Tx, target: str, session_ids: Sequence[str]) -> list[Seal]:
    """Returns seals for the sessions' imported messages and first pins that have none yet."""
    among = f"target = ? AND session_id IN ({placeholders(len(session_ids))})"
    values = (target, *session_ids)
    query = f"SELECT session_id, revision, record, messages FROM chunks WHERE {among} AND turn_id IS NULL"
    seals = [
        Seal(SealKind.CHUNK, target, session_id, revision, chunk_hash(record, messages))
        for session_id, revision, record, messages in tx.sql.rows(query, *values)
    ]
    seals += (
        Seal(SealKind.PIN, target, session_id, value=pin_hash(pin.digest, pin.handover))
        for session_id, pin in tx.pins.many(target, session_ids).items()
        if pin.run_id is None and pin.epoch == 1
    )
    # Sealing a row again would vouch for whatever was done to it meanwhile.
    sealed = set(tx.sql.rows(f"SELECT kind, session_id, revision FROM seals WHERE {among}", *values))
    return [seal for seal in seals if (seal.kind, seal.session_id, seal.revision) not in sealed]


def seal_default(tx: Tx, target: str, digest: str) -> None:
    """Seals a default that was set without a run."""
    _store_seals(tx, [Seal(SealKind.DEFAULT, target, value=digest)])


def seal_removals(tx: Tx, sessions: Iterable[tuple[str, str]]) -> None:
    """Seals that the transcripts of these targets and sessions have just been emptied."""
    seals = [
        Seal(SealKind.REMOVAL, target, session_id, int(revision))
        for target, session_id in sessions
        for revision in tx.transcripts.revisions(target, [session_id]).values()
    ]
    _store_seals(tx, seals)


def _store_seals(tx: Tx, seals: Sequence[Seal]) -> None:
    """Stores the seals as one batch, and adds the batch's own seal to the audit log."""
    if not seals:
        return
    [(batch,)] = tx.sql.rows("SELECT coalesce(max(batch), 0) + 1 FROM seals")
    tx.sql.run_many(
        "INSERT INTO seals (batch, kind, target, session_id, revision, value) VALUES (?, ?, ?, ?, ?, ?)",
        ((batch, *seal) for seal in seals),
    )
    detail = f"batch {batch}, {plural(len(seals), 'row')}, {batch_seal(seals)}"
    tx.events.add(tx.now, "sealed", _STORE, detail, None)
