"""Reads a request to a model API, and rewrites it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.model_settings import Api, canonical_settings
from migrator.core.values import JsonObject, to_json
from migrator.formats.codecs import decode_messages
from migrator.formats.codecs.tools import decode_tools
from migrator.formats.lenient_json import as_object
from migrator.gateway.wire.anthropic import AnthropicReplyShape, AnthropicRequestShape
from migrator.gateway.wire.chat import ChatReplyShape, ChatRequestShape
from migrator.gateway.wire.prompts import PART_SEPARATOR, PromptMatch, find_prompt
from migrator.gateway.wire.quick_json import dump_json, load_json
from migrator.gateway.wire.replies import WRONG_SHAPE, ReplyFollower
from migrator.gateway.wire.responses import ResponsesReplyShape, ResponsesRequestShape
from migrator.gateway.wire.settings import change_model, own_model
from migrator.gateway.wire.shapes import ReplyShape, RequestShape
from migrator.gateway.wire.tool_names import RenamedTools
from migrator.gateway.wire.tools import free_choice, rename_choice, serve_tools
from migrator.hooks.agent_changes import Changes

_APIS: dict[str, Api] = {"/chat/completions": "chat", "/responses": "responses", "/messages": "anthropic"}
_SHAPES: dict[Api, tuple[type[RequestShape], type[ReplyShape]]] = {
    "chat": (ChatRequestShape, ChatReplyShape),
    "responses": (ResponsesRequestShape, ResponsesReplyShape),
    "anthropic": (AnthropicRequestShape, AnthropicReplyShape),
}


class UnreadableRequestError(ValueError):
    """A body is not a request of its API. The message never quotes content."""


@dataclass(frozen=True, slots=True)
class RewrittenRequest:
    """A request as it goes to the upstream."""

    body: bytes = field(repr=False)
    """The body to send. If nothing changed, it is the app's own, byte for byte."""
    sent: Instructions
    """What the model is now given, for `OpenTurn.check`."""
    beta: str
    """A value to add to the `anthropic-beta` header, or ""."""
    api: Api
    streams: bool
    own_names: RenamedTools
    hides_usage: bool

    @property
    def edits_reply(self) -> bool:
        """Whether the reply may be edited. If so, ask for it uncompressed, and drop its `content-length`."""
        return bool(self.own_names) or self.hides_usage

    def follow(self, content_type: str, content_encoding: str = "") -> ReplyFollower:
        """Returns a follower for the reply that has these headers."""
        content_type = content_type.lower()
        streams = "event-stream" in content_type or (self.streams and "json" not in content_type)
        _, reply_shape = _SHAPES[self.api]
        shape = reply_shape(self.own_names)
        encoding = content_encoding.strip().lower()
        return ReplyFollower(shape, streams=streams, encoding=encoding, hides_usage=self.hides_usage)


class ModelRequest:
    """A request to a model API, as the app sent it."""

    def __init__(self, api: Api, body: bytes) -> None:
        self.api = api
        self.body = body
        self._shape = self._parse()
        fields = self._shape.body
        self._history_items = self._shape.history_items()
        self._parts = [part.text for part in self._shape.prompt_parts()]
        self._tools = _functions(fields)
        self.streams = fields.get("stream") is True
        self.previous_response_id = _id_of(fields.get("previous_response_id"))
        self.conversation_id = _id_of(fields.get("conversation"))
        self.session_id = _session_in(fields.get("metadata"))
        """The session that the body names, as the Claude Agent SDK's does, or ""."""
        self.prompt = PART_SEPARATOR.join(self._parts)
        """All the system text before the history, with a blank line between its parts."""

    @property
    def only_new_items(self) -> bool:
        """Whether the upstream keeps the history, so that `history` is only what is new."""
        return bool(self.previous_response_id or self.conversation_id)

    @property
    def wants_json(self) -> bool:
        """Whether it asks for structured output, as a guardrail does."""
        body = self._shape.body
        wanted = body.get("output_format") or canonical_settings(own_model(body)).get("response_format")
        return as_object(wanted).get("type") not in (None, "text")

    @cached_property
    def history(self) -> list[Message]:
        """Returns the messages after the prompt. One that cannot be read becomes a note."""
        return _decode(self._history_items)

    def find_prompt(self, templates: Iterable[str]) -> PromptMatch | None:
        """Finds the longest of the known prompts. Raises AmbiguousSlotsError if it fits in more than one way."""
        return find_prompt(self._parts, templates)

    def keeps_earlier_prompts(self, match: PromptMatch) -> bool:
        """Whether the model also sees the prompts of earlier requests, which no rewrite can reach.

        The upstream keeps a prompt that is sent as an item with the history, but not one in `instructions`.
        """
        return self.only_new_items and match.end > len(self._shape.body.get("instructions") or "")

    def instructions(self, match: PromptMatch | None = None) -> Instructions:
        """Returns the app's own prompt (all of `prompt` if there is no match), functions and model settings."""
        return Instructions(match.text if match else self.prompt, self._tools, own_model(self._shape.body))

    def rewrite(
        self, match: PromptMatch | None, changes: Changes, *, moved: bool = False, ask_usage: bool = False
    ) -> RewrittenRequest:
        """Returns the request with the changes made. To follow a reply and change nothing, pass `None, Changes()`.

        `moved` says that the session has had other instructions, so its signed thinking may no longer fit.
        `ask_usage` asks a chat stream for its tokens, and hides that chunk from an app that did not.
        Raises UnreadableRequestError if a part that is to change is not shaped as the API says.
        """
        try:
            return self._rewrite(match, changes, moved=moved, ask_usage=ask_usage)
        except WRONG_SHAPE:
            raise UnreadableRequestError("a part of the request has an unknown shape") from None

    def _rewrite(
        self, match: PromptMatch | None, changes: Changes, *, moved: bool, ask_usage: bool
    ) -> RewrittenRequest:
        may_change = changes != Changes() or moved or ask_usage
        shape = self._parse() if may_change else self._shape
        body = shape.body
        if match and changes.prompt is not None:
            _replace_prompt(shape, match, changes.prompt)
        own_names = RenamedTools.to_app(changes.tools or ())
        removed = [] if changes.tools is None else serve_tools(shape, changes.tools)
        if own_names:
            shape.rename_history(own_names.reversed())
            rename_choice(body, own_names.reversed())
        model = change_model(body, changes, self.api)
        prompt = PART_SEPARATOR.join(part.text for part in shape.prompt_parts())
        sent = Instructions(prompt, _functions(body), model)

        if removed:
            free_choice(body, removed)
            shape.fit_to_tools(removed)
        breaks_signatures = moved or changes.prompt is not None or changes.tools is not None
        beta = shape.release_thinking() if breaks_signatures else ""
        hides_usage = ask_usage and shape.ask_usage()
        encoded = self.body if body == self._shape.body else dump_json(body)
        return RewrittenRequest(encoded, sent, beta, self.api, self.streams, own_names, hides_usage)

    def _parse(self) -> RequestShape:
        """Parses the body anew, which is quicker than copying it."""
        request_shape, _ = _SHAPES[self.api]
        return request_shape(load_json(self.body))


def api_of(path: str) -> Api | None:
    """Returns the API that a POST to this path calls, or None for any other route."""
    if "/threads/" in path:  # OpenAI's threads have `/messages` too
        return None
    return next((api for end, api in _APIS.items() if path.rstrip("/").endswith(end)), None)


def read_request(api: Api, body: bytes) -> ModelRequest:
    """Reads the body of a request. Raises UnreadableRequestError."""
    try:
        return ModelRequest(api, body)
    except WRONG_SHAPE:
        raise UnreadableRequestError(f"the body is not a request of the {api} API") from None


def _replace_prompt(shape: RequestShape, match: PromptMatch, prompt: str) -> None:
    """Puts the new prompt in the part where the old one starts, and takes the rest of the old out of later parts."""
    first = None
    end = -len(PART_SEPARATOR)
    for part in list(shape.prompt_parts()):
        text = part.text
        start = end + len(PART_SEPARATOR)
        end = start + len(text)
        if end <= match.start or start >= match.end:
            continue
        after = text[match.end - start :]
        if first is None:
            first = part
            part.holder[part.key] = text[: match.start - start] + prompt + after
        elif after.strip():
            part.holder[part.key] = after
        else:
            if "cache_control" in part.holder and first.holder is not shape.body:
                first.holder["cache_control"] = part.holder["cache_control"]
            shape.remove_part(part)


def _functions(body: JsonObject) -> list[JsonObject]:
    return decode_tools(body.get("tools") or [])


def _decode(items: list[Any]) -> list[Message]:
    with suppress(*WRONG_SHAPE):
        return decode_messages(items)
    if len(items) == 1:
        return [Message.of("system", "[a message that could not be read]", unread=to_json(items[0]))]
    return [message for item in items for message in _decode([item])]


def _id_of(reference: object) -> str:
    match reference:
        case str(given) | {"id": str(given)}:
            return given
    return ""


def _session_in(metadata: object) -> str:
    """Reads `metadata.user_id`, which the Claude Agent SDK fills with JSON that names the session."""
    match as_object(as_object(metadata).get("user_id")):
        case {"session_id": str(session_id)}:
            return session_id
    return ""
