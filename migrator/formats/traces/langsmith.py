"""LangSmith's runs, and the spans of tools such as Braintrust that log only an input and an output."""

from collections.abc import Iterator

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_text
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import seconds_of
from migrator.formats.lenient_json import without_keys
from migrator.formats.traces.conversations import prompt_text, session_named_in
from migrator.formats.traces.spans import Kind, Span

_KINDS: dict[str, Kind] = {"llm": "model", "chat_model": "model", "tool": "tool"}


def recognises(raw: JsonObject) -> bool:
    both = ("inputs" in raw and "outputs" in raw) or ("input" in raw and "output" in raw)
    return (
        both
        or "run_type" in raw
        or "dotted_order" in raw
        or "span_attributes" in raw
        or raw.get("operation") == "patch"
    )


def split(raw: JsonObject) -> Iterator[tuple[object, JsonObject]]:
    """A dotted order begins with the root run's start and id."""
    root = str(raw.get("dotted_order") or "").partition(".")[0].partition("Z")[2]
    own = None if first(raw, "parent_run_id") else first(raw, "id", "run_id")
    trace_id = first(raw, "trace_id", "root_span_id") or root or own
    return ((trace_id, run) for run in _with_children(raw))


def _with_children(run: JsonObject) -> Iterator[JsonObject]:
    yield without_keys(run, ("child_runs",))
    for child in items(run.get("child_runs")):
        yield from _with_children({"parent_run_id": run.get("id"), **fields(child)})


def decode(records: list[JsonObject]) -> Iterator[Span]:
    """The SDK posts a run when it starts and patches it when it ends."""
    runs: dict[str, JsonObject] = {}
    for number, raw in enumerate(sorted(records, key=lambda raw: raw.get("operation") == "patch")):
        run = runs.setdefault(as_text(first(raw, "span_id", "id", "run_id") or number), {})
        run |= {
            key: fields(run.get(key)) | value if isinstance(value, dict) else value
            for key, value in raw.items()
            if value
        }
    for run_id, run in runs.items():
        extra, labels = fields(run.get("extra")), fields(run.get("span_attributes"))
        metadata, settings = (
            fields(extra.get("metadata")) | fields(run.get("metadata")),
            fields(extra.get("invocation_params")),
        )
        kind, output = (
            _KINDS.get(str(run.get("run_type") or labels.get("type")), "other"),
            first(run, "outputs", "output"),
        )
        result = fields(output).get("output", output)
        yield Span(
            id=run_id,
            parent=as_text(first(run, "parent_run_id") or next(iter(items(run.get("span_parents"))), None)),
            start=seconds_of(first(run, "start_time", "created") or fields(run.get("metrics")).get("start")),
            kind=kind,
            name=as_text(run.get("name") or labels.get("name")),
            input=first(run, "inputs", "input"),
            output=fields(result).get("content", result) if kind == "tool" else output,
            prompt=prompt_text(settings.get("system")),
            tools=items(settings.get("tools") or metadata.get("tools")),
            session_id=session_named_in(metadata),  # a run's own `session_id` is its project
            call_id=as_text(fields(result).get("tool_call_id")),
            model=as_text(first(metadata, "ls_model_name", "model")),
        )
