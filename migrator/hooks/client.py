"""Begins and ends turns, whether or not the store can be reached, and spools those that it cannot store."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from migrator.core.errors import InputError, StoreAwayError, StoreError
from migrator.core.instructions import Instructions
from migrator.core.values import new_id
from migrator.hooks import transactions
from migrator.hooks.batching import Batcher
from migrator.hooks.connection import StoreConnection, TooSlowError
from migrator.hooks.first_pins import RampKnowledge, has_ramps
from migrator.hooks.leases import OpenTurns
from migrator.hooks.log_once import OnceLogger
from migrator.hooks.metadata import SessionMetadata, store_signals_now
from migrator.hooks.remembered_pins import RememberedPins
from migrator.hooks.signals import SignalValue
from migrator.hooks.spool import Spool
from migrator.hooks.spool_delivery import deliver_spool
from migrator.hooks.transactions import BegunTurn, EndedTurn, LoadedPin, TurnOutcome
from migrator.hooks.turn_start import TurnStart
from migrator.store import Tx
from migrator.store.tables.turns import HookVersion, TurnRecord
from migrator.store.upgrade import HOOK_VERSION
from migrator.threads import DaemonThreadPool, resolve_with, uncancellable_future

log = logging.getLogger("migrator.hook")
_UPKEEP_SECONDS = 0.5
_PROBE_SECONDS = 0.1
_SPOOL_WRITERS = 4


class HookClient:
    """Serves the turns of one target.

    The async methods run on the hook's own loop. The others may be called from any thread.
    """

    def __init__(
        self,
        connection: StoreConnection,
        spool: Spool,
        target: str,
        fallback: Instructions | None,
        *,
        needs_pin: bool,
    ) -> None:
        """Without `needs_pin`, a turn begins even if there are no instructions to serve it with."""
        self._needs_pin = needs_pin
        self._connection = connection
        self._spool = spool
        self._target = target
        self._fallback = fallback
        self._beginnings = Batcher(connection.write, self._write_beginnings)
        self._pin_reads = Batcher(connection.read, self.read_pins)
        self._endings = Batcher(connection.write, transactions.end_turns)
        self._signals = Batcher(connection.write, store_signals_now)
        self._open_turns = OpenTurns(connection)
        self._remembered = RememberedPins()
        self._ramps = RampKnowledge(served_blind=self._remembered.served_blind)
        self.version = HookVersion(HOOK_VERSION, socket.gethostname())
        self._can_record_hook_versions = False
        self._begun_by_app_clock: set[str] = set()
        self._log_once = OnceLogger()

    # Opening and closing

    async def open(self, timeout: float, *, even_in_an_outage: bool) -> None:
        """Connects, delivers the spool for up to `timeout` seconds, and starts the background jobs."""
        try:
            await self._connection.connect()
        except StoreAwayError as error:
            if not even_in_an_outage:
                raise
            log.error("%s Starting without the store. If it is not down, check its address.", error)
            self._connection.record_failure(error, unreachable=True)
        self._spool_threads = DaemonThreadPool("migrator-spool", _SPOOL_WRITERS)
        if self._connection.takes_writes:
            # An app that starts with a long spool does not wait for all of it.
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._run_logging_errors(self._refresh_unless_away)
                    await self._run_logging_errors(self._deliver_spool)
        self._background = [
            asyncio.create_task(self._repeat(job, pause))
            for job, pause in (
                (self._recover, _PROBE_SECONDS),
                (self._refresh_unless_away, _UPKEEP_SECONDS),
                (self._renew_leases, _UPKEEP_SECONDS),
                (self._deliver_spool_unless_away, _UPKEEP_SECONDS),
            )
        ]

    async def close(self, timeout: float) -> None:
        """Stops the background jobs and disconnects.

        It first delivers the spool if the store answers, since this process may be the last that can read that
        folder.
        """
        for task in self._background:
            task.cancel()
        await asyncio.wait(self._background)
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(timeout):
                await self._connection.read_in_background(lambda tx: None)
            await self._run_logging_errors(self._deliver_spool)
        if lost := self._spool.count_in_memory():
            log.error("%d turns could be neither stored nor spooled, and are lost.", lost)
        await self._connection.close()
        self._spool_threads.stop()

    # Beginning a turn

    def begin(self, turn: TurnRecord) -> Future[TurnStart]:
        """Opens the turn in the store and gets its instructions.

        If that write fails, the pin is only read. If the read fails too, the pin comes from memory.
        """
        if not self._connection.clock.is_set:
            self._begun_by_app_clock.add(turn.id)
        turn = replace(turn, started_at=self._connection.clock.now(), hook=self.version)
        outcome: Future[TurnStart] = uncancellable_future()
        self._beginnings.add(turn).add_done_callback(partial(self._after_writing, turn, outcome))
        return outcome

    def _write_beginnings(self, tx: Tx, turns: Sequence[TurnRecord]) -> list[BegunTurn]:
        return transactions.begin_turns(
            tx, turns, self._ramps, record_hook_versions=self._can_record_hook_versions
        )

    def read_pins(self, tx: Tx, turns: Sequence[TurnRecord]) -> list[BegunTurn]:
        """Returns the pin that each turn would get, and writes nothing."""
        return transactions.read_pins(tx, turns, self._ramps)

    def remember(self, session_id: str, pinned: LoadedPin) -> None:
        """Remembers a pin that was read from the store, for `from_memory`."""
        self._remembered.remember(session_id, pinned)

    def _after_writing(
        self, turn: TurnRecord, outcome: Future[TurnStart], written: Future[BegunTurn]
    ) -> None:
        if error := written.exception():
            self._log_once.error_if_unexpected(error)
            # A locked or full store can still be read, and a remembered pin may be out of date.
            self._pin_reads.add(turn).add_done_callback(partial(self._after_reading, turn, outcome))
        else:
            resolve_with(outcome, lambda: self._serve(written.result(), is_stored=True))

    def _after_reading(self, turn: TurnRecord, outcome: Future[TurnStart], read: Future[BegunTurn]) -> None:
        def serve() -> TurnStart:
            if error := read.exception():
                return self._serve(self.from_memory(turn, error), is_stored=False)
            return self._serve(read.result(), is_stored=False)

        resolve_with(outcome, serve)

    def from_memory(self, turn: TurnRecord, error: BaseException) -> BegunTurn:
        """Chooses the session's last known pin, or else the app's fallback, or else the last known default."""
        self._log_once.error_if_unexpected(error)
        pinned = self._remembered.get(turn.session_id)
        if pinned is None:
            self._remembered.remember_served_blind(turn.session_id)
        if pinned is None and self._fallback is None:
            pinned = self._remembered.default_for(turn)
            if pinned is None and self._needs_pin:
                hint = "Give `connect` a `fallback`, which is served until the store is back."
                raise StoreError("The store cannot be read, and no pin is known.", hint=hint)
        what = "the last pin seen" if pinned else "the fallback"
        self._log_once.warning(f"The store is unreachable: serving {what}.")
        return transactions.with_pin(turn, pinned)

    def _serve(self, begun: BegunTurn, *, is_stored: bool) -> TurnStart:
        """Returns the turn with its instructions, and starts renewing its lease.

        `is_stored` says whether the write that opens the turn succeeded.
        """
        turn = begun.turn
        pinned = begun.pinned
        instructions = self._fallback
        handover = ""
        if pinned:
            self._remembered.remember(turn.session_id, pinned)
            instructions = pinned.instructions
            handover = pinned.pin.handover
        elif is_stored and instructions:
            self._log_once.warning(
                f"Target {self._target!r} has no default instructions: serving the fallback."
                " To adopt it: migrator init --observed"
            )
        if instructions is None and self._needs_pin:
            raise InputError(
                f"Target {self._target!r} has no default instructions for a new session.",
                hint="Set them with `migrator adopt --instructions FILE`, or give `connect` a fallback.",
            )
        self._open_turns.add(turn, is_stored=is_stored and pinned is not None)
        known = filter(None, (instructions, self._fallback, *self._remembered.stored))
        return TurnStart(turn, instructions, handover, tuple(known), before_default=is_stored and not pinned)

    def warn_of_unfilled_slots(self, start: TurnStart) -> None:
        if start.pinned:
            for slot in start.pinned.required_slots - start.turn.context.keys():
                self._log_once.warning(
                    f"The prompt has a slot {{{{{slot}}}}} that the turn's context does not fill."
                )

    # Ending a turn

    def end(self, turn: TurnRecord, outcome: TurnOutcome) -> Future[None]:
        """Ends the turn and stores its messages. If that fails for any reason, the turn is spooled."""
        ended = self._mark_ended(turn, outcome)
        return self._spool_unless_stored(self._endings.add(ended), partial(self._spool_turn, ended))

    def _spool_unless_stored(self, writing: Future[None], spool: Callable[[], None]) -> Future[None]:
        """Calls `spool` if the write fails. The result is done once one or the other has succeeded."""
        done: Future[None] = uncancellable_future()

        def after_writing(written: Future[None]) -> None:
            if error := written.exception():
                self._log_once.error_if_unexpected(error)
                self._spool_threads.submit(lambda: resolve_with(done, spool))
            else:
                done.set_result(None)

        writing.add_done_callback(after_writing)
        return done

    def end_into_spool(self, turn: TurnRecord, outcome: TurnOutcome) -> None:
        """Ends a turn by spooling it, without the hook's threads. Another connection will deliver it."""
        self._spool_turn(self._mark_ended(turn, outcome))

    def _mark_ended(self, turn: TurnRecord, outcome: TurnOutcome) -> EndedTurn:
        """Stops renewing the turn's lease, and returns the turn as it is to be stored."""
        clock = self._connection.clock
        self._open_turns.remove(turn.id)
        if turn.id in self._begun_by_app_clock:
            self._begun_by_app_clock.discard(turn.id)
            turn = replace(turn, started_at=clock.from_app_time(turn.started_at))
        turn = replace(turn, hook=self.version)  # a turn that came back over HTTP has none
        return EndedTurn(
            turn,
            clock.now(),
            outcome.messages,
            by_app_clock=not clock.is_set,
            failed=outcome.failed,
            notes=outcome.notes,
            signals=outcome.signals,
        )

    def spool(self, ended: EndedTurn) -> Future[None]:
        """Spools a turn that has ended, and that the store did not take."""
        return self._spool_threads.submit(partial(self._spool_turn, ended))

    def _spool_turn(self, ended: EndedTurn) -> None:
        self._spool.write_turn(ended, self._connection.identity)

    # Signals outside a turn

    def signal(self, session_id: str, turn_id: str | None, signal: SignalValue) -> Future[None]:
        """Stores a signal. If that fails for any reason, the signal is spooled."""
        sent = self._mark_sent(session_id, turn_id, signal)
        spool = partial(self._spool.write_metadata, sent, self._connection.identity)
        return self._spool_unless_stored(self._signals.add(sent), spool)

    def signal_into_spool(self, session_id: str, turn_id: str | None, signal: SignalValue) -> None:
        """Spools a signal, without the hook's threads. Another connection will deliver it."""
        self._spool.write_metadata(self._mark_sent(session_id, turn_id, signal), self._connection.identity)

    def _mark_sent(self, session_id: str, turn_id: str | None, signal: SignalValue) -> SessionMetadata:
        clock = self._connection.clock
        return SessionMetadata(
            new_id("s"),
            self._target,
            session_id,
            turn_id,
            clock.now(),
            [signal],
            by_app_clock=not clock.is_set,
        )

    # In the background

    async def store_answers(self) -> bool:
        with suppress(StoreError):
            await asyncio.wrap_future(self._connection.read(lambda tx: None))
            return True
        return False

    async def _repeat(self, job: Callable[[], Awaitable[None]], pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            await self._run_logging_errors(job)

    async def _run_logging_errors(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Exception as error:  # noqa: BLE001 - the job is tried again
            self._log_once.error_if_unexpected(error)

    async def _recover(self) -> None:
        """Probes a store that has failed. Once it is back, writes the leases that it has missed."""
        if self._connection.takes_writes:
            return
        try:
            await self._connection.probe(self._refresh)
        except TooSlowError as error:
            self._log_once.error(f"{error} {error.hint}")
            await asyncio.sleep(_UPKEEP_SECONDS)
        except StoreAwayError:
            await asyncio.sleep(_PROBE_SECONDS)
        except StoreError as error:  # waiting will not fix this one
            self._log_once.error(f"{error} {error.hint}".strip())
            await asyncio.sleep(_UPKEEP_SECONDS)
        else:
            self._log_once.reset()
            await self._open_turns.renew()

    async def _refresh_unless_away(self) -> None:
        """Refreshes what the hook knows of the store, which may find an outage before a turn does."""
        if self._connection.takes_writes:
            try:
                await self._connection.read_in_background(self._refresh)
            except StoreError as error:
                self._connection.record_failure(error)

    def _refresh(self, tx: Tx) -> None:
        """Reads the target's default and ramps, the prompts that it may have had, and what the store can record.

        Like any read, it sets the clock.
        """
        pin = tx.pins.default(self._target)
        known = self._remembered.default
        is_new_default = pin is not None and not (known and known.pin == pin)
        if is_new_default or self._remembered.has_seen_others:
            self._remembered.remember_stored(tx.instructions.known_to(self._target))
        if pin and is_new_default:
            self._remembered.default = LoadedPin(pin, tx.instructions.get(pin.digest))
        self._ramps = replace(self._ramps, store_has_ramps=has_ramps(tx))
        if self._ramps.store_has_ramps:
            self._remembered.remember_ramps(tx.ramps.in_force(self._target), tx.instructions.get)
        self._can_record_hook_versions = tx.sql.has_privilege("INSERT", "turn_hooks")

    async def _renew_leases(self) -> None:
        if self._connection.is_connected:
            await self._open_turns.renew()

    async def _deliver_spool_unless_away(self) -> None:
        if self._connection.takes_writes or self._connection.is_too_slow:
            await self._deliver_spool()

    async def _deliver_spool(self) -> None:
        waiting = self._spool.turns_deliverable_to(self._connection.identity)
        await deliver_spool(self._spool, waiting, self._connection.write_in_background, self._spool_threads)
