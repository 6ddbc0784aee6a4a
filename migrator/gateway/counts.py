"""Counts what the gateway does with requests, and adds that to the store's counts now and then."""

import asyncio
from collections import Counter

from migrator.core.gateway import RequestOutcome
from migrator.hooks.client_thread import HookRunner
from migrator.store.tables.gateway import GatewayTable


class RequestCounts:
    """The counts of one replica. Its methods run on the gateway's event loop."""

    def __init__(self, runner: HookRunner) -> None:
        self._runner = runner
        self._unsaved: Counter[str] = Counter()

    def add(self, outcome: RequestOutcome) -> None:
        self._unsaved[outcome.value] += 1

    async def save(self) -> None:
        """Adds the new counts to the store's. If that raises StoreError, they are kept for the next time."""
        if not self._unsaved:
            return
        counts = self._unsaved.copy()
        target = self._runner.target
        writing = self._runner.connection.write(
            lambda tx: GatewayTable(tx.sql).add_counts(tx.now, target, counts)
        )
        await asyncio.wrap_future(writing)
        self._unsaved -= counts
