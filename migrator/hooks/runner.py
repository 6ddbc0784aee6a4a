"""Runs the client on a thread and event loop of its own.

One client then serves async and plain apps alike, and leases are renewed even while an app blocks its own loop.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

from migrator.config.settings import DEFAULT_STORE
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.hooks.client import Client
from migrator.hooks.connection import StoreConnection
from migrator.hooks.spool import Spool
from migrator.store import absolute_url
from migrator.store.tables.turns import TurnRecord

T = TypeVar("T")


class Runner:
    def __init__(
        self,
        store: str | None,
        target: str,
        fallback: Instructions | str | None,
        timeout: float,
        spool: str | Path | None,
    ) -> None:
        url = absolute_url(store or os.environ.get("MIGRATOR_STORE") or DEFAULT_STORE, Path.cwd())
        fallback = Instructions(fallback) if isinstance(fallback, str) else fallback
        self.target = target
        self._timeout = timeout
        self._client = Client(
            StoreConnection(url, timeout),
            Spool.of_hook(url, Path(spool) if spool else None),
            target,
            fallback,
        )
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._closed = False
        self._under_way: set[Future[Any]] = set()

    def open(self, *, even_in_an_outage: bool = False) -> None:
        """Connects. A wrong password, database or host name raises StoreError in any case."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="migrator-hook", daemon=True)
        self._thread.start()
        try:
            self._submit(self._client.open(self._timeout, even_in_an_outage=even_in_an_outage)).result()
        except BaseException:
            self._stop()
            raise

    def close(self) -> None:
        if self.forked:  # the threads are the parent's
            return
        with self._lock:
            if self._closed:
                return
            self._closed = True
        wait(self._under_way.copy())
        try:
            self._submit(self._client.close(self._timeout)).result()
        finally:
            self._stop()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def store_answers(self) -> Future[bool]:
        return self._submit(self._client.store_answers())

    def begin(self, turn: TurnRecord) -> Future[tuple[TurnRecord, Instructions]]:
        if self.forked:
            raise InputError(
                "The hook was connected before this process forked.", hint="Connect in each worker."
            )
        with self._lock:
            if self._closed:
                raise InputError("The hook's connection is closed.")
            return self._tracked(self._client.begin(turn))

    def end(self, turn: TurnRecord, messages: tuple[Message, ...]) -> Future[None]:
        if not self.forked:
            with self._lock:
                if not self._closed:
                    return self._tracked(self._client.end(turn, messages))
        # It has outlived its connection. A child leaves an inherited turn to its parent, unless that has gone.
        if not self.forked or os.getppid() != self._pid:
            self._client.spool(turn, messages)
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def abandon(self, begun: Future[tuple[TurnRecord, Instructions]]) -> None:
        """Ends a turn whose caller left before it had begun, or it would stay open as long as the app."""
        begun.add_done_callback(lambda done: done.exception() or self.end(done.result()[0], ()))

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return self._tracked(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _tracked(self, future: Future[T]) -> Future[T]:
        self._under_way.add(future)
        future.add_done_callback(self._under_way.discard)
        return future

    def _stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
