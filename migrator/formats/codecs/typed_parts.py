"""Messages whose parts each have a type: OpenTelemetry's GenAI conventions, and the frameworks that follow them."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import without_keys

_CALLS = ("tool_call", "tool-call", "function_call")
_RESULTS = ("tool_call_response", "tool-result", "function_result")
_IDS = ("id", "toolCallId", "call_id", "tool_call_id")
_NAMES = ("name", "toolName")
_ARGUMENTS = ("arguments", "args", "input")
_OUTPUTS = ("response", "result", "output", "content")


def _parts(raw: JsonObject) -> list[JsonObject]:
    listed = first(raw, "parts", "contents", "content")
    return list(map(fields, listed)) if isinstance(listed, list) else []


def recognises(raw: JsonObject) -> bool:
    kinds = [part.get("type") for part in _parts(raw)]
    if raw.get("content"):
        return any(kind in (*_CALLS, *_RESULTS) for kind in kinds)
    return bool(kinds) and all(kinds)


def decode(raw: JsonObject) -> list[JsonObject]:
    vendor = without_keys(raw, ("role", "parts", "contents", "content"))
    return neutral.assemble(raw.get("role"), map(_piece, _parts(raw)), vendor)


def _piece(part: JsonObject) -> JsonObject:
    kind = part.get("type")
    if kind in _CALLS:
        vendor = without_keys(part, ("type", *_IDS, *_NAMES, *_ARGUMENTS))
        return neutral.call(first(part, *_IDS), first(part, *_NAMES), first(part, *_ARGUMENTS), vendor)
    if kind in _RESULTS:
        return neutral.result(
            first(part, *_IDS), first(part, *_OUTPUTS), without_keys(part, ("type", *_IDS, *_OUTPUTS))
        )
    if kind == "text":
        return without_keys(part, ("content",)) | neutral.text_part(first(part, "content", "text"))
    return part
