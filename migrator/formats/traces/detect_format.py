"""Tells from a record's keys which format it is in, and so which decoder reads it.

A decoder's name is "exchange", "turns", "promptkit", "adk", a key of SPAN_DECODERS, or, for a plain request, the key
that has its list of messages.
"""

from collections.abc import Iterator
from typing import Protocol

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_list, as_object
from migrator.formats.traces import adk_sessions, langfuse, langsmith, otel
from migrator.formats.traces.request_logs import MESSAGE_LIST_KEYS, is_response
from migrator.formats.traces.spans import Span

FORMATS: dict[str, str | None] = {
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
    "adk": "adk",
    "csv": None,
    "parquet": None,
}
"""The decoder for each name that `--format` takes. A table may contain records of any format."""


class SpanDecoder(Protocol):
    """A module that reads the exports of one tracing tool."""

    def recognises(self, raw: JsonObject) -> bool:
        """Return whether a record is in this tool's format."""

    def split_into_spans(self, raw: JsonObject) -> Iterator[tuple[object, JsonObject]]:
        """Yield each raw span in a record, after the id of its trace."""

    def decode_spans(self, records: list[JsonObject]) -> Iterator[Span]:
        """Convert the raw spans of one trace."""


SPAN_DECODERS: dict[str, SpanDecoder] = {"langfuse": langfuse, "otel": otel, "langsmith": langsmith}
"""Detection tries them in this order."""


def choose_decoder(raw: JsonObject, forced: str | None) -> str:
    """Return the decoder that `--format` forces, or else the detected one. Raises ValueError if there is neither."""
    detected = detect_decoder(raw)
    if forced in MESSAGE_LIST_KEYS and detected == "exchange":
        return detected  # a vendor's name also covers a log of its requests and responses
    if decoder := forced or detected:
        return decoder
    if is_response(raw):
        raise ValueError("this is a model's response, and the record before it is not its request")
    raise ValueError("expected an object with a `messages` list, or a record in another known format")


def detect_decoder(raw: JsonObject) -> str | None:
    """Return the name of the decoder for a record, or None if it is in no known format."""
    if _is_exchange(raw):
        return "exchange"
    for key in ("messages", "conversations", "turns"):
        if key in raw:
            return key
    if adk_sessions.recognises(raw):
        return "adk"
    if _is_promptkit(raw):
        return "promptkit"
    for name, decoder in SPAN_DECODERS.items():
        if decoder.recognises(raw):
            return name
    return next((key for key in MESSAGE_LIST_KEYS if key in raw), None)


def _is_exchange(raw: JsonObject) -> bool:
    if "request" in raw:
        return True
    has_response = "response" in raw or is_response(raw)
    return has_response and any(key in raw for key in MESSAGE_LIST_KEYS)


def _is_promptkit(raw: JsonObject) -> bool:
    if "Messages" in raw:
        return True
    events = as_list(raw.get("events"))
    if not events:
        return False
    first_event = as_object(events[0])
    return "sequence" in first_event or "type" in first_event
