"""Keeps the gateway's sessions in the store or, while that is down, in memory and the spool."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from migrator.core.errors import StoreError
from migrator.core.instructions import Instructions
from migrator.core.sessions import Pin
from migrator.gateway.arrivals import Arrival, Arrivals, arrive
from migrator.gateway.calls import SessionCall
from migrator.gateway.in_flight import set_in_flight
from migrator.gateway.known_prompts import KnownPrompts
from migrator.gateway.remembered_states import RememberedStates
from migrator.gateway.session_state import GatewayState
from migrator.gateway.session_turns import REQUEST_LEASE, SessionTurns
from migrator.gateway.transactions import SETTLING_SECONDS, SessionChange, change_sessions
from migrator.hooks.batching import MAX_BATCH_TURNS, Batcher
from migrator.hooks.client_thread import HookRunner
from migrator.hooks.log_once import OnceLogger
from migrator.hooks.transactions import EndedTurn, LoadedPin
from migrator.store import Tx
from migrator.store.tables.gateway import GatewayRow, GatewayTable

_RENEWAL_SECONDS = REQUEST_LEASE / 3
_QUICK_RENEWAL_SECONDS = 1.0
_MOST_UNSAVED = 20_000


class GatewaySessions:
    """The sessions of one target. Its methods run on the gateway's event loop, and none fails with the store."""

    def __init__(self, runner: HookRunner, lease: float, on_ended: Callable[[EndedTurn], None]) -> None:
        self.known = KnownPrompts(runner.target)
        self._runner = runner
        self._lease = lease
        self._on_ended = on_ended
        self._states = RememberedStates()
        self._instructions: dict[str, Instructions] = {}
        self._in_flight: dict[str, tuple[SessionCall, float]] = {}
        """The calls that await the model, each with when its lease is next renewed."""
        self._accepted: set[str] = set()
        """The ids of the calls whose reply has begun."""
        self._sure_from = 0.0
        self._log_once = OnceLogger()
        arrivals = Arrivals(runner.client, self.known, self._states.get_unsaved)
        connection = runner.connection
        self._arrivals = Batcher(connection.write, partial(self._with_instructions, arrivals.write))
        self._looks = Batcher(connection.read, partial(self._with_instructions, arrivals.read))
        self._changes = Batcher(connection.write, self._write_changes)
        self._releases = Batcher(connection.write, self._write_releases)

    def instructions_of(self, pin: Pin | None) -> Instructions | None:
        """Returns the instructions of a pin that an arrival has named. They are shared, and must not be edited."""
        return self._instructions.get(pin.digest) if pin else None

    async def look(self, call: SessionCall) -> Arrival:
        """Finds what the call would be served, and writes nothing."""
        try:
            arrival = await asyncio.wrap_future(self._looks.add(call))
        except StoreError:
            return self._arrive_from_memory(call)
        return self._remember(call, arrival)

    async def arrive(self, call: SessionCall) -> Arrival:
        """Finds what the call is to be served, and keeps its session busy until `finish` or `release`."""
        try:
            return self._remember(call, await asyncio.wrap_future(self._arrivals.add(call)))
        except StoreError:  # a locked or full store can still be read
            return await self.look(call)

    def keep_busy(self, call: SessionCall) -> None:
        """Has `keep_up` renew the call's lease, until `finish` or `release`."""
        # In a new session, the turn of a guardrail may begin meanwhile, and must not end before this one's does.
        is_unseen = not call.is_marked_busy and call.id not in self._accepted
        pause = _QUICK_RENEWAL_SECONDS if is_unseen else _RENEWAL_SECONDS
        self._in_flight[call.id] = call, time.monotonic() + pause

    async def accept(self, call: SessionCall) -> None:
        """Opens the turn of a call whose reply has begun."""
        self._accepted.add(call.id)
        self.keep_busy(call)
        await self._change(call.session_id, lambda turns: turns.accept(call), call, is_in_flight=True)

    async def finish(self, call: SessionCall, apply: Callable[[SessionTurns], None]) -> None:
        """Stores or spools what has come of a call."""
        self._in_flight.pop(call.id, None)
        self._accepted.discard(call.id)
        await self._change(call.session_id, apply, call)

    async def release(self, call: SessionCall) -> None:
        """Forgets a call that is to leave nothing behind."""
        self._in_flight.pop(call.id, None)
        try:
            await asyncio.wrap_future(self._releases.add((call, False)))
        except StoreError:
            return  # its lease runs out

    # Upkeep

    async def keep_up(self) -> None:
        """Renews leases, saves what an outage has left in memory, and ends the turns that nobody goes on with."""
        connection = self._runner.connection
        if not connection.takes_writes:
            self._note_outage()
            await self._spool_unsaved(keep=_MOST_UNSAVED)
            return
        await self._renew_leases()
        while self._states.unsaved and connection.takes_writes:
            unsaved = list(self._states.unsaved)[:MAX_BATCH_TURNS]
            if not all(await asyncio.gather(*(self._save(one, _change_nothing) for one in unsaved))):
                break
        due = await asyncio.wrap_future(connection.read(self._read_upkeep))
        if self._is_sure:
            await asyncio.gather(*(self._save(session_id, SessionTurns.end_expired) for session_id in due))

    async def close(self) -> None:
        """Saves the turns that are open only in this process or, if the store is still down, spools them."""
        unsaved = self._states.unsaved
        await asyncio.gather(*(self._save(session_id, _change_nothing) for session_id in list(unsaved)))
        await self._spool_unsaved(keep=0)

    async def _spool_unsaved(self, keep: int) -> None:
        """Forgets all but the newest of the states that the store has not taken, and spools their open turns."""
        unsaved = self._states.unsaved
        while len(unsaved) > keep:
            oldest = next(iter(unsaved))
            await self._change_in_memory(oldest, SessionTurns.end_all)
            unsaved.pop(oldest, None)

    async def _renew_leases(self) -> None:
        now = time.monotonic()
        due = [call for call, renew_at in self._in_flight.values() if renew_at <= now]
        await asyncio.gather(*map(self._renew_lease, due))

    async def _renew_lease(self, call: SessionCall) -> None:
        if call.id not in self._in_flight:
            return
        self.keep_busy(call)
        if call.id in self._accepted:
            await self._save(call.session_id, lambda turns: turns.renew(call), call, is_in_flight=True)
        else:
            await asyncio.wrap_future(self._releases.add((call, True)))

    def _read_upkeep(self, tx: Tx) -> list[str]:
        self.known.refresh(tx)
        return GatewayTable(tx.sql).due(tx.now, self._runner.target, MAX_BATCH_TURNS)

    # With the store

    def _with_instructions(
        self,
        look_up: Callable[[Tx, Sequence[SessionCall]], list[Arrival]],
        tx: Tx,
        calls: Sequence[SessionCall],
    ) -> list[Arrival]:
        if any(not call.prompt for call in calls):  # its prompt may have been adopted a moment ago
            self.known.refresh(tx)
        arrivals = look_up(tx, calls)
        digests = {pin.digest for one in arrivals for pin in (one.pin, one.session_pin) if pin}
        for digest in digests.difference(self._instructions):
            self._instructions[digest] = tx.instructions.get(digest)
        return arrivals

    def _remember(self, call: SessionCall, arrival: Arrival) -> Arrival:
        if arrival.state:
            self._states.remember_saved(call.session_id, arrival.state)
        if pin := arrival.session_pin:
            self._runner.client.remember(call.session_id, LoadedPin(pin, self._instructions[pin.digest]))
        return arrival

    async def _change(
        self,
        session_id: str,
        apply: Callable[[SessionTurns], None],
        call: SessionCall,
        *,
        is_in_flight: bool = False,
    ) -> None:
        if not await self._save(session_id, apply, call, is_in_flight=is_in_flight):
            await self._change_in_memory(session_id, apply)

    async def _save(
        self,
        session_id: str,
        apply: Callable[[SessionTurns], None],
        call: SessionCall | None = None,
        *,
        is_in_flight: bool = False,
    ) -> bool:
        """Applies a change in the store, and returns whether that worked."""
        ended: list[EndedTurn] = []

        def apply_and_note(turns: SessionTurns) -> None:
            before = len(turns.ended)
            apply(turns)
            ended[:] = [end for _, end in turns.ended[before:]]

        change = SessionChange(
            session_id, apply_and_note, call, is_in_flight, self._states.get_unsaved(session_id)
        )
        try:
            state = await asyncio.wrap_future(self._changes.add(change))
        except Exception as error:  # noqa: BLE001 - the turn is spooled, whatever has gone wrong
            self._log_once.error_if_unexpected(error)
            self._note_outage()
            return False
        self._states.remember_saved(session_id, state, includes=change.unsaved)
        for one in ended:
            self._on_ended(one)
        return True

    def _write_changes(self, tx: Tx, changes: Sequence[SessionChange]) -> list[str]:
        return change_sessions(tx, self._runner.target, changes, lease=self._lease, is_sure=self._is_sure)

    def _write_releases(self, tx: Tx, calls: Sequence[tuple[SessionCall, bool]]) -> list[None]:
        """Renews or ends the leases of calls that have no turn. A session that has no row is given none."""
        target = self._runner.target
        table = GatewayTable(tx.sql)
        existing = list(table.many(target, [call.session_id for call, _ in calls]))
        table.lock(target, existing)
        rows = table.many(target, existing)
        with_rows = [(call, call.pin, goes_on) for call, goes_on in calls if call.session_id in rows]
        set_in_flight(tx, target, rows, with_rows)
        return [None] * len(calls)

    # Without the store

    @property
    def _is_sure(self) -> bool:
        """Whether the last outage is so long ago that the other replicas should have delivered their spools."""
        return time.monotonic() >= self._sure_from

    def _note_outage(self) -> None:
        self._sure_from = time.monotonic() + SETTLING_SECONDS

    def _arrive_from_memory(self, call: SessionCall) -> Arrival:
        self._note_outage()
        pinned = self._runner.client.from_memory(call.record, StoreError("The store is unreachable.")).pinned
        if pinned:
            self._instructions.setdefault(pinned.pin.digest, pinned.instructions)
        pin = pinned.pin if pinned else None
        row = GatewayRow(state=self._states.get(call.session_id))
        return replace(arrive(call, row, "", pin, self._runner.now()), state="")

    async def _change_in_memory(self, session_id: str, apply: Callable[[SessionTurns], None]) -> None:
        state = GatewayState.decode(self._states.get(session_id))
        turns = SessionTurns(state, self._runner.now(), self._lease, is_sure=False)
        apply(turns)
        self._states.unsaved[session_id] = state.encode()
        for _, ended in turns.ended:
            await asyncio.wrap_future(self._runner.client.spool(ended))
            self._on_ended(ended)


def _change_nothing(turns: SessionTurns) -> None:
    """Makes no change. Saving with it only merges this replica's unsaved state into the store's."""
