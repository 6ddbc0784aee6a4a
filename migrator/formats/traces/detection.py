"""Which format a record is in, told by its keys."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from migrator.core.values import JsonObject
from migrator.formats.json_files import JsonRecord
from migrator.formats.lenient_json import fields, first, items
from migrator.formats.traces import langfuse, langsmith, otel
from migrator.formats.traces.conversations import LISTS, SESSION_KEYS, is_response

# Each name that `--format` takes, and the reader that it stands for.
FORMATS = {
    "openai-chat": "messages",
    "openai-responses": "input",
    "anthropic": "messages",
    "exchange": "exchange",
    "turns": "turns",
    "otel": "otel",
    "openinference": "otel",
    "langfuse": "langfuse",
    "langsmith": "langsmith",
    "langchain": "messages",
    "promptkit": "promptkit",
    "sharegpt": "conversations",
}
_PAGES = ("data", "spans", "runs", "traces", "sessions", "conversations")


def reader_of(raw: JsonObject) -> str | None:
    if "request" in raw or (("response" in raw or is_response(raw)) and any(key in raw for key in LISTS)):
        return "exchange"
    if key := next((key for key in ("messages", "conversations", "turns") if key in raw), None):
        return key
    if "Messages" in raw or any(
        "sequence" in e or "type" in e for e in map(fields, items(raw.get("events"))[:1])
    ):
        return "promptkit"
    for name, tracer in (("langfuse", langfuse), ("otel", otel), ("langsmith", langsmith)):
        if tracer.recognises(raw):
            return name
    return next((key for key in LISTS if key in raw), None)


def gathered(records: Iterable[JsonRecord]) -> Iterator[JsonRecord]:
    """Records that each stand alone: pages are opened, and loose messages, turns and responses put together."""
    opened = (one for record in records for one in _opened(record))
    previous: JsonRecord | None = None
    for loose, alike in groupby(opened, _loose):
        for record in [_together(loose[0], list(alike))] if loose else alike:
            request, raw = fields(previous.value) if previous else {}, fields(record.value)
            if previous and is_response(raw) and reader_of(raw) != "exchange" and reader_of(request) in LISTS:
                previous = replace(previous, value={"request": request, "response": record.value})
                continue
            yield from filter(None, [previous])
            previous = record
    yield from filter(None, [previous])


def _opened(record: JsonRecord) -> Iterator[JsonRecord]:
    """A page of an API, or an export with a list of records under one key."""
    raw = fields(record.value)
    for listed in (raw[key] for key in _PAGES if isinstance(raw.get(key), list)):
        if listed and reader_of(fields(listed[0])):
            return (replace(record, value=item) for item in listed)
    if isinstance(record.value, list):  # an array of conversations that are each an array
        key = "turns" if any("user_input" in fields(item) for item in record.value) else "messages"
        return iter([replace(record, value={key: record.value})])
    return iter([replace(record, value=raw or record.value)])


def _loose(record: JsonRecord) -> tuple[str, str, int, object] | None:
    raw = fields(record.value)
    if "user_input" in raw:
        key = "turns"
    elif first(raw, "role", "from", "type") and not is_response(raw) and reader_of(raw) in (None, "input"):
        key = "messages"
    else:
        return None
    return key, record.file, record.array, first(raw, *SESSION_KEYS)


def _together(key: str, records: list[JsonRecord]) -> JsonRecord:
    """Rows of several sessions may be mixed in a file, so those that name theirs are only a part of it."""
    named = first(records[0].value, *SESSION_KEYS)
    return replace(
        records[0],
        value={key: [r.value for r in records], **({"session_id": named} if named else {})},
        part=bool(named),
    )
