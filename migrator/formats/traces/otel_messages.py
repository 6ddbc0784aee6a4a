"""Finds the messages among a span's attributes and events, wherever its conventions put them."""

import re
from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import (
    as_list,
    as_object,
    as_text,
    first_present,
    parse_if_json,
    without_keys,
)
from migrator.formats.traces.otel_attributes import list_under_prefix, numbered_to_list

Event = tuple[str, JsonObject]
"""The name and the attributes of a span's event."""

_MESSAGE_EVENT = re.compile(r"gen_ai\.(\w+)\.message")
_BLOCK_TYPES = (
    "text",
    "image_url",
    "image",
    "tool_use",
    "tool_result",
    "thinking",
    "input_text",
    "output_text",
)
_BEDROCK_BLOCKS = ({"text"}, {"toolUse"}, {"toolResult"}, {"reasoningContent"}, {"image"}, {"document"})


def input_messages(attributes: JsonObject, events: list[Event]) -> Any:
    """Find what a model was sent. The oldest conventions log each message as an event."""
    messages = (
        first_present(attributes, "gen_ai.input.messages", "ai.prompt.messages")
        or _numbered_messages(attributes, "gen_ai.prompt", "llm.input_messages")
        or parse_if_json(first_present(attributes, "gen_ai.prompt", "gcp.vertex.agent.llm_request"))
    )
    if messages:
        return messages
    return [_decode_event(role[1], body) for name, body in events if (role := _MESSAGE_EVENT.fullmatch(name))]


def output_messages(attributes: JsonObject, events: list[Event]) -> Any:
    """Find what a model answered. The oldest conventions log each choice as an event, and the first is taken."""
    messages = (
        attributes.get("gen_ai.output.messages")
        or _numbered_messages(attributes, "gen_ai.completion", "llm.output_messages")
        or parse_if_json(first_present(attributes, "gen_ai.completion", "gcp.vertex.agent.llm_response"))
        or _ai_sdk_reply(attributes)
    )
    if messages:
        return messages
    choices = [body for name, body in events if name == "gen_ai.choice"]
    return [_decode_event("assistant", body) for body in choices[:1]]


def _ai_sdk_reply(attributes: JsonObject) -> Any:
    """Build the reply from the attributes of Vercel's AI SDK. Calls that are cut off are returned as they were logged."""
    text = first_present(attributes, "ai.response.text", "ai.response.object")
    calls = parse_if_json(attributes.get("ai.response.toolCalls"))
    if calls and not isinstance(calls, list):
        return calls
    if calls:
        return [{"role": "assistant", "content": text, "tool_calls": calls}]
    return [{"role": "assistant", "content": as_text(text)}] if text else []


def _numbered_messages(
    attributes: JsonObject, gen_ai_prefix: str, openinference_prefix: str
) -> list[JsonObject]:
    """Decode the messages that are spread over attributes such as `gen_ai.prompt.0.role`."""
    entries = list_under_prefix(attributes, gen_ai_prefix) or list_under_prefix(
        attributes, openinference_prefix
    )
    messages = map(_decode_numbered_message, entries)
    return [message for message in messages if message]


def _decode_event(role: str, attributes: JsonObject) -> JsonObject:
    """Build the message that one span event logs."""
    event = as_object(attributes.get("gen_ai.event.content")) or attributes
    body = parse_if_json(event.get("message", event))
    if not isinstance(body, dict):
        body = {"content": body}
    if isinstance(content := body.get("content"), dict) and "parts" in content:  # ADK logs Gemini's contents
        return {"role": role, **content}
    message = {"role": role, "content": _parse_content(body.get("content"))}
    if role == "tool":
        message["tool_call_id"] = as_text(body.get("id"))
    if calls := as_list(body.get("tool_calls")):
        message["tool_calls"] = calls
    return message


def _parse_content(logged: object) -> object:
    """Parse content that is a list of blocks written as a string. Other JSON may be a user's words, and stays text."""
    blocks = list(map(as_object, as_list(logged)))
    if blocks and all(
        block.get("type") in _BLOCK_TYPES or block.keys() in _BEDROCK_BLOCKS for block in blocks
    ):
        return blocks
    return logged


def _decode_numbered_message(entry: JsonObject) -> JsonObject | None:
    """Build a message from the attributes under one number, or return None if they contain no message."""
    logged = without_keys(
        as_object(entry.get("message")) or entry, ("finish_reason", "content_filter_results")
    )
    if not logged:
        return None
    parts = [_decode_part(part) for part in numbered_to_list(logged.get("contents"))]
    calls = [_decode_call(call) for call in numbered_to_list(logged.get("tool_calls"))]
    if name := logged.get("function_call_name"):
        calls.append(neutral.tool_call("", name, logged.get("function_call_arguments_json")))
    message = without_keys(
        logged, ("contents", "tool_calls", "function_call_name", "function_call_arguments_json")
    )
    if not logged.get("role"):
        message["role"] = "tool" if "tool_call_id" in logged else "assistant"
    message["content"] = neutral.parts_to_content(parts) or _parse_content(logged.get("content"))
    if calls:
        message["tool_calls"] = calls
    return message


def _decode_part(entry: JsonObject) -> JsonObject:
    content = as_object(entry.get("message_content"))
    if url := as_object(as_object(content.get("image")).get("image")).get("url"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "text", **content}


def _decode_call(entry: JsonObject) -> JsonObject:
    call = as_object(entry.get("tool_call")) or entry
    function = as_object(call.get("function")) or call
    return neutral.tool_call(call.get("id"), function.get("name"), function.get("arguments"))
