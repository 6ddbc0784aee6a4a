"""Reads Langfuse traces: a trace exported with its observations, or separate rows of traces and of observations."""

from collections.abc import Iterator
from dataclasses import replace

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import (
    as_list,
    as_object,
    as_text,
    first_present,
    to_epoch_seconds,
    without_keys,
)
from migrator.formats.traces import otel
from migrator.formats.traces.metadata import plain_values
from migrator.formats.traces.request_logs import find_session_id
from migrator.formats.traces.spans import Span, SpanKind

_KINDS: dict[str, SpanKind] = {"GENERATION": "model", "TOOL": "tool", "AGENT": "agent"}
_TRACE_KEYS = ("sessionId", "projectId", "htmlPath", "project_id")


def recognises(raw: JsonObject) -> bool:
    return "observations" in raw or _is_observation_row(raw) or _is_trace_row(raw)


def _is_observation_row(raw: JsonObject) -> bool:
    has_langfuse_type = str(raw.get("type")).isupper()  # such as GENERATION
    return has_langfuse_type and bool(first_present(raw, "traceId", "trace_id")) and "attributes" not in raw


def _is_trace_row(raw: JsonObject) -> bool:
    has_trace_keys = "timestamp" in raw and "id" in raw and "input" in raw
    if has_trace_keys and "session_id" in raw and "output" in raw:  # a row of the blob export
        return True
    return has_trace_keys and bool(first_present(raw, *_TRACE_KEYS))


def split_into_spans(raw: JsonObject) -> Iterator[tuple[object, JsonObject]]:
    """Yield the trace itself and each observation in a record, each after the id of its trace."""
    if trace_id := first_present(raw, "traceId", "trace_id"):  # the record is one observation
        yield trace_id, raw
        return
    trace = as_object(raw.get("trace")) or raw
    observations = list(map(as_object, as_list(raw.get("observations") or trace.get("observations"))))
    trace_id = trace.get("id") or next((observation.get("traceId") for observation in observations), None)
    yield trace_id, {**without_keys(trace, ("observations",)), "type": "TRACE"}
    for observation in observations:
        if observation:
            yield trace_id, observation


def decode_spans(records: list[JsonObject]) -> Iterator[Span]:
    """Convert one trace's observations to spans. The trace itself, if it was exported, is their root span."""
    has_trace = any(raw.get("type") == "TRACE" for raw in records)
    root_id = "trace" if has_trace else ""
    for raw in _latest_copies(records):
        if raw.get("type") == "TRACE":
            yield _decode_observation(raw, span_id=root_id, parent_id="")
        else:
            parent_id = first_present(raw, "parentObservationId", "parent_observation_id") or root_id
            span = _decode_observation(raw, span_id=as_text(raw.get("id")), parent_id=as_text(parent_id))
            if not parent_id and "project_id" in raw and "session_id" not in raw:  # a row of the blob export
                span = replace(span, lacks="its trace's row, which names its session")
            yield span


def _latest_copies(records: list[JsonObject]) -> list[JsonObject]:
    """Merge the copies of each row that overlapping exports contain. A later one may have gained its output."""

    def updated(numbered: tuple[int, JsonObject]) -> float:
        return to_epoch_seconds(first_present(numbered[1], "updatedAt", "updated_at"))

    merged: dict[object, JsonObject] = {}
    keys = [
        (raw.get("type") == "TRACE", as_text(raw.get("id")) or number) for number, raw in enumerate(records)
    ]
    for number, raw in sorted(enumerate(records), key=updated):
        filled = {name: value for name, value in raw.items() if first_present(raw, name) is not None}
        merged[keys[number]] = raw | merged.get(keys[number], {}) | filled
    return [merged[key] for key in dict.fromkeys(keys)]


def _tool_definitions(observation: JsonObject) -> list[JsonObject]:
    """Read the blob export's map from each tool's name to the rest of its definition."""
    definitions = as_object(observation.get("tool_definitions"))
    return [{"name": name, **as_object(definition)} for name, definition in definitions.items()]


def _decode_observation(raw: JsonObject, span_id: str, parent_id: str) -> Span:
    metadata = as_object(raw.get("metadata"))
    # An observation that came by OpenTelemetry keeps its attributes, which may contain what Langfuse did not map.
    otel_span = otel.decode_span({"attributes": as_object(metadata.get("attributes"))})
    kind = otel_span.kind
    if kind not in ("tool", "agent"):
        kind = _KINDS.get(str(raw.get("type")), "other")
    return replace(
        otel_span,
        id=span_id,
        parent=parent_id,
        start=to_epoch_seconds(first_present(raw, "startTime", "start_time", "timestamp")),
        kind=kind,
        name=otel_span.name or as_text(raw.get("name")),
        input=first_present(raw, "input") or otel_span.input,
        output=first_present(raw, "output") or otel_span.output,
        tools=otel_span.tools or as_list(metadata.get("tools")) or _tool_definitions(raw),
        session_id=find_session_id(raw) or otel_span.session_id,
        model=as_text(first_present(raw, "model", "provided_model_name")),
        settings=otel_span.settings | as_object(first_present(raw, "modelParameters", "model_parameters")),
        metadata=plain_values(otel_span.metadata, metadata),
        failed=raw.get("level") == "ERROR",
    )
