"""Reads the audit log, a page at a time."""

from collections.abc import Iterator

from migrator.core.audit import Event
from migrator.store import Tx

_PAGE_SIZE = 2000


def all_events(tx: Tx, run_id: str | None = None, after: int = 0) -> Iterator[Event]:
    """Yields the records whose `seq` is above `after`, in order. With `run_id`, it yields only that run's."""
    while page := tx.events.after(run_id, after, _PAGE_SIZE):
        yield from page
        after = page[-1].seq
