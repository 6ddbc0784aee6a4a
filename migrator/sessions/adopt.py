"""`migrator adopt`: sets or corrects a target's default, and pins the sessions that have no pin."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from migrator.core.audit import Actor
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.templates import AmbiguousSlotsError, recover_slots
from migrator.core.turn_reports import Observation
from migrator.core.values import JsonObject
from migrator.rollout.first_default import adopt_default, pin_to_default
from migrator.store import Store, Tx
from migrator.store.batches import chunked, write_in_batches
from migrator.store.tables.shadow_turns import ShadowTurnTable
from migrator.views.sessions import AdoptResult


async def adopt(
    store: Store,
    target: str,
    given: Instructions | PartialInstructions,
    session_ids: Iterable[str],
    actor: Actor,
) -> AdoptResult:
    """Makes the given instructions the target's default, and pins the sessions that have no pin to it.

    A session that has a pin keeps it, even a pin to the default that is being corrected: only a run moves a session.
    """
    default, replaced = await store.write(adopt_default, target, given, actor)
    pinned = await pin_all_to_default(store, target, session_ids)
    await store.write(lambda tx: tx.turn_reports.restart_unhooked_count(target))
    await _recover_observed_slots(store, target)
    if replaced is None:
        ramps = await store.read(lambda tx: tx.ramps.in_force(target))
        return AdoptResult(default.digest, pinned, ramps=tuple(ramps))
    by_digest = await store.read(lambda tx: tx.views.count_pins_by_digest(target))
    return AdoptResult(default.digest, pinned, replaced.digest, by_digest.get(replaced.digest, 0))


async def _recover_observed_slots(store: Store, target: str) -> None:
    """Gives the turns that shadow mode observed the values of their slots, so that a replay has their own prompts."""

    def recover(tx: Tx, session_ids: Iterator[str]) -> None:
        table = ShadowTurnTable(tx.sql)
        for session_id in session_ids:
            if pin := tx.pins.get(target, session_id):
                pinned = tx.instructions.get(pin.digest)
                turns = table.without_slots(target, session_id)
                found = [(turn.id, _observed_slots(pinned, turn.observations)) for turn in turns]
                table.add_slots((turn_id, values) for turn_id, values in found if values)

    observed = await store.read(lambda tx: ShadowTurnTable(tx.sql).sessions(target))
    await write_in_batches(store, observed, recover)


def _observed_slots(pinned: Instructions, observations: list[Observation]) -> JsonObject:
    values: JsonObject = {}
    for observation in observations:
        agent = pinned.agents.get(observation.agent, pinned)
        with suppress(AmbiguousSlotsError):
            values |= recover_slots(agent.prompt, observation.instructions.prompt) or {}
    return values


async def pin_all_to_default(store: Store, target: str, session_ids: Iterable[str]) -> int:
    """Pins the sessions that have no pin to the default, in batches. Returns how many it pinned."""

    def pin(tx: Tx, chunks: Iterator[list[str]]) -> int:
        return sum(pin_to_default(tx, target, chunk, tx.now) for chunk in chunks)

    return sum(await write_in_batches(store, chunked(session_ids), pin))


async def set_baselines(store: Store, target: str, turn_counts: Mapping[str, int], read_at: float) -> None:
    """Records each session's turns so far, so that they no longer count as unhooked."""

    def record(tx: Tx, chunks: Iterator[list[tuple[str, int]]]) -> None:
        for chunk in chunks:
            tx.hook_turns.set_baselines(target, chunk, read_at)

    await write_in_batches(store, chunked(turn_counts.items()), record)
