"""Reads the audit log, a page at a time."""

from collections.abc import Iterator

from migrator.core.runs import Event
from migrator.store import Tx

_PAGE = 2000


def all_events(tx: Tx, run_id: str | None = None, after: int = 0) -> Iterator[Event]:
    while page := tx.events.after(run_id, after, _PAGE):
        yield from page
        after = page[-1].seq
