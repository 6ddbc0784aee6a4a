"""OpenTelemetry spans, in the GenAI conventions of any age and in OpenInference's."""

import re
from collections.abc import Iterator
from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_text
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import seconds_of
from migrator.formats.lenient_json import parse_if_json
from migrator.formats.lenient_json import without_keys
from migrator.formats.traces.conversations import prompt_text
from migrator.formats.traces.otel_attributes import attributes_of, in_order, listed_under
from migrator.formats.traces.spans import Kind, Span

_ENVELOPES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_MARKS = ("gen_ai.", "openinference.", "llm.", "attributes.")
_SESSIONS = ("gen_ai.conversation.id", "session.id", "langfuse.session.id", "gcp.vertex.agent.session_id")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(\w+)\.message")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
}


def recognises(raw: JsonObject) -> bool:
    is_span = "attributes" in raw and first(
        raw, "span_id", "spanId", "context", "name", "traceId", "trace_id"
    )
    return bool(is_span) or any(key in _ENVELOPES or key.startswith(_MARKS) for key in raw)


def split(raw: JsonObject) -> Iterator[tuple[object, JsonObject]]:
    """Each span, with the id of its trace."""
    spans = [raw]
    if any(key in raw for key in _ENVELOPES):
        resources = map(fields, items(first(raw, *_ENVELOPES)))
        scopes = (fields(scope) for resource in resources for scope in items(first(resource, *_SCOPES)))
        spans = [fields(span) for scope in scopes for span in items(scope.get("spans"))]
    return ((_identity(span, "trace"), span) for span in spans)


def _identity(raw: JsonObject, of: str) -> object:
    keys = (f"{of}_id", f"{of}Id", f"context.{of}_id")
    return first(raw, *keys) or first(fields(first(raw, "context", "spanContext")), *keys)


def decode(records: list[JsonObject]) -> Iterator[Span]:
    for raw in records:
        flat = {key.removeprefix("attributes."): value for key, value in raw.items()}
        attributes = attributes_of(raw.get("attributes", flat))
        events = [
            (str(event.get("name")), attributes_of(event.get("attributes")))
            for event in map(fields, items(raw.get("events")))
        ]
        for _, logged in events:
            attributes |= {key: value for key, value in logged.items() if key.startswith("gen_ai.")}
        asked, answered = _messages(attributes, events)
        named = first(attributes, "openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind")
        unnamed: Kind = (
            "model"
            if asked and (not named or (answered and "gen_ai.operation.name" in attributes))
            else "other"
        )
        yield Span(
            id=as_text(_identity(raw, "span")),
            parent=as_text(first(raw, "parent_span_id", "parentSpanId", "parent_id", "parentId")),
            start=seconds_of(
                first(raw, "start_time", "startTimeUnixNano", "start_time_unix_nano", "startTime")
            ),
            kind=_KINDS.get(str(named or raw.get("span_kind")).lower(), unnamed),
            name=as_text(first(attributes, "gen_ai.tool.name", "tool.name") or raw.get("name")),
            input=asked or attributes.get("input.value"),
            output=first(attributes, "gen_ai.tool.call.result") or answered or attributes.get("output.value"),
            prompt=prompt_text(parse_if_json(attributes.get("gen_ai.system_instructions"))),
            tools=_tools(attributes),
            session_id=first(attributes, *_SESSIONS),
            call_id=as_text(first(attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id")),
            model=as_text(first(attributes, "gen_ai.request.model", "llm.model_name")),
        )


def _messages(attributes: JsonObject, events: list[tuple[str, JsonObject]]) -> tuple[Any, Any]:
    def side(newest: str, numbered: str, inferred: str, adk: str) -> Any:
        flattened = listed_under(attributes, f"gen_ai.{numbered}") or listed_under(
            attributes, f"llm.{inferred}"
        )
        messages = [message for one in flattened for message in _unflattened(one)]
        whole = first(attributes, f"gen_ai.{numbered}", f"gcp.vertex.agent.{adk}")
        return attributes.get(f"gen_ai.{newest}.messages") or messages or parse_if_json(whole)

    # Before messages were attributes, each was an event. Pydantic AI kept those in an attribute.
    logged = events + [(str(e.get("event.name")), e) for e in map(fields, items(attributes.get("events")))]
    asked = [_event(role[1], body) for name, body in logged if (role := _MESSAGE_EVENT.fullmatch(name))]
    answered = [_event("assistant", body) for name, body in logged if name == "gen_ai.choice"][:1]
    return (
        side("input", "prompt", "input_messages", "llm_request") or asked,
        side("output", "completion", "output_messages", "llm_response") or answered,
    )


def _event(role: str, attributes: JsonObject) -> JsonObject:
    body = fields(attributes.get("gen_ai.event.content")) or attributes
    body = (
        message
        if isinstance(message := parse_if_json(body.get("message", body)), dict)
        else {"content": message}
    )
    message = {"role": role, "content": _content(body.get("content"))}
    if role == "tool":
        message["tool_call_id"] = as_text(body.get("id"))
    return message | ({"tool_calls": calls} if (calls := items(body.get("tool_calls"))) else {})


def _content(logged: object) -> object:
    """Some instrumentations write a list of blocks as a string. A user may type JSON too, and that stays text."""
    blocks = list(map(fields, items(logged)))
    known = ("text", "image_url", "image", "tool_use", "tool_result", "thinking", "input_text", "output_text")
    named = ({"text"}, {"toolUse"}, {"toolResult"})
    return blocks if blocks and all(b.get("type") in known or b.keys() in named for b in blocks) else logged


def _unflattened(flat: JsonObject) -> Iterator[JsonObject]:
    message = fields(flat.get("message")) or flat
    if not (message := without_keys(message, ("finish_reason", "content_filter_results"))):
        return
    parts = [_part(fields(one.get("message_content"))) for one in in_order(message.get("contents"))]
    calls = [_call(fields(one.get("tool_call")) or one) for one in in_order(message.get("tool_calls"))]
    if name := message.get("function_call_name"):
        calls.append(neutral.tool_call("", name, message.get("function_call_arguments_json")))
    role = message.get("role") or ("tool" if "tool_call_id" in message else "assistant")
    content = neutral.parts_to_content(parts) or _content(message.get("content"))
    rest = without_keys(
        message, ("contents", "tool_calls", "function_call_name", "function_call_arguments_json")
    )
    yield {**rest, "role": role, "content": content, **({"tool_calls": calls} if calls else {})}


def _part(content: JsonObject) -> JsonObject:
    if url := fields(fields(content.get("image")).get("image")).get("url"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "text", **content}


def _call(flat: JsonObject) -> JsonObject:
    function = fields(flat.get("function")) or flat
    return neutral.tool_call(flat.get("id"), function.get("name"), function.get("arguments"))


def _tools(attributes: JsonObject) -> list[Any]:
    return (
        items(attributes.get("gen_ai.tool.definitions"))
        or [fields(tool.get("tool")).get("json_schema") for tool in listed_under(attributes, "llm.tools")]
        or listed_under(attributes, "llm.request.functions")
        or items(fields(attributes.get("model_request_parameters")).get("function_tools"))
        or items(fields(attributes.get("llm.invocation_parameters")).get("tools"))
    )
