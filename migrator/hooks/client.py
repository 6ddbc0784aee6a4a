"""Begins and ends turns, whatever state the store is in."""

import asyncio
import copy
import logging
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from migrator.core.errors import InputError, StoreAwayError, StoreError
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.hooks import transactions
from migrator.hooks.batching import Batcher
from migrator.hooks.connection import StoreConnection, TooSlowError
from migrator.hooks.delivery import deliver_spool
from migrator.hooks.leases import OpenTurns
from migrator.hooks.memory import RememberedPins
from migrator.hooks.spool import Spool
from migrator.hooks.transactions import BegunTurn, EndedTurn, Pinned
from migrator.store import Tx
from migrator.store.tables.turns import HookVersion, TurnRecord
from migrator.store.upgrade import HOOK_VERSION
from migrator.threads import Workers, promise, settle

Begun = tuple[TurnRecord, Instructions]
log = logging.getLogger("migrator.hook")
_UPKEEP_SECONDS = 0.5
_PROBE_SECONDS = 0.1
_SPOOL_WRITERS = 4


class Client:
    """`begin` and `end` may be called from any thread. All else runs on the hook's own loop."""

    def __init__(
        self, link: StoreConnection, spool: Spool, target: str, fallback: Instructions | None
    ) -> None:
        self._link = link
        self._spool = spool
        self._target = target
        self._fallback = fallback
        self._beginnings = Batcher(link.write, self._write_beginnings)
        self._look_ups = Batcher(link.read, transactions.look_up)
        self._endings = Batcher(link.write, transactions.end)
        self._open_turns = OpenTurns(link)
        self._remembered = RememberedPins()
        self._version = HookVersion(HOOK_VERSION, socket.gethostname())
        self._store_keeps_versions = False
        self._begun_by_app_clock: set[str] = set()
        self._said: set[str] = set()

    # Opening and closing

    async def open(self, timeout: float, *, even_in_an_outage: bool) -> None:
        try:
            await self._link.connect()
        except StoreAwayError as error:
            if not even_in_an_outage:
                raise
            log.error("%s Starting without it. If it is not down, its address is wrong.", error)
            self._link.note_failure(error, unreachable=True)
        self._files = Workers("migrator-spool", _SPOOL_WRITERS)
        if self._link.takes_writes:
            # An app that starts with a long spool does not wait for all of it.
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._guarded(self._look_at_store)
                    await self._guarded(self._deliver_spool)
        self._background = [
            asyncio.create_task(self._repeat(job, pause))
            for job, pause in (
                (self._recover, _PROBE_SECONDS),
                (self._look_at_store, _UPKEEP_SECONDS),
                (self._renew_leases, _UPKEEP_SECONDS),
                (self._deliver_spool_unless_away, _UPKEEP_SECONDS),
            )
        ]

    async def close(self, timeout: float) -> None:
        """Delivers the spool if the store answers, since this process may be the last to have it."""
        for task in self._background:
            task.cancel()
        await asyncio.wait(self._background)
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(timeout):
                await self._link.read_in_background(lambda tx: None)
            await self._guarded(self._deliver_spool)
        if lost := self._spool.count_in_memory():
            log.error("%d turns could be neither stored nor spooled, and are lost.", lost)
        await self._link.close()
        self._files.stop()

    # A turn's beginning: by a write; failing that, by a read; failing that, from memory

    def begin(self, turn: TurnRecord) -> Future[Begun]:
        if not self._link.clock.is_set:
            self._begun_by_app_clock.add(turn.id)
        turn = replace(turn, started_at=self._link.clock.now(), hook=self._version)
        outcome: Future[Begun] = promise()
        self._beginnings.add(turn).add_done_callback(partial(self._after_writing, turn, outcome))
        return outcome

    def _write_beginnings(self, tx: Tx, turns: Sequence[TurnRecord]) -> list[BegunTurn]:
        return transactions.begin(tx, turns, note_hooks=self._store_keeps_versions)

    def _after_writing(self, turn: TurnRecord, outcome: Future[Begun], written: Future[BegunTurn]) -> None:
        if error := written.exception():
            self._report(error)
            # A locked or full store can still be read, and what it says outranks anything remembered.
            self._look_ups.add(turn).add_done_callback(partial(self._after_reading, turn, outcome))
        else:
            settle(outcome, lambda: self._serve(written.result(), is_stored=True))

    def _after_reading(self, turn: TurnRecord, outcome: Future[Begun], read: Future[BegunTurn]) -> None:
        def serve() -> Begun:
            error = read.exception()
            return self._serve(self._from_memory(turn, error) if error else read.result(), is_stored=False)

        settle(outcome, serve)

    def _from_memory(self, turn: TurnRecord, error: BaseException) -> BegunTurn:
        self._report(error)
        pinned = self._remembered.of(turn.session_id)
        if pinned is None and self._fallback is None:
            pinned = self._remembered.default
            if pinned is None:
                hint = "Give `connect` a fallback, to serve until it is back."
                raise StoreError("The store cannot be read, and no pin is known.", hint=hint)
        what = "the last pin seen" if pinned else "the fallback"
        self._say_once(logging.WARNING, f"The store is unreachable: serving {what}.")
        return transactions.served(turn, pinned)

    def _serve(self, begun: BegunTurn, *, is_stored: bool) -> Begun:
        turn = begun.turn
        if pinned := begun.pinned:
            self._remembered.remember(turn.session_id, pinned)
        instructions = pinned.instructions if pinned else self._fallback
        if pinned is None and is_stored and instructions:
            self._say_once(
                logging.WARNING, f"Target {self._target!r} has no default instructions: serving the fallback."
            )
        if instructions is None:
            raise InputError(
                f"Target {self._target!r} has no default instructions for a new session.",
                hint="Set them with `migrator adopt --instructions FILE`, or give `connect` a fallback.",
            )
        for slot in instructions.slots - turn.context.keys():
            unfilled = f"The prompt has a slot {{{{{slot}}}}} that the turn's context does not fill."
            self._say_once(logging.WARNING, unfilled)
        self._open_turns.add(turn, is_stored=is_stored and pinned is not None)
        # A copy, so that an app which edits its tools edits no other turn's.
        return turn, copy.deepcopy(instructions).served(turn.context, pinned.pin.handover if pinned else "")

    # A turn's end: into the store or, whatever goes wrong, into the spool

    def end(self, turn: TurnRecord, messages: tuple[Message, ...]) -> Future[None]:
        ended = self._ended(turn, messages)
        outcome: Future[None] = promise()

        def after_writing(written: Future[None]) -> None:
            if error := written.exception():
                self._report(error)
                self._files.submit(lambda: settle(outcome, partial(self._add_to_spool, ended)))
            else:
                outcome.set_result(None)

        self._endings.add(ended).add_done_callback(after_writing)
        return outcome

    def spool(self, turn: TurnRecord, messages: tuple[Message, ...]) -> None:
        """Ends a turn without the hook's threads, for another connection to deliver."""
        self._add_to_spool(self._ended(turn, messages))

    def _ended(self, turn: TurnRecord, messages: tuple[Message, ...]) -> EndedTurn:
        clock = self._link.clock
        self._open_turns.remove(turn.id)
        if turn.id in self._begun_by_app_clock:
            self._begun_by_app_clock.discard(turn.id)
            turn = replace(turn, started_at=clock.from_app_time(turn.started_at))
        turn = replace(turn, hook=self._version)  # one that came back over HTTP has lost it
        return EndedTurn(turn, clock.now(), messages, by_app_clock=not clock.is_set)

    def _add_to_spool(self, ended: EndedTurn) -> None:
        self._spool.add(ended, self._link.identity)

    # In the background

    async def store_answers(self) -> bool:
        with suppress(StoreError):
            await asyncio.wrap_future(self._link.read(lambda tx: None))
            return True
        return False

    async def _repeat(self, job: Callable[[], Awaitable[None]], pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            await self._guarded(job)

    async def _guarded(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Exception as error:  # noqa: BLE001 - the job is tried again
            self._report(error)

    async def _recover(self) -> None:
        if self._link.takes_writes:
            return
        try:
            await self._link.probe(self._look)
        except TooSlowError as error:
            self._say_once(logging.ERROR, f"{error} {error.hint}")
            await asyncio.sleep(_UPKEEP_SECONDS)
        except StoreAwayError:
            await asyncio.sleep(_PROBE_SECONDS)
        except StoreError as error:  # waiting will not mend this one
            self._say_once(logging.ERROR, f"{error} {error.hint}".strip())
            await asyncio.sleep(_UPKEEP_SECONDS)
        else:
            self._said.clear()
            await self._open_turns.renew()

    async def _look_at_store(self) -> None:
        """Keeps the clock, the default and the store's features current, and may meet an outage before a turn does."""
        if self._link.takes_writes:
            try:
                await self._link.read_in_background(self._look)
            except StoreError as error:
                self._link.note_failure(error)

    def _look(self, tx: Tx) -> None:
        pin = tx.pins.default(self._target)
        known = self._remembered.default
        if pin and not (known and known.pin == pin):
            self._remembered.default = Pinned(pin, tx.instructions.get(pin.digest))
        self._store_keeps_versions = tx.sql.may("INSERT", "turn_hooks")

    async def _renew_leases(self) -> None:
        if self._link.is_connected:
            await self._open_turns.renew()

    async def _deliver_spool_unless_away(self) -> None:
        if self._link.takes_writes or self._link.is_too_slow:
            await self._deliver_spool()

    async def _deliver_spool(self) -> None:
        link = self._link
        await deliver_spool(
            self._spool, self._spool.turns_for(link.identity), link.write_in_background, self._files
        )

    def _report(self, error: BaseException) -> None:
        """Logs a fault that is not the store's. Its message may quote a conversation, so only its type is given."""
        if not isinstance(error, StoreError):
            kind = f"{type(error).__module__}.{type(error).__name__}"
            self._say_once(
                logging.ERROR, f"The hook met an unexpected {kind}. Turns go on, and none is lost."
            )

    def _say_once(self, level: int, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.log(level, "%s", text)
