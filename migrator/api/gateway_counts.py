"""Says what a target's gateways have done with their requests, for `doctor`."""

from typing import Literal

from migrator.core.gateway import RequestOutcome
from migrator.store import Tx
from migrator.store.tables.gateway import GatewayTable
from migrator.text import plural

_WORDS = {
    RequestOutcome.SERVED: "served their pin",
    RequestOutcome.OBSERVED: "observed in shadow mode",
    RequestOutcome.NO_SESSION: "with no session id",
    RequestOutcome.UNKNOWN_PROMPT: "with an unknown prompt",
    RequestOutcome.SIDE_CALL: "from a side call",
    RequestOutcome.OTHER_ROUTE: "to another route",
    RequestOutcome.UNREADABLE: "that could not be read",
    RequestOutcome.FAULT: "that met a fault in the gateway",
    RequestOutcome.KEY_REFUSED: "whose key the upstream refused",
    RequestOutcome.BEFORE_STORE: "before their replica had reached the store",
}


def describe_gateway(tx: Tx, target: str) -> tuple[Literal["ok", "warning"], str] | None:
    """Returns a status and the last day's counts, or None if no gateway has had a request."""
    stored = GatewayTable(tx.sql).counts(tx.now, target)
    counts = {outcome: stored[outcome] for outcome in RequestOutcome if stored.get(outcome)}
    if not counts:
        return None
    listed = ", ".join(f"{count:,} {_WORDS[outcome]}" for outcome, count in counts.items())
    detail = f"{plural(sum(counts.values()), 'request')} in the last day: {listed}."
    if advice := _advice(counts):
        return "warning", f"{detail} {advice}"
    return "ok", detail


def _advice(counts: dict[RequestOutcome, int]) -> str:
    if RequestOutcome.FAULT in counts:
        return "The gateway's log names the fault. Please report it."
    if RequestOutcome.BEFORE_STORE in counts:
        return (
            "A replica started while the store was away, so requests passed unchanged, whatever their session's pin."
            " To keep requests from such a replica, have your load balancer check `/health?ready`."
        )
    if RequestOutcome.SERVED in counts or RequestOutcome.OBSERVED in counts:
        return ""
    if RequestOutcome.UNKNOWN_PROMPT in counts:
        return "None was part of a turn. Adopt the prompt that the app sends."
    if RequestOutcome.NO_SESSION in counts:
        return "None was part of a turn. Have the app send the header `x-session-id`."
    return ""
