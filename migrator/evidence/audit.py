"""Finds a record of the audit log that was altered, removed or moved, and a snapshot that was altered."""

from collections.abc import Iterator
from dataclasses import dataclass

from migrator.core.errors import DamagedSnapshotError
from migrator.core.runs import Event
from migrator.core.text import plural
from migrator.store import Tx

_PAGE = 2000


@dataclass(frozen=True, slots=True)
class Verification:
    checked: str
    digest: str
    """Kept elsewhere, it also shows a rewrite of the whole."""
    problems: list[str]


def all_events(tx: Tx, run_id: str | None = None, after: int = 0) -> Iterator[Event]:
    while page := tx.events.after(run_id, after, _PAGE):
        yield from page
        after = page[-1].seq


def verify_store(tx: Tx, expected: str | None) -> Verification:
    """`expected` is a digest that an earlier verification gave."""
    problems, seq, previous, seen = [], 0, "", False
    for event in all_events(tx, after=-(2**62)):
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
    snapshots, last = 0, ""
    while page := tx.snapshots.after(last, _PAGE):
        snapshots, last = snapshots + len(page), page[-1].id
        for snapshot in page:
            try:
                tx.snapshots.exact(snapshot)
            except DamagedSnapshotError as error:
                problems.append(str(error))
    return Verification(
        f"{plural(seq, 'audit record')} and {plural(snapshots, 'snapshot')}", previous, problems
    )


def _intact(event: Event, previous: str) -> bool:
    try:
        return event.hash == event.hash_after(previous)
    except TypeError:  # SQLite lets a column be given a value of any type
        return False
