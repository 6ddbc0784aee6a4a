"""Prepares a history and settings for sending, in the ways that every API needs. The stored history is never changed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from migrator.core.history import History, ToolUse
from migrator.core.messages import Message
from migrator.core.model_settings import Api, translate_settings
from migrator.core.models import Request
from migrator.core.request_settings import setting_names
from migrator.core.values import JsonObject
from migrator.formats.codecs.attachments import Attachment
from migrator.formats.lenient_json import as_object, without_keys

TokenLimit = Literal["max_tokens", "max_completion_tokens"]

_SAFE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_NOT_FOR_REPLAYS = ("name", "stream", "stream_options", "background", "conversation", "previous_response_id")
"""Beside the model's name: how a reply is delivered, and links to a live conversation that a replay must not join."""
_ONLY_IN_CHAT = ("min_p", "repetition_penalty", "presence_penalty", "frequency_penalty", "logit_bias", "seed")
_UNKNOWN_TO_API: dict[Api, tuple[str, ...]] = {
    "chat": ("thinking",),
    "responses": (*_ONLY_IN_CHAT, "thinking", "top_k", "stop"),
    "anthropic": (*_ONLY_IN_CHAT, "verbosity"),
}
"""The settings of a recording, made with another API, for which an API has no spelling."""
_FOR_ONE_CALL = ("tool_choice", "n")
"""A recording's value of these is that of its last call. Sent with every call, a forced tool would never end a turn."""


@dataclass(frozen=True, slots=True)
class Dialect:
    """The choices on which servers of the same API differ, as one server needs them."""

    merges_system_messages: bool = False
    """Whether a system message after the prompt has to be sent as part of a user message."""
    takes_schemas: bool = True
    """Whether the server accepts a JSON schema for its reply."""
    token_limit: TokenLimit | None = None
    """The name under which a chat request limits output tokens, if it is not the one that the settings use."""
    needs_call_signatures: bool = False
    """Whether every tool call needs a thought signature, as Gemini requires."""
    caches: bool = False
    """Whether to mark the prompt and history for Anthropic's cache."""
    needs_short_call_ids: bool = False
    """Whether a call's id must be nine letters and digits, as Mistral requires."""
    reasoning: Literal["turn", "always", "never"] = "turn"
    """Which replies go back with their reasoning: those of the turn under way, all as DeepSeek requires, or none."""


@dataclass(frozen=True, slots=True)
class OutgoingMessage:
    """A message to send, with the results of its tool calls."""

    message: Message
    answered_calls: Sequence[tuple[str, ToolUse, Message]]
    """For each call that has a result: the id to send, the call and the result."""
    in_last_turn: bool
    """In a replay, only the last turn was written under the instructions that are being sent."""


def start_body(request: Request, default_model: str, api: Api) -> JsonObject:
    """Return a request's model and settings as `api` spells them. `default_model` is used if it names none."""
    model = request.instructions.model
    own = without_keys(model, _NOT_FOR_REPLAYS)
    recorded = setting_names(request.recorded.settings)
    # Null is how instructions say that a recorded setting is not to be sent.
    withdrawn = [name for name, value in own.items() if value is None and setting_names([name]) <= recorded]
    settings = _inherited_settings(request, api) | without_keys(own, withdrawn)
    return {"model": model.get("name", default_model), **translate_settings(settings, api)}


def _inherited_settings(request: Request, api: Api) -> JsonObject:
    """Return the recording's settings that the instructions say nothing of, and that can be sent to `api`."""
    left_out = [*_FOR_ONE_CALL, *_UNKNOWN_TO_API[api]]
    if not request.instructions.tools:
        left_out.append("parallel_tool_calls")
    return without_keys(request.recorded.without(request.instructions.model).settings, left_out)


def prepare_history(messages: Sequence[Message], dialect: Dialect) -> Iterator[OutgoingMessage]:
    """Yield the messages to send, each with the results of its calls.

    APIs reject a call without its result and a result without its call, so both are left out.
    """
    history = History.of(messages)
    calls_by_position: dict[int, list[tuple[str, ToolUse, Message]]] = {}
    taken: set[str] = set()
    for use in history.uses:
        if use.result:
            call_id = _unique_call_id(use.call.id, taken, dialect)
            calls_by_position.setdefault(use.position, []).append((call_id, use, use.result))
    last_turn_start = history.turns[-1].position if history.turns else len(messages)
    for position, message in enumerate(messages):
        answered_calls = calls_by_position.get(position, ())
        if message.role != "tool" and (answered_calls or message.text or not message.calls):
            yield OutgoingMessage(message, answered_calls, in_last_turn=position >= last_turn_start)


def _unique_call_id(recorded: str, taken: set[str], dialect: Dialect) -> str:
    """Return the recorded id, or a new one if it is taken or an API would refuse it. The id is added to `taken`."""
    allowed = _SHORT_ID if dialect.needs_short_call_ids else _SAFE_ID
    candidate = recorded
    number = len(taken)
    while candidate in taken or not allowed.fullmatch(candidate):
        candidate = f"call{number:05}"
        number += 1
    taken.add(candidate)
    return candidate


def raw_tool_call(message: Message, use: ToolUse) -> JsonObject:
    """Return a call as the message stores it, with its vendor's own fields."""
    for raw, call in zip(message.raw.get("tool_calls") or (), message.calls, strict=False):
        if call is use.call:
            return dict(raw)
    return {}


def as_system_note(pieces: list[str | Attachment]) -> list[str | Attachment]:
    """Word a system message's content so that it can be sent as part of a user message."""
    match pieces:
        case [str(text), *rest]:
            return [f"[System note] {text}", *rest]
    return ["[System note]", *pieces]


def token_count(usage: object, key: str) -> int:
    """Read a count of tokens from an object. Anything but a positive whole number counts as 0."""
    count = as_object(usage).get(key)
    if type(count) is int and count > 0:
        return count
    return 0
