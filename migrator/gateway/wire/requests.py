"""Reads a request to a model API, and rewrites it."""

from collections.abc import Iterable
from dataclasses import dataclass

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.model_settings import Api
from migrator.gateway.wire.prompts import PromptMatch
from migrator.gateway.wire.replies import ReplyFollower
from migrator.hooks.agent_changes import Changes


class UnreadableRequestError(ValueError):
    """A body is not a request of its API. The message never quotes content."""


@dataclass(frozen=True, slots=True)
class RewrittenRequest:
    """A request as it goes to the upstream."""

    body: bytes
    """The very bytes that came, if nothing changed."""
    sent: Instructions
    """What the body now holds, for `OpenTurn.check`."""
    beta: str
    """A value to add to the `anthropic-beta` header, or ""."""
    edits_reply: bool
    """Whether the reply may be edited. If so, ask for it uncompressed, and drop its `content-length`."""

    def follow(self, content_type: str, content_encoding: str = "") -> ReplyFollower:
        """Returns a follower for the reply that has these headers."""
        raise NotImplementedError


class ModelRequest:
    """A request to a model API, as the app sent it."""

    api: Api
    body: bytes
    streams: bool
    only_new_items: bool
    """Whether the upstream keeps the history, so that `history` is only what is new."""
    previous_response_id: str
    conversation_id: str
    session_id: str
    """The session that the body names, as the Claude Agent SDK's does, or ""."""
    prompt: str
    """All the system text before the history, with a blank line between its parts."""
    history: list[Message]
    """The messages after the prompt, read on first use. One that cannot be read becomes a note."""
    tail: list[Message]
    """The end of `history`, after the last reply. It costs less than all of it."""

    def find_prompt(self, templates: Iterable[str]) -> PromptMatch | None:
        """Finds the longest of the known prompts. Raises AmbiguousSlotsError if it fits in more than one way."""
        raise NotImplementedError

    def instructions(self, match: PromptMatch | None = None) -> Instructions:
        """Returns the app's own prompt (all of `prompt` if there is no match), functions and model settings."""
        raise NotImplementedError

    def rewrite(
        self, match: PromptMatch | None, changes: Changes, *, moved: bool = False, ask_usage: bool = False
    ) -> RewrittenRequest:
        """Makes the changes. `rewrite(None, Changes())` changes nothing, and serves to follow the reply.

        `moved` says that the session has had other instructions, so its signed thinking may no longer fit.
        `ask_usage` asks a chat stream for its tokens, and hides that chunk from an app that did not.
        """
        raise NotImplementedError


def api_of(path: str) -> Api | None:
    """Returns the API that a POST to this path calls, or None for any other route."""
    raise NotImplementedError


def read_request(api: Api, body: bytes) -> ModelRequest:
    """Reads the body of a request. Raises UnreadableRequestError."""
    raise NotImplementedError
