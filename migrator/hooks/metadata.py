"""Stores sessions' attributes and signals. A store without their tables or grants takes the rest of a turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from migrator.hooks.signals import SignalValue
from migrator.store import Tx
from migrator.store.tables.signals import SignalRow
from migrator.store.tables.turns import TurnRecord


@dataclass(frozen=True, slots=True)
class SessionMetadata:
    """What one turn, or one signal sent outside a turn, says about a session. Storing it twice does no harm."""

    id: str
    target: str
    session_id: str
    turn_id: str | None
    at: float
    """When the turn began, or when the signal was sent."""
    signals: Sequence[SignalValue] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    failed: bool = False
    by_app_clock: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.signals or self.attributes or self.failed)


def store_attributes(tx: Tx, turns: Sequence[TurnRecord]) -> None:
    """Stores the attributes of those of the turns that are open."""
    described = [turn for turn in turns if turn.attributes]
    if described and tx.sql.has_privilege("INSERT", "attributes"):
        tx.attributes.set_from_open_turns(described)


def store_signals(tx: Tx, batch: Sequence[SessionMetadata]) -> None:
    """Stores the signals, among which is a turn's failure."""
    failed = [one.turn_id for one in batch if one.failed and one.turn_id]
    if failed and tx.sql.has_privilege("INSERT", "failed_turns"):
        tx.turns.record_failures(failed)
    rows = [
        SignalRow(f"{one.id}:{index}", one.target, one.session_id, one.turn_id, name, value, one.at)
        for one in batch
        for index, (name, value) in enumerate(one.signals)
    ]
    if rows and tx.sql.has_privilege("INSERT", "signals"):
        tx.signals.add(rows)


def store_signals_now(tx: Tx, batch: Sequence[SessionMetadata]) -> list[None]:
    """Stores signals that have just been sent outside a turn."""
    now = tx.now
    store_signals(tx, [replace(one, at=now) for one in batch])
    return [None] * len(batch)


def store_late_metadata(tx: Tx, batch: Sequence[SessionMetadata]) -> None:
    """Stores what has waited in a spool. An attribute that has been set since then keeps its newer value."""
    described = [(one.target, one.session_id, one.attributes, one.at) for one in batch if one.attributes]
    if described and tx.sql.has_privilege("INSERT", "attributes"):
        tx.attributes.set_as_of(described)
    store_signals(tx, batch)
