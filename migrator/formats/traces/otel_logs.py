"""Reads the log records in which some instrumentations send a span's messages, and gives them to their spans as events."""

from collections import defaultdict
from collections.abc import Iterator

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_list, as_object, as_text, first_present, to_epoch_seconds
from migrator.formats.traces.otel_attributes import find_id, flatten_attributes, unwrap_otlp_value

_LOG_KEYS = ("body", "eventName", "event_name", "severityNumber", "severity_number", "observedTimeUnixNano")
_TIME_KEYS = ("timeUnixNano", "time_unix_nano", "timestamp", "observedTimeUnixNano", "observed_timestamp")
_SPAN_KEYS = ("start_time", "startTime", "startTimeUnixNano", "start_time_unix_nano")
_REPLY_EVENT = "gen_ai.choice"


def is_log_record(raw: JsonObject) -> bool:
    return any(key in raw for key in _LOG_KEYS) and not any(key in raw for key in _SPAN_KEYS)


def with_logs_as_events(records: list[JsonObject]) -> list[JsonObject]:
    """Return the spans among one trace's records, with the messages that its log records have for them.

    A call's records that name no span of the trace, or one that made several calls, become a span of their own.
    """
    spans = [raw for raw in records if not is_log_record(raw) and "body" not in raw]
    spans += [
        raw | {"events": list(_to_events(raw))} for raw in records if "body" in raw and not is_log_record(raw)
    ]
    positions = {as_text(find_id(span, "span")): position for position, span in enumerate(spans)}
    for span_id, events in _events_by_span(records).items():
        calls = _split_into_calls(events)
        if span_id in positions and len(calls) == 1:
            span = spans[positions[span_id]]
            spans[positions[span_id]] = span | {"events": as_list(span.get("events")) + events}
            continue
        parent_id = span_id if span_id in positions else ""
        for number, call in enumerate(calls, 1):
            made = {"span_id": f"{span_id}/{number}", "parent_id": parent_id, "name": "log records"}
            spans.append(
                made | {"start_time": call[0]["time"], "attributes": call[0]["attributes"], "events": call}
            )
    return spans


def _events_by_span(records: list[JsonObject]) -> dict[str, list[JsonObject]]:
    logs = {as_text(raw): raw for raw in records if is_log_record(raw)}  # overlapping exports repeat a record
    events: dict[str, list[JsonObject]] = defaultdict(list)
    for raw in sorted(logs.values(), key=_time):
        for event in _to_events(raw):
            events[as_text(find_id(raw, "span"))].append(event)
    return events


def _time(raw: JsonObject) -> float:
    return max(to_epoch_seconds(raw.get(key)) for key in _TIME_KEYS)


def _to_events(raw: JsonObject) -> Iterator[JsonObject]:
    """Yield an event for each message in a log record. The app's other logs give none."""
    attributes = flatten_attributes(raw.get("attributes"))
    name = as_text(first_present(raw, "eventName", "event_name") or attributes.get("event.name"))
    body = raw.get("body")
    if any(key.endswith(("Value", "_value")) for key in as_object(body)):
        body = unwrap_otlp_value(body)

    def event(name: str, content: object) -> JsonObject:
        return {
            "name": name,
            "time": _time(raw),
            "attributes": attributes | {"gen_ai.event.content": content},
        }

    if name.startswith("gen_ai."):
        yield event(name, as_object(body) or {"content": body})
        return
    # AWS's distribution moves all of a span's messages into one record.
    for message in _messages_under("input", body):
        yield event(f"gen_ai.{message.get('role')}.message", _event_content(message))
    for message in _messages_under("output", body):
        if message.get("role") == "assistant":
            yield event(_REPLY_EVENT, _event_content(message))


def _messages_under(key: str, body: object) -> list[JsonObject]:
    return list(map(as_object, as_list(as_object(as_object(body).get(key)).get("messages"))))


def _event_content(message: JsonObject) -> JsonObject:
    content = message.get("content")
    if isinstance(content, dict) and ("content" in content or "message" in content):
        return content
    return message


def _split_into_calls(events: list[JsonObject]) -> list[list[JsonObject]]:
    """Split events where a message follows a reply, or where each has the whole of a call."""
    calls = [events[:1]]
    for event in events[1:]:
        previous = calls[-1][-1]
        follows_reply = previous["name"] == _REPLY_EVENT and event["name"].endswith(".message")
        if follows_reply or all("gen_ai.output.messages" in one["attributes"] for one in (previous, event)):
            calls.append([])
        calls[-1].append(event)
    return calls
