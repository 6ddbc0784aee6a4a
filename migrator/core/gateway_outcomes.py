"""Names what the gateway can do with a request. It counts each of these, and `doctor` shows the counts."""

from enum import StrEnum


class RequestOutcome(StrEnum):
    """What became of one request to the gateway."""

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
