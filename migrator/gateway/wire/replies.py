"""Follows a reply as its bytes are relayed, and says at the end what it was."""

from dataclasses import dataclass
from typing import Literal

from migrator.core.messages import Message, ToolCall

Ending = Literal["whole", "cut_short", "error", "unread"]


@dataclass(frozen=True, slots=True)
class FollowedReply:
    """What a reply held, under the app's own names for its tools. Only a `whole` one has messages."""

    ending: Ending
    """`cut_short` if the bytes stop before the API's own end, `error` if the API reported one in the body, and
    `unread` if it is too large, in an unknown encoding or shape, or still queued in the background."""
    messages: tuple[Message, ...] = ()
    tokens: int = 0
    response_id: str = ""
    open_calls: tuple[ToolCall, ...] = ()
    """The calls that await the app, those of built-in tools that the app runs and requests for approval too."""
    paused: bool = False
    """Whether the model paused without a call, and expects to be asked to go on."""


class ReplyFollower:
    """Follows one reply whose status is 2xx. No method raises, whatever the bytes."""

    def feed(self, chunk: bytes) -> bytes:
        """Takes the next bytes from the upstream, and returns those to send on: the same, unless it edits."""
        raise NotImplementedError

    @property
    def has_last_event(self) -> bool:
        """Whether a stream's last event has been fed. A client may act on it before the connection ends."""
        raise NotImplementedError

    def flush(self) -> bytes:
        """Returns what was held back for editing. Call it once the upstream has no more."""
        raise NotImplementedError

    def result(self) -> FollowedReply:
        """Reads what has been fed so far."""
        raise NotImplementedError
