"""Runs the client on a thread and event loop of its own.

One client then serves async and sync apps alike, and leases are renewed even while an app blocks its own loop.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from migrator.config.settings import DEFAULT_STORE
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions
from migrator.core.sessions import check_session_id
from migrator.hooks.client import HookClient
from migrator.hooks.connection import StoreConnection
from migrator.hooks.log_once import OnceLogger
from migrator.hooks.signals import SentSignal, SignalValue, TurnSignals, read_signal
from migrator.hooks.spool import Spool
from migrator.hooks.transactions import TurnOutcome
from migrator.hooks.turn_start import TurnStart
from migrator.store import Tx, absolute_url
from migrator.store.tables.turns import TurnRecord

T = TypeVar("T")


class HookRunner:
    """Owns the hook's thread and its client, and guards them against use after a close or a fork."""

    def __init__(
        self,
        store: str | None,
        target: str,
        fallback: Instructions | str | None,
        timeout: float,
        spool: str | Path | None,
        *,
        needs_pin: bool = True,
    ) -> None:
        url = absolute_url(store or os.environ.get("MIGRATOR_STORE") or DEFAULT_STORE, Path.cwd())
        if isinstance(fallback, str):
            fallback = Instructions(fallback)
        self.target = target
        self._timeout = timeout
        self.warn = OnceLogger().warning
        self.connection = StoreConnection(url, timeout)
        self._spool = Spool.of_hook(url, Path(spool) if spool else None)
        self.client = HookClient(self.connection, self._spool, target, fallback, needs_pin=needs_pin)
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._closed = False
        self._pending: set[Future[Any]] = set()

    def open(self, *, even_in_an_outage: bool = False) -> None:
        """Starts the thread and connects.

        A wrong password, database or host name raises StoreError, even with `even_in_an_outage`.
        """
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="migrator-hook", daemon=True)
        self._thread.start()
        try:
            self._submit(self.client.open(self._timeout, even_in_an_outage=even_in_an_outage)).result()
        except BaseException:
            self._stop()
            raise

    def close(self) -> None:
        """Waits for the turns that are beginning or ending, closes the client, and stops the thread."""
        if self.forked:  # the threads are the parent's
            return
        with self._lock:
            if self._closed:
                return
            self._closed = True
        wait(self._pending.copy())
        try:
            self._submit(self.client.close(self._timeout)).result()
        finally:
            self._stop()

    @property
    def forked(self) -> bool:
        """Whether this process is a child of the one that connected."""
        return os.getpid() != self._pid

    def store_answers(self) -> Future[bool]:
        return self._submit(self.client.store_answers())

    def read(self, work: Callable[[Tx], T]) -> Future[T]:
        """Reads the store within a turn's time limit."""
        return self.connection.read(work)

    def now(self) -> float:
        """Returns the estimated time by the store's clock."""
        return self.connection.clock.now()

    def count_spooled(self) -> int:
        return self._spool.count()

    def begin(self, turn: TurnRecord) -> Future[TurnStart]:
        if self.forked:
            raise InputError(
                "The hook was connected before this process forked.", hint="Connect in each worker."
            )
        with self._lock:
            if self._closed:
                raise InputError(
                    "A turn cannot begin, because the hook's connection is closed.",
                    hint="Keep it open for as long as the app serves turns, or connect again.",
                )
            return self._track(self.client.begin(turn))

    def serve(self, start: TurnStart) -> Instructions:
        """Returns a turn's instructions with their slots filled, and warns of any that the turn does not fill."""
        self.client.warn_of_unfilled_slots(start)
        return start.served()

    def end(self, turn: TurnRecord, outcome: TurnOutcome) -> Future[None]:
        """Ends a turn. If the connection is closed or belongs to a parent process, the turn is spooled."""
        if not self.forked:
            with self._lock:
                if not self._closed:
                    return self._track(self.client.end(turn, outcome))
        # A child leaves an inherited turn for its parent to end, unless the parent has exited.
        if not self.forked or os.getppid() != self._pid:
            self.client.end_into_spool(turn, outcome)
        return _already_done()

    def signals_of(self, turn: TurnRecord) -> TurnSignals:
        """Returns a collector for a turn's signals. Any that comes after the turn's end is sent by itself."""
        return TurnSignals(self.warn, partial(self._send, turn.session_id, turn.id))

    def signal(self, session_id: str, name: object, value: object) -> SentSignal:
        """Sends a signal about the session's latest turn. A bad one is dropped with a warning."""
        try:
            check_session_id(session_id)
        except ValueError as error:
            self.warn(f"One signal is dropped: {error}.")
            return SentSignal(_already_done())
        signal = read_signal(name, value, self.warn)
        if signal is None:
            return SentSignal(_already_done())
        return SentSignal(self._send(session_id, None, signal))

    def _send(self, session_id: str, turn_id: str | None, signal: SignalValue) -> Future[None]:
        """Sends a signal. If the connection is closed or belongs to a parent process, the signal is spooled."""
        if not self.forked:
            with self._lock:
                if not self._closed:
                    return self._track(self.client.signal(session_id, turn_id, signal))
        self.client.signal_into_spool(session_id, turn_id, signal)
        return _already_done()

    def abandon(self, begun: Future[TurnStart]) -> None:
        """Ends a turn whose caller left while it was beginning. Otherwise it would stay open as long as the app runs."""

        def end_if_begun(done: Future[TurnStart]) -> None:
            if not done.exception():
                self.end(done.result().turn, TurnOutcome(failed=True))

        begun.add_done_callback(end_if_begun)

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return self._track(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _track(self, future: Future[T]) -> Future[T]:
        """Makes `close` wait for the future."""
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def _stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _already_done() -> Future[None]:
    done: Future[None] = Future()
    done.set_result(None)
    return done
