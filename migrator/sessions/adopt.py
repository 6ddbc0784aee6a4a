"""`migrator adopt`: sets or corrects a target's default, and pins the sessions that have no pin."""

from collections.abc import Iterable, Iterator, Mapping

from migrator.core.audit import Actor
from migrator.core.instructions import PartialInstructions
from migrator.rollout.first_default import adopt_default, pin_to_default
from migrator.store import Store, Tx
from migrator.store.batches import chunked, write_in_batches
from migrator.views.sessions import AdoptResult


async def adopt(
    store: Store, target: str, given: PartialInstructions, session_ids: Iterable[str], actor: Actor
) -> AdoptResult:
    """Makes the given instructions the target's default, and pins the sessions that have no pin to it.

    A session that has a pin keeps it, even a pin to the default that is being corrected: only a run moves a session.
    """
    default, replaced = await store.write(adopt_default, target, given, actor)
    pinned = await pin_all_to_default(store, target, session_ids)
    if replaced is None:
        return AdoptResult(default.digest, pinned)
    by_digest = await store.read(lambda tx: tx.views.count_pins_by_digest(target))
    return AdoptResult(default.digest, pinned, replaced.digest, by_digest.get(replaced.digest, 0))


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
