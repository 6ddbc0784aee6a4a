"""Langfuse: a trace with its observations, or rows of either."""

from collections.abc import Iterator
from dataclasses import replace

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_text
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import seconds_of
from migrator.formats.lenient_json import without_keys
from migrator.formats.traces import otel
from migrator.formats.traces.conversations import session_named_in
from migrator.formats.traces.spans import Kind, Span

_KINDS: dict[str, Kind] = {"GENERATION": "model", "TOOL": "tool", "AGENT": "agent"}


def recognises(raw: JsonObject) -> bool:
    observation = (
        str(raw.get("type")).isupper() and first(raw, "traceId", "trace_id") and "attributes" not in raw
    )
    trace = (
        "timestamp" in raw
        and "id" in raw
        and "input" in raw
        and first(raw, "sessionId", "projectId", "htmlPath")
    )
    return "observations" in raw or bool(observation or trace)


def split(raw: JsonObject) -> Iterator[tuple[object, JsonObject]]:
    if trace_id := first(raw, "traceId", "trace_id"):
        yield trace_id, raw
        return
    trace = fields(raw.get("trace")) or raw
    observations = list(map(fields, items(raw.get("observations") or trace.get("observations"))))
    trace_id = trace.get("id") or next((one.get("traceId") for one in observations), None)
    yield trace_id, {**without_keys(trace, ("observations",)), "type": "TRACE"}
    yield from ((trace_id, observation) for observation in observations if observation)


def decode(records: list[JsonObject]) -> Iterator[Span]:
    root = "trace" if any(raw.get("type") == "TRACE" for raw in records) else ""
    for raw in records:
        is_trace, metadata = raw.get("type") == "TRACE", fields(raw.get("metadata"))
        # An observation that came by OpenTelemetry keeps its attributes, which may hold what Langfuse did not map.
        [native] = otel.decode([{"attributes": fields(metadata.get("attributes"))}])
        yield replace(
            native,
            id=root if is_trace else as_text(raw.get("id")),
            parent=""
            if is_trace
            else as_text(first(raw, "parentObservationId", "parent_observation_id") or root),
            start=seconds_of(first(raw, "startTime", "start_time", "timestamp")),
            kind=native.kind
            if native.kind in ("tool", "agent")
            else _KINDS.get(str(raw.get("type")), "other"),
            name=native.name or as_text(raw.get("name")),
            input=first(raw, "input") or native.input,
            output=first(raw, "output") or native.output,
            tools=native.tools or items(metadata.get("tools")),
            session_id=session_named_in(raw) or native.session_id,
            model=as_text(raw.get("model")),
        )
