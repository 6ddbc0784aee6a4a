"""Reads OpenTelemetry spans, in any version of the GenAI conventions and in OpenInference's conventions."""

from collections.abc import Iterator
from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import (
    as_list,
    as_object,
    as_text,
    first_present,
    parse_if_json,
    to_epoch_seconds,
)
from migrator.formats.traces.metadata import otel_metadata
from migrator.formats.traces.otel_attributes import find_id, flatten_attributes, list_under_prefix
from migrator.formats.traces.otel_logs import is_log_record, with_logs_as_events
from migrator.formats.traces.otel_messages import Event, input_messages, output_messages
from migrator.formats.traces.request_logs import prompt_text
from migrator.formats.traces.spans import Span, SpanKind

_RESOURCE_KEYS = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_RECORD_KEYS = ("spans", "logRecords", "log_records")
_ATTRIBUTE_PREFIXES = ("gen_ai.", "openinference.", "llm.", "attributes.")
_SESSION_ATTRIBUTES = (
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "gcp.vertex.agent.session_id",
)
_INPUT_ATTRIBUTES = (
    "input.value",
    "gen_ai.tool.call.arguments",
    "ai.toolCall.args",
    "ai.prompt",
    "gcp.vertex.agent.tool_call_args",
    "traceloop.entity.input",
    "langfuse.observation.input",
)
_OUTPUT_ATTRIBUTES = (
    "output.value",
    "traceloop.entity.output",
    "langfuse.observation.output",
    "final_result",
)
_RESULT_ATTRIBUTES = (
    "gen_ai.tool.call.result",
    "ai.toolCall.result",
    "gcp.vertex.agent.tool_response",
    "tool_response",
)
_KIND_ATTRIBUTES = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "langfuse.observation.type",
)
_TOOL_NAME_ATTRIBUTES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_ID_ATTRIBUTES = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_DROPPED_KEYS = (
    "droppedAttributesCount",
    "dropped_attributes_count",
    "droppedEventsCount",
    "dropped_events_count",
)
_DROPPED = "some attributes or events, which the tracer dropped at its limit on their number"
_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion", "generation"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
}


def recognises(raw: JsonObject) -> bool:
    if "attributes" in raw and first_present(
        raw, "span_id", "spanId", "context", "name", "traceId", "trace_id"
    ):
        return True
    if is_log_record(raw) and find_id(raw, "span"):
        return True
    return any(key in _RESOURCE_KEYS or key.startswith(_ATTRIBUTE_PREFIXES) for key in raw)


def split_into_spans(raw: JsonObject) -> Iterator[tuple[object, JsonObject]]:
    """Yield each span or log record in an OTLP export, or the one that `raw` is, after the id of its trace."""
    if not any(key in raw for key in _RESOURCE_KEYS):
        yield find_id(raw, "trace"), raw
        return
    for resource in map(as_object, as_list(first_present(raw, *_RESOURCE_KEYS))):
        for scope in map(as_object, as_list(first_present(resource, *_SCOPE_KEYS))):
            for span in map(as_object, as_list(first_present(scope, *_RECORD_KEYS))):
                yield find_id(span, "trace"), span


def decode_spans(records: list[JsonObject]) -> Iterator[Span]:
    return map(decode_span, with_logs_as_events(records))


def decode_span(raw: JsonObject) -> Span:
    """Convert one span, or a flat record of one span's attributes."""
    flat = {key.removeprefix("attributes."): value for key, value in raw.items()}
    attributes = flatten_attributes(raw.get("attributes", flat))
    events = _events(raw)
    for _, event_attributes in events:
        attributes |= {key: value for key, value in event_attributes.items() if key.startswith("gen_ai.")}
    # Pydantic AI kept its events in an attribute.
    events += [
        (str(event.get("event.name")), event) for event in map(as_object, as_list(attributes.get("events")))
    ]
    sent = input_messages(attributes, events)
    replies = output_messages(attributes, events)
    kind = _span_kind(raw, attributes, has_input=bool(sent), has_output=bool(replies))
    return Span(
        id=as_text(find_id(raw, "span")),
        parent=_parent_id(raw),
        start=to_epoch_seconds(
            first_present(raw, "start_time", "startTimeUnixNano", "start_time_unix_nano", "startTime")
        ),
        kind=kind,
        name=as_text(first_present(attributes, *_TOOL_NAME_ATTRIBUTES) or raw.get("name")),
        input=sent or first_present(attributes, *_INPUT_ATTRIBUTES),
        output=_find_output(attributes, replies),
        prompt=prompt_text(
            parse_if_json(first_present(attributes, "gen_ai.system_instructions", "system_prompt"))
        ),
        tools=_find_tools(attributes),
        session_id=first_present(attributes, *_SESSION_ATTRIBUTES),
        call_id=as_text(first_present(attributes, *_CALL_ID_ATTRIBUTES)),
        model=as_text(first_present(attributes, "gen_ai.request.model", "llm.model_name")),
        settings=_find_settings(attributes),
        response=as_object(attributes.get("output.value")) if replies else {},
        metadata=otel_metadata(attributes),
        failed=_has_failed(raw),
        lacks=_DROPPED if kind == "model" and _has_dropped_some(raw) else "",
    )


def _events(raw: JsonObject) -> list[Event]:
    return [
        (str(first_present(event, "name", "event_name")), flatten_attributes(event.get("attributes")))
        for event in map(as_object, as_list(first_present(raw, "events", "span_events")))
    ]


def _parent_id(raw: JsonObject) -> str:
    """Return the id of a span's parent. Some exporters write a root's as zeros."""
    logged = first_present(raw, "parent_span_id", "parentSpanId", "parent_id", "parentId")
    parent_id = as_text(logged or as_object(raw.get("parentSpanContext")).get("spanId"))
    if len(parent_id) >= 16 and not parent_id.removeprefix("0x").strip("0"):
        return ""
    return parent_id


def _has_failed(raw: JsonObject) -> bool:
    status = as_object(raw.get("status"))
    code = first_present(status, "code", "status_code") or raw.get("status_code")
    return code == 2 or str(code).upper().endswith("ERROR")


def _has_dropped_some(raw: JsonObject) -> bool:
    return any(str(raw.get(key) or 0) != "0" for key in _DROPPED_KEYS)


def _find_settings(attributes: JsonObject) -> JsonObject:
    prefix = "gen_ai.request."
    named = {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}
    return as_object(attributes.get("llm.invocation_parameters")) | named


def _find_output(attributes: JsonObject, replies: object) -> Any:
    result = first_present(attributes, *_RESULT_ATTRIBUTES)
    if result is not None:
        return result
    return replies or first_present(attributes, *_OUTPUT_ATTRIBUTES)


def _span_kind(raw: JsonObject, attributes: JsonObject, *, has_input: bool, has_output: bool) -> SpanKind:
    """Return the kind that a span declares, or else infer from its messages whether it is a model call."""
    declared = first_present(attributes, *_KIND_ATTRIBUTES)
    if kind := _KINDS.get(str(declared or raw.get("span_kind")).lower()):
        return kind
    if not declared and first_present(attributes, "gen_ai.tool.name", "ai.toolCall.name"):
        return "tool"
    if has_input and not declared:
        return "model"
    if has_input and has_output and "gen_ai.operation.name" in attributes:
        return "model"
    return "other"


def _find_tools(attributes: JsonObject) -> list[Any]:
    """Find the tool definitions, which each instrumentation logs under a different attribute."""
    return (
        as_list(attributes.get("gen_ai.tool.definitions"))
        or [
            as_object(tool.get("tool")).get("json_schema")
            for tool in list_under_prefix(attributes, "llm.tools")
        ]
        or list_under_prefix(attributes, "llm.request.functions")
        or as_list(attributes.get("ai.prompt.tools"))
        or as_list(as_object(attributes.get("model_request_parameters")).get("function_tools"))
        or as_list(as_object(attributes.get("llm.invocation_parameters")).get("tools"))
    )
