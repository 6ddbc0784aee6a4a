"""Defines what the gateway can be told to do, and what it can do with a request."""

from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class GatewayOptions:
    """The options of `migrator gateway`."""

    upstream: str = field(repr=False)
    shadow: bool
    max_body: int
    timeout: float
    """How many seconds the upstream may be silent for."""
    lease: float
    """How many seconds a turn waits for a tool's result."""
    ask_usage: bool


class RequestOutcome(StrEnum):
    """What became of one request. The gateway counts each of these, and `doctor` shows the counts."""

    SERVED = "served"
    """It was part of a turn, and got the session's pin."""
    OBSERVED = "observed"
    """It was part of a turn in shadow mode."""
    NO_SESSION = "no_session"
    UNKNOWN_PROMPT = "unknown_prompt"
    SIDE_CALL = "side_call"
    """It was no part of a turn, as a title or a guardrail is not."""
    OTHER_ROUTE = "other_route"
    UNREADABLE = "unreadable"
    FAULT = "fault"
    """The gateway met a bug of its own."""
    KEY_REFUSED = "key_refused"
    BEFORE_STORE = "before_store"
    """It passed unchanged, because its replica had started in an outage and had not yet read the store."""
