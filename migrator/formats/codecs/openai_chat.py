"""Decodes the messages and replies of OpenAI's chat API, and encodes requests to it and to compatible servers."""

from collections.abc import Iterable, Iterator
from typing import Literal

from migrator.core.messages import Message
from migrator.core.models import Reply, Request, Usage
from migrator.core.values import JsonObject
from migrator.formats.codecs.neutral import content_to_parts, normalize_role
from migrator.formats.codecs.outgoing import (
    Dialect,
    OutgoingMessage,
    image_url,
    prepare_history,
    raw_tool_call,
    system_note_text,
    token_count,
)
from migrator.formats.lenient_json import as_object, without_keys

_OTHER_SPELLINGS = {"content": "text", "tool_calls": "toolCalls", "tool_call_id": "toolCallId"}
_CUT_OFF_REASONS = ("length", "model_length", "abort", "error", "insufficient_system_resource")
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_NATIVE_PARTS = ("image_url", "input_audio", "file")
_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "extra_content")
# Gemini documents this as the signature to send with a call that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def decode(raw: JsonObject) -> list[JsonObject]:
    message = dict(raw)
    for key, other_spelling in _OTHER_SPELLINGS.items():
        if key not in raw and other_spelling in raw:
            message[key] = raw[other_spelling]
    message["role"] = normalize_role(raw.get("role"))
    return [message]


def encode_request(request: Request, default_model: str, dialect: Dialect) -> JsonObject:
    """Build the body of a chat completion request. `default_model` is used if the instructions name no model."""
    instructions = request.instructions
    settings = {}
    for key, value in instructions.model.items():
        if key in _TOKEN_LIMITS:
            key = dialect.token_limit
        settings[key] = value
    body: JsonObject = {"model": settings.pop("name", default_model), **settings}
    body["messages"] = _encode_history(request.messages, dialect)
    if instructions.prompt:
        body["messages"].insert(0, {"role": "system", "content": instructions.prompt})
    if instructions.tools:
        functions = (without_keys(tool["function"], ("annotations",)) for tool in instructions.tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if request.schema and dialect.takes_schemas:
        schema = {"name": request.schema.get("title", "reply"), "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _encode_history(history: tuple[Message, ...], dialect: Dialect) -> list[JsonObject]:
    messages: list[JsonObject] = []
    for outgoing in prepare_history(history):
        messages += _encode_message(outgoing, dialect)
    if dialect.merges_system_messages:
        return _merge_user_messages(messages)
    return messages


def _encode_message(outgoing: OutgoingMessage, dialect: Dialect) -> Iterator[JsonObject]:
    """Yield the message as the API takes it, and then a tool message for each of its calls."""
    message = outgoing.message
    if message.role == "system" and dialect.merges_system_messages:
        yield {"role": "user", "content": system_note_text(message)}
    elif message.role != "assistant":
        yield {"role": message.role, "content": _encode_content(message)}
    elif not outgoing.answered_calls:
        yield {"role": "assistant", "content": message.text or message.refusal}
    else:
        calls = list(_encode_calls(outgoing, dialect))
        encoded = {"role": "assistant", "content": message.text or None, "tool_calls": calls}
        # A server wants its own reasoning back until the turn ends. Another server's would be an unknown field.
        if outgoing.in_last_turn:
            encoded |= {key: message.raw[key] for key in _REASONING_FIELDS if message.raw.get(key)}
        yield encoded
        for call_id, _, result in outgoing.answered_calls:
            yield {"role": "tool", "tool_call_id": call_id, "content": result.text}


def _encode_calls(outgoing: OutgoingMessage, dialect: Dialect) -> Iterator[JsonObject]:
    for call_id, use, _ in outgoing.answered_calls:
        function = {"name": use.call.name, "arguments": use.call.arguments or "{}"}
        encoded: JsonObject = {"id": call_id, "type": "function", "function": function}
        signature = raw_tool_call(outgoing.message, use).get("extra_content")
        if dialect.needs_call_signatures or (signature and outgoing.in_last_turn):
            encoded["extra_content"] = signature or _NO_SIGNATURE
        yield encoded


def _encode_content(message: Message) -> object:
    """Return a message's content as a list of parts if it has media, and otherwise as plain text."""
    content = message.raw.get("content")
    if not isinstance(content, list):
        return message.text
    parts = []
    for part in content:
        if part["type"] in _NATIVE_PARTS:
            parts.append(without_keys(part, ("cache_control",)))
        elif url := image_url(part):
            parts.append({"type": "image_url", "image_url": {"url": url}})
        elif part["type"] in ("text", "input_text"):
            parts.append({"type": "text", "text": part.get("text") or ""})
    if all(part["type"] == "text" for part in parts):
        return message.text
    return parts


def _merge_user_messages(messages: Iterable[JsonObject]) -> list[JsonObject]:
    """Merge consecutive user messages. Chat templates that refuse a late system message refuse those too."""
    merged: list[JsonObject] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] == "user":
            merged[-1]["content"] = _join_content(merged[-1]["content"], message["content"])
        else:
            merged.append(message)
    return merged


def _join_content(before: object, after: object) -> object:
    if isinstance(before, str) and isinstance(after, str):
        return f"{before}\n\n{after}"
    return content_to_parts(before) + content_to_parts(after)


def decode_reply(body: object) -> Reply:
    """Convert the body of a chat completion to a reply. Raises ValueError if it is not a chat completion."""
    match body:
        case {"choices": [{"message": dict(raw), **choice}, *_], **rest}:
            message = Message.parse({**raw, "role": "assistant"})
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            return Reply(Message.of("assistant", ""), "refusal")
        case _:
            raise ValueError("it has no `choices[0].message`")
    finish = _decode_finish_reason(choice.get("finish_reason"), message)
    return Reply(message, finish, _decode_usage(as_object(rest.get("usage"))), str(rest.get("model") or ""))


def _decode_finish_reason(reason: object, message: Message) -> Literal["stop", "cut_off", "refusal"]:
    if message.refusal or reason == "content_filter":
        return "refusal"
    if reason in _CUT_OFF_REASONS:
        return "cut_off"
    return "stop"


def _decode_usage(usage: JsonObject) -> Usage:
    input_tokens = token_count(usage, "prompt_tokens")
    # Gemini counts its thinking only in the total, and bills it as output.
    rest_of_total = token_count(usage, "total_tokens") - input_tokens
    output_tokens = max(token_count(usage, "completion_tokens"), rest_of_total)
    cached_tokens = token_count(usage.get("prompt_tokens_details"), "cached_tokens")
    return Usage(input_tokens, output_tokens, cached_tokens=min(cached_tokens, input_tokens))
