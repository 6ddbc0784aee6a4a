"""Finds a record of the audit log that was altered, removed or moved, and a snapshot or instructions that were."""

import re
from collections.abc import Iterator

from migrator.core.errors import DamagedSnapshotError, RemovedError
from migrator.core.runs import Event, Verification
from migrator.core.text import plural
from migrator.store import Tx

_PAGE = 2000
_SEALED = re.compile(r"(\S+), (sha256:\w+)")


def all_events(tx: Tx, run_id: str | None = None, after: int = 0) -> Iterator[Event]:
    while page := tx.events.after(run_id, after, _PAGE):
        yield from page
        after = page[-1].seq


def verify_store(tx: Tx, expected: str | None) -> Verification:
    """`expected` is a digest that an earlier verification gave."""
    problems, seq, previous, seen = [], 0, "", False
    seals: dict[str, str] = {}
    removals: set[tuple[str, str | None]] = set()
    for event in all_events(tx, after=-(2**62)):
        if event.kind == "snapshot" and (sealed := _SEALED.match(str(event.detail))):
            seals[sealed[1]] = sealed[2]
        elif event.kind in ("erased", "expired", "pruned"):
            removals.add((event.kind, event.session_id or event.run_id))
        if event.seq != seq + 1:
            problems.append(f"Audit record {seq + 1} is missing.")
        elif not _intact(event, previous):
            problems.append(f"Audit record {event.seq} was altered or moved.")
        seq, previous, seen = event.seq, event.hash, seen or event.hash == expected
    if tx.sql.rows("SELECT seq, hash FROM audit_head") != [(seq, previous)]:
        problems.append(
            f"The audit log does not end as it should: records after {seq} were removed or added."
        )
    if expected and not seen:
        problems.append("No audit record has the expected digest, so the log was rewritten.")
    ids = tx.snapshots.ids()
    problems += (f"Snapshot {id_} is missing." for id_ in sorted(seals.keys() - ids))
    problems += filter(None, (_snapshot_problem(tx, id_, seals.get(id_), removals) for id_ in ids))
    problems += (
        f"Instructions {one[:12]} were altered." for one in tx.instructions.digests() if _altered(tx, one)
    )
    return Verification(
        f"{plural(seq, 'audit record')} and {plural(len(ids), 'snapshot')}", previous, problems
    )


def _snapshot_problem(
    tx: Tx, snapshot_id: str, seal: str | None, removals: set[tuple[str, str | None]]
) -> str | None:
    try:
        snapshot = tx.snapshots.get(snapshot_id)
        assert snapshot is not None
        if seal not in (None, snapshot.seal):
            return f"Snapshot {snapshot_id} is not the one that the audit log records."
        tx.snapshots.exact(snapshot)
    except DamagedSnapshotError as error:
        return str(error)
    except RemovedError:
        assert snapshot is not None
        expiry = ("expired", snapshot.run_id) if snapshot.run_id else ("pruned", None)
        if removals.isdisjoint([expiry, ("erased", snapshot.session_id)]):
            return f"The content of snapshot {snapshot_id} is gone, and the audit log does not say why."
    return None


def _altered(tx: Tx, digest: str) -> bool:
    try:
        return tx.instructions.get(digest).digest != digest
    except (ValueError, LookupError, TypeError, AttributeError):
        return True


def _intact(event: Event, previous: str) -> bool:
    try:
        return event.hash == event.hash_after(previous)
    except TypeError:  # SQLite lets a column be given a value of any type
        return False
