"""Decodes messages made of typed parts, as in OpenTelemetry's GenAI conventions and the frameworks that follow them."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_object, first_present, without_keys

_CALL_TYPES = ("tool_call", "tool-call", "function_call")
_RESULT_TYPES = ("tool_call_response", "tool-result", "function_result")
_ID_KEYS = ("id", "toolCallId", "call_id", "tool_call_id")
_NAME_KEYS = ("name", "toolName")
_ARGUMENT_KEYS = ("arguments", "args", "input")
_OUTPUT_KEYS = ("response", "result", "output", "content")


def _parts(raw: JsonObject) -> list[JsonObject]:
    parts = first_present(raw, "parts", "contents", "content")
    if not isinstance(parts, list):
        return []
    return list(map(as_object, parts))


def recognises(raw: JsonObject) -> bool:
    kinds = [part.get("type") for part in _parts(raw)]
    if raw.get("content"):
        return any(kind in (*_CALL_TYPES, *_RESULT_TYPES) for kind in kinds)
    return bool(kinds) and all(kinds)


def decode(raw: JsonObject) -> list[JsonObject]:
    vendor = without_keys(raw, ("role", "parts", "contents", "content"))
    return neutral.build_messages(raw.get("role"), map(_decode_part, _parts(raw)), vendor)


def _decode_part(part: JsonObject) -> JsonObject:
    kind = part.get("type")
    if kind in _CALL_TYPES:
        name = first_present(part, *_NAME_KEYS)
        arguments = first_present(part, *_ARGUMENT_KEYS)
        vendor = without_keys(part, ("type", *_ID_KEYS, *_NAME_KEYS, *_ARGUMENT_KEYS))
        return neutral.tool_call(first_present(part, *_ID_KEYS), name, arguments, vendor)
    if kind in _RESULT_TYPES:
        output = first_present(part, *_OUTPUT_KEYS)
        vendor = without_keys(part, ("type", *_ID_KEYS, *_OUTPUT_KEYS))
        return neutral.tool_result(first_present(part, *_ID_KEYS), output, vendor)
    if kind == "text":
        return without_keys(part, ("content",)) | neutral.text_part(first_present(part, "content", "text"))
    return part
