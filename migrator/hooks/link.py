"""The hook's connection to the store: short of patience, and quick to reconnect."""

import asyncio
import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from migrator.core.errors import StoreError, StoreMissingError
from migrator.store import Store, Tx, open_store

T = TypeVar("T")

log = logging.getLogger("migrator.hook")

# A write that fails is followed by a read, and both must fit in the hook's timeout.
_WRITE_SHARE = 0.7
_READ_SHARE = 0.3


class Link:
    def __init__(self, url: str, timeout: float) -> None:
        self._url = url
        self._timeout = timeout
        self._store: Store | None = None
        self._opening = asyncio.Lock()
        self._failing = False

    async def connect(self) -> Store:
        if self._store:
            return self._store
        async with self._opening:
            if self._store is None:
                self._store = await open_store(self._url, timeout=self._timeout * _WRITE_SHARE)
            return self._store

    async def read(self, work: Callable[[Tx], T]) -> T:
        try:
            async with asyncio.timeout(self._timeout * _READ_SHARE):
                return await (await self.connect()).read(work)
        except TimeoutError:
            raise StoreError("The store did not answer in time.") from None

    async def write(self, work: Callable[[Tx], T]) -> T:
        given_up = threading.Event()

        def unless_given_up(tx: Tx) -> T:
            # The lock may come free after the caller has acted on the failure.
            if given_up.is_set():
                raise TimeoutError
            return work(tx)

        # While the store is failing, users do not each wait the whole timeout to learn so again.
        patience = self._timeout * (_READ_SHARE if self._failing else _WRITE_SHARE)
        try:
            async with asyncio.timeout(patience):
                result = await (await self.connect()).write(unless_given_up)
        except (StoreError, TimeoutError) as error:
            given_up.set()
            fault = (
                error
                if isinstance(error, StoreError)
                else StoreError("The store did not take a write in time.")
            )
            if not self._failing:
                log.warning("%s Turns go on, and are spooled until it is back.", fault)
            self._failing = True
            raise fault from None
        if self._failing:
            log.warning("The store takes writes again.")
        self._failing = False
        return result

    async def drop_if_replaced(self) -> None:
        """Lets go of a file that is no longer at the store's address, so that the next call opens the one that is."""
        try:
            await self.read(lambda tx: None)
        except StoreMissingError:
            await self.close()

    async def close(self) -> None:
        store, self._store = self._store, None
        if store:
            await store.close()
