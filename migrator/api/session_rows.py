"""Makes the rows of a list of sessions."""

from collections.abc import Sequence
from dataclasses import replace

from migrator.core.sessions import Activity, SessionInfo, SessionState
from migrator.store import Tx
from migrator.views.sessions import SessionRow

NO_STATE = SessionState(None, 0, False, None)
"""The state of a session that is read from an external source before there is a store."""


def builtin_infos(tx: Tx, target: str, session_ids: Sequence[str]) -> list[SessionInfo]:
    """Returns what the built-in source lists about these sessions."""
    differing = tx.hook_turns.count_differing_turns(target, session_ids)
    infos = tx.views.session_infos(target, session_ids)
    return [replace(info, unhooked=differing.get(info.id, 0)) for info in infos]


def session_rows(tx: Tx, target: str, page: list[SessionInfo]) -> list[SessionRow]:
    """Joins what a source lists about sessions with what the store knows about them."""
    session_ids = [info.id for info in page]
    states = tx.turns.session_states(tx.now, target, session_ids)
    attributes = tx.attributes.many(target, session_ids) if page else {}
    return [session_row(info, states[info.id], attributes.get(info.id, {})) for info in page]


def session_row(info: SessionInfo, state: SessionState, attributes: dict[str, str]) -> SessionRow:
    return SessionRow(
        info.id,
        _activity(info, state),
        info.turns,
        state.pin.digest if state.pin else None,
        state.served,
        info.active_at,
        info.unhooked,
        info.problem,
        attributes,
    )


def _activity(info: SessionInfo, state: SessionState) -> Activity:
    if state.turn_open or info.busy:
        return Activity.BUSY
    if info.waiting:
        return Activity.WAITING
    return Activity.IDLE
