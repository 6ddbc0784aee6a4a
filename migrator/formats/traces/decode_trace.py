"""Reads the conversation in the spans of one trace, and has it checked against them."""

from dataclasses import replace

from migrator.formats.json_files import JsonRecord
from migrator.formats.lenient_json import as_object, as_text
from migrator.formats.traces.main_conversation import find_main_conversation
from migrator.formats.traces.request_logs import Conversation
from migrator.formats.traces.self_check.links import Doubt
from migrator.formats.traces.self_check.trace_check import TraceCheck, check_empty_trace
from migrator.formats.traces.spans import Span, SpanTree
from migrator.formats.traces.trace_warnings import TraceWarnings

_SPAN_ID_KEYS = ("id", "span_id", "spanId", "run_id", "context.span_id")


def decode_trace(
    spans: list[Span], records: list[JsonRecord], trace_id: str, warnings: TraceWarnings
) -> Conversation | None:
    """Return the user's conversation in the spans that were read from `records`, if any. Raises ValueError."""
    tree = SpanTree(spans)
    conversation = find_main_conversation(tree)
    places = {_span_id(record): f"{record.file}:{record.line}" for record in records}
    first_place = f"{records[0].file}:{records[0].line}"

    def word(doubt: Doubt) -> str:
        place = places.get(doubt.span.id, first_place)
        return f"{place}: trace {trace_id or '(no id)'}: {doubt.span.label} {doubt.cause}"

    if conversation is None:
        for doubt in check_empty_trace(tree):
            warnings.add(word(doubt))
            warnings.lost_traces += doubt.span.kind == "model"
        return None
    check = TraceCheck(tree, conversation)
    unplaced = tuple(map(word, check.unplaced()))
    for warning in (*map(word, check.broken_links()), *unplaced):
        warnings.add(warning)
    unfinished = check.unfinished()
    return replace(conversation, unplaced=unplaced, unfinished=word(unfinished) if unfinished else "")


def _span_id(record: JsonRecord) -> str:
    raw = as_object(record.value)
    holders = (as_object(raw.get("context")), raw)
    ids = (holder[key] for holder in holders for key in reversed(_SPAN_ID_KEYS) if holder.get(key))
    return as_text(next(ids, ""))
