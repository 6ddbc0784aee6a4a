"""Keeps the list of a session's requests that await the model. Any of them keeps the session busy.

The list is stored apart from the session's state, since a request is listed before the upstream has accepted its key.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from migrator.core.sessions import Pin
from migrator.core.values import to_json
from migrator.gateway.calls import SessionCall
from migrator.gateway.session_turns import REQUEST_LEASE
from migrator.store import Tx
from migrator.store.tables.gateway import GatewayRow, GatewayTable


def set_in_flight(
    tx: Tx, target: str, rows: Mapping[str, GatewayRow], calls: Sequence[tuple[SessionCall, Pin | None, bool]]
) -> None:
    """Records for each call the pin that it is served, and whether it still awaits the model. The rows are locked."""
    now = tx.now
    by_session: dict[str, dict[str, Any]] = {}
    for call, pin, is_in_flight in calls:
        listed = by_session.setdefault(call.session_id, _running(rows[call.session_id], now))
        listed.pop(call.id, None)
        if is_in_flight:
            served = pin and [pin.digest, pin.run_id, pin.epoch, pin.handover]
            listed[call.id] = {"until": now + REQUEST_LEASE, "pin": served}
    updates = (
        (session_id, to_json(listed), max((one["until"] for one in listed.values()), default=0))
        for session_id, listed in by_session.items()
    )
    GatewayTable(tx.sql).set_requests(target, updates)


def pins_in_flight(row: GatewayRow, now: float) -> dict[str, Pin]:
    """Returns the pin of each request that awaits the model, by the id of its call."""
    return {call_id: Pin(*one["pin"]) for call_id, one in _running(row, now).items() if one["pin"]}


def _running(row: GatewayRow, now: float) -> dict[str, Any]:
    return {call_id: one for call_id, one in json.loads(row.requests).items() if one["until"] > now}
