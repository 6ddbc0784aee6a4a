"""Reads LangSmith's runs, and the spans of tools such as Braintrust that log only an input and an output."""

from collections.abc import Iterator

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import (
    as_list,
    as_object,
    as_text,
    first_present,
    to_epoch_seconds,
    without_keys,
)
from migrator.formats.traces.metadata import plain_values
from migrator.formats.traces.request_logs import find_session_id, prompt_text
from migrator.formats.traces.spans import Span, SpanKind

_KINDS: dict[str, SpanKind] = {"llm": "model", "chat_model": "model", "tool": "tool"}


def recognises(raw: JsonObject) -> bool:
    has_input_and_output = ("inputs" in raw and "outputs" in raw) or ("input" in raw and "output" in raw)
    return (
        has_input_and_output
        or "run_type" in raw
        or "dotted_order" in raw
        or "span_attributes" in raw
        or raw.get("operation") == "patch"
    )


def split_into_spans(raw: JsonObject) -> Iterator[tuple[object, JsonObject]]:
    """Yield a run and each run nested in it, each after the id of its trace."""
    trace_id = _find_trace_id(raw)
    return ((trace_id, run) for run in _flatten_runs(raw))


def _find_trace_id(run: JsonObject) -> object:
    if trace_id := first_present(run, "trace_id", "root_span_id"):
        return trace_id
    # A dotted order begins with the root run's start time, a "Z" and its id.
    root = str(run.get("dotted_order") or "").partition(".")[0]
    if root_id := root.partition("Z")[2]:
        return root_id
    if first_present(run, "parent_run_id"):
        return None
    return first_present(run, "id", "run_id")


def _flatten_runs(run: JsonObject) -> Iterator[JsonObject]:
    yield without_keys(run, ("child_runs",))
    for child in as_list(run.get("child_runs")):
        yield from _flatten_runs({"parent_run_id": run.get("id"), **as_object(child)})


def decode_spans(records: list[JsonObject]) -> Iterator[Span]:
    """Convert one trace's runs to spans."""
    for run_id, run in _apply_patches(records).items():
        yield _decode_run(run_id, run)


def _apply_patches(records: list[JsonObject]) -> dict[str, JsonObject]:
    """Merge the records of each run, by its id. The SDK posts a run when it starts and patches it when it ends."""
    runs: dict[str, JsonObject] = {}
    patches_last = sorted(records, key=lambda raw: raw.get("operation") == "patch")
    for number, raw in enumerate(patches_last):
        run_id = as_text(first_present(raw, "span_id", "id", "run_id") or number)
        run = runs.setdefault(run_id, {})
        for key, value in raw.items():
            if not value:
                continue
            if isinstance(value, dict):
                value = as_object(run.get(key)) | value
            run[key] = value
    return runs


def _decode_run(run_id: str, run: JsonObject) -> Span:
    extra = as_object(run.get("extra"))
    attributes = as_object(run.get("span_attributes"))
    metadata = as_object(extra.get("metadata")) | as_object(run.get("metadata"))
    settings = as_object(extra.get("invocation_params"))
    kind = _KINDS.get(str(run.get("run_type") or attributes.get("type")), "other")
    output = first_present(run, "outputs", "output")
    tool_message = as_object(output).get("output", output)
    if kind == "tool":
        output = as_object(tool_message).get("content", tool_message)
    parent_id = first_present(run, "parent_run_id") or next(iter(as_list(run.get("span_parents"))), None)
    return Span(
        id=run_id,
        parent=as_text(parent_id),
        start=to_epoch_seconds(
            first_present(run, "start_time", "created") or as_object(run.get("metrics")).get("start")
        ),
        kind=kind,
        name=as_text(run.get("name") or attributes.get("name")),
        input=first_present(run, "inputs", "input"),
        output=output,
        prompt=prompt_text(settings.get("system")),
        tools=as_list(settings.get("tools") or metadata.get("tools")),
        session_id=find_session_id(metadata),  # a run's own `session_id` is its project
        call_id=as_text(as_object(tool_message).get("tool_call_id")),
        model=as_text(first_present(metadata, "ls_model_name", "model")),
        settings=settings,
        metadata=plain_values(metadata),
        failed=bool(run.get("error")),
    )
