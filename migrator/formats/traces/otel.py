"""Reads OpenTelemetry spans, in any version of the GenAI conventions and in OpenInference's conventions."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import (
    as_list,
    as_object,
    as_text,
    first_present,
    parse_if_json,
    to_epoch_seconds,
    without_keys,
)
from migrator.formats.traces.metadata import otel_metadata
from migrator.formats.traces.otel_attributes import flatten_attributes, list_under_prefix, numbered_to_list
from migrator.formats.traces.request_logs import prompt_text
from migrator.formats.traces.spans import Span, SpanKind

_RESOURCE_KEYS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_ATTRIBUTE_PREFIXES = ("gen_ai.", "openinference.", "llm.", "attributes.")
_SESSION_ATTRIBUTES = (
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "gcp.vertex.agent.session_id",
)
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
_BEDROCK_BLOCKS = ({"text"}, {"toolUse"}, {"toolResult"})
_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
}


def recognises(raw: JsonObject) -> bool:
    if "attributes" in raw and first_present(
        raw, "span_id", "spanId", "context", "name", "traceId", "trace_id"
    ):
        return True
    return any(key in _RESOURCE_KEYS or key.startswith(_ATTRIBUTE_PREFIXES) for key in raw)


def split_into_spans(raw: JsonObject) -> Iterator[tuple[object, JsonObject]]:
    """Yield each span in an OTLP export, or the one span that `raw` is, after the id of its trace."""
    if not any(key in raw for key in _RESOURCE_KEYS):
        yield _find_id(raw, "trace"), raw
        return
    for resource in map(as_object, as_list(first_present(raw, *_RESOURCE_KEYS))):
        for scope in map(as_object, as_list(first_present(resource, *_SCOPE_KEYS))):
            for span in map(as_object, as_list(scope.get("spans"))):
                yield _find_id(span, "trace"), span


def _find_id(span: JsonObject, of: Literal["trace", "span"]) -> object:
    keys = (f"{of}_id", f"{of}Id", f"context.{of}_id")
    context = as_object(first_present(span, "context", "spanContext"))
    return first_present(span, *keys) or first_present(context, *keys)


def decode_spans(records: list[JsonObject]) -> Iterator[Span]:
    return map(decode_span, records)


def decode_span(raw: JsonObject) -> Span:
    """Convert one span, or a flat record of one span's attributes."""
    flat = {key.removeprefix("attributes."): value for key, value in raw.items()}
    attributes = flatten_attributes(raw.get("attributes", flat))
    events = [
        (str(event.get("name")), flatten_attributes(event.get("attributes")))
        for event in map(as_object, as_list(raw.get("events")))
    ]
    for _, event_attributes in events:
        attributes |= {key: value for key, value in event_attributes.items() if key.startswith("gen_ai.")}
    # Pydantic AI kept its events in an attribute.
    events += [
        (str(event.get("event.name")), event) for event in map(as_object, as_list(attributes.get("events")))
    ]
    sent = _input_messages(attributes, events)
    replies = _output_messages(attributes, events)
    return Span(
        id=as_text(_find_id(raw, "span")),
        parent=as_text(first_present(raw, "parent_span_id", "parentSpanId", "parent_id", "parentId")),
        start=to_epoch_seconds(
            first_present(raw, "start_time", "startTimeUnixNano", "start_time_unix_nano", "startTime")
        ),
        kind=_span_kind(raw, attributes, has_input=bool(sent), has_output=bool(replies)),
        name=as_text(first_present(attributes, "gen_ai.tool.name", "tool.name") or raw.get("name")),
        input=sent or attributes.get("input.value"),
        output=first_present(attributes, "gen_ai.tool.call.result")
        or replies
        or attributes.get("output.value"),
        prompt=prompt_text(parse_if_json(attributes.get("gen_ai.system_instructions"))),
        tools=_find_tools(attributes),
        session_id=first_present(attributes, *_SESSION_ATTRIBUTES),
        call_id=as_text(first_present(attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id")),
        model=as_text(first_present(attributes, "gen_ai.request.model", "llm.model_name")),
        metadata=otel_metadata(attributes),
    )


def _span_kind(raw: JsonObject, attributes: JsonObject, *, has_input: bool, has_output: bool) -> SpanKind:
    """Return the kind that a span declares, or else infer from its messages whether it is a model call."""
    declared = first_present(
        attributes, "openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind"
    )
    if kind := _KINDS.get(str(declared or raw.get("span_kind")).lower()):
        return kind
    if has_input and not declared:
        return "model"
    if has_input and has_output and "gen_ai.operation.name" in attributes:
        return "model"
    return "other"


def _input_messages(attributes: JsonObject, events: list[tuple[str, JsonObject]]) -> Any:
    """Find what a model was sent. The oldest conventions log each message as an event."""
    messages = (
        attributes.get("gen_ai.input.messages")
        or _numbered_messages(attributes, "gen_ai.prompt", "llm.input_messages")
        or parse_if_json(first_present(attributes, "gen_ai.prompt", "gcp.vertex.agent.llm_request"))
    )
    if messages:
        return messages
    return [_decode_event(role[1], body) for name, body in events if (role := _MESSAGE_EVENT.fullmatch(name))]


def _output_messages(attributes: JsonObject, events: list[tuple[str, JsonObject]]) -> Any:
    """Find what a model answered. The oldest conventions log each choice as an event, and the first is taken."""
    messages = (
        attributes.get("gen_ai.output.messages")
        or _numbered_messages(attributes, "gen_ai.completion", "llm.output_messages")
        or parse_if_json(first_present(attributes, "gen_ai.completion", "gcp.vertex.agent.llm_response"))
    )
    if messages:
        return messages
    choices = [body for name, body in events if name == "gen_ai.choice"]
    return [_decode_event("assistant", body) for body in choices[:1]]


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


def _find_tools(attributes: JsonObject) -> list[Any]:
    """Find the tool definitions, which each instrumentation logs under a different attribute."""
    return (
        as_list(attributes.get("gen_ai.tool.definitions"))
        or [
            as_object(tool.get("tool")).get("json_schema")
            for tool in list_under_prefix(attributes, "llm.tools")
        ]
        or list_under_prefix(attributes, "llm.request.functions")
        or as_list(as_object(attributes.get("model_request_parameters")).get("function_tools"))
        or as_list(as_object(attributes.get("llm.invocation_parameters")).get("tools"))
    )
