"""Begins and ends turns, whatever state the store is in."""

import asyncio
import copy
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from migrator.core.errors import InputError, StoreError
from migrator.core.instructions import Instructions
from migrator.core.sessions import Pin
from migrator.core.threads import Workers, promise, settle
from migrator.hooks import ledger
from migrator.hooks.ledger import EndedTurn, Pinned
from migrator.hooks.link import Link
from migrator.hooks.spool import Spool
from migrator.store import Tx
from migrator.store.turns import TurnRecord

A = TypeVar("A")
T = TypeVar("T")
Begun = tuple[TurnRecord, Instructions]
log = logging.getLogger("migrator.hook")
_UPKEEP_SECONDS = 0.5
_REMEMBERED_PINS = 100_000


class Client:
    """`begin` and `end` may be called from any thread. All else runs on the hook's own loop."""

    def __init__(self, link: Link, spool: Spool, target: str, fallback: Instructions | None) -> None:
        self._link = link
        self._spool = spool
        self._target = target
        self._fallback = fallback
        self._lock = threading.Lock()
        self._open: dict[str, tuple[TurnRecord, float]] = {}
        """With when each lease is next to be written."""
        self._last_pins: OrderedDict[str, Pin] = OrderedDict()
        self._last_default: Pin | None = None
        self._instructions: dict[str, Instructions] = {}
        self._warned: set[str] = set()

    async def open(self) -> None:
        await self._link.connect()
        self._loop, self._files = asyncio.get_running_loop(), Workers("migrator-spool", 2)
        with suppress(StoreError):
            await self._tend()
        self._upkeep = asyncio.create_task(self._keep_up())

    async def close(self) -> None:
        self._upkeep.cancel()
        await asyncio.wait([self._upkeep])
        with suppress(StoreError):
            await self._deliver_spool()
        await self._link.close()
        self._files.stop()

    def begin(self, turn: TurnRecord) -> Future[Begun]:
        async def unwritten() -> Begun:
            return self._opened(turn, await self._without_writing(turn.session_id), written=False)

        return self._write(partial(ledger.begin, turn=turn), partial(self._opened, turn), unwritten)

    def end(self, ended: EndedTurn) -> Future[None]:
        with self._lock:
            self._open.pop(ended.turn.id, None)
        spool = partial(self._off_the_loop, partial(self._spool.add, ended))
        return self._write(partial(ledger.end, ended=ended), lambda _: None, spool)

    def _write(
        self, work: Callable[[Tx], A], then: Callable[[A], T], otherwise: Callable[[], Coroutine[Any, Any, T]]
    ) -> Future[T]:
        outcome: Future[T] = promise()

        def written(attempt: Future[A]) -> None:
            if isinstance(attempt.exception(), StoreError):
                instead = asyncio.run_coroutine_threadsafe(otherwise(), self._loop)
                instead.add_done_callback(lambda done: settle(outcome, done.result))
            else:
                settle(outcome, lambda: then(attempt.result()))

        self._link.write(work).add_done_callback(written)
        return outcome

    def _opened(self, turn: TurnRecord, pinned: Pinned | None, *, written: bool = True) -> Begun:
        if pinned:
            instructions, handover = pinned.instructions, pinned.pin.handover
        elif self._fallback:
            instructions, handover = copy.deepcopy(self._fallback), ""
        else:
            raise InputError(
                f"Target {self._target!r} has no default instructions for a new session.",
                hint="Set them with `migrator adopt --instructions FILE`, or give `connect` a fallback.",
            )
        for slot in instructions.slots - turn.context.keys() - self._warned:
            self._warned.add(slot)
            log.warning("The prompt has a slot {{%s}} that the turn's context does not fill.", slot)
        turn = ledger.served(turn, pinned)
        with self._lock:
            self._open[turn.id] = turn, time.time() + turn.lease / 3 if pinned and written else 0
            if pinned:
                self._remember(turn.session_id, pinned)
        return turn, instructions.served(turn.context, handover)

    def _remember(self, session_id: str, pinned: Pinned) -> None:
        if pinned.pin.digest not in self._instructions:
            self._instructions[pinned.pin.digest] = copy.deepcopy(pinned.instructions)
        self._last_pins[session_id] = pinned.pin
        self._last_pins.move_to_end(session_id)
        if len(self._last_pins) > _REMEMBERED_PINS:
            self._last_pins.popitem(last=False)

    async def _without_writing(self, session_id: str) -> Pinned | None:
        """A locked or full store can still be read, and what it says outranks anything remembered."""
        try:
            return await self._link.read(lambda tx: ledger.look_up(tx, self._target, session_id))
        except StoreError:
            pin = self._last_pins.get(session_id) or (None if self._fallback else self._last_default)
            if pin is None and self._fallback is None:
                raise
            log.warning(
                "The store is unreachable: serving %s.", "the last pin seen" if pin else "the fallback"
            )
            return Pinned(pin, copy.deepcopy(self._instructions[pin.digest])) if pin else None

    async def store_answers(self) -> bool:
        with suppress(StoreError):
            await self._note_default()
            return True
        return False

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            try:
                await self._link.drop_if_replaced()
                await self._tend()
            except StoreError:
                continue
            except Exception:
                log.exception("The hook's upkeep failed, and will be tried again.")

    async def _tend(self) -> None:
        await self._note_default()
        await self._renew_leases()
        await self._deliver_spool()

    async def _note_default(self) -> None:
        pin = await self._link.read(lambda tx: tx.pins.default(self._target))
        if pin and pin.digest not in self._instructions:
            self._instructions[pin.digest] = await self._link.read(lambda tx: tx.instructions.get(pin.digest))
        self._last_default = pin

    async def _renew_leases(self) -> None:
        now = time.time()
        with self._lock:
            self._open = {id_: held for id_, held in self._open.items() if held[0].lease_until(now) > now}
            due = [turn for turn, at in self._open.values() if at <= now]
        if due:
            await asyncio.wrap_future(
                self._link.write(lambda tx: [ledger.keep_open(tx, turn) for turn in due])
            )
            with self._lock:
                self._open |= {turn.id: (turn, now + turn.lease / 3) for turn in due if turn.id in self._open}

    async def _deliver_spool(self) -> None:
        batches = self._spool.batches()
        while batch := await self._off_the_loop(lambda: next(batches, None)):
            await asyncio.wrap_future(self._link.write(partial(ledger.deliver, batch=batch)))
            await self._off_the_loop(partial(self._spool.remove, batch))

    async def _off_the_loop(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._files.submit(work))
