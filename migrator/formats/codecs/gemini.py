"""Gemini's contents, which Google ADK stores, in either spelling of their keys."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import without_keys

_CALL = ("function_call", "functionCall")
_RESULT = ("function_response", "functionResponse")


def recognises(raw: JsonObject) -> bool:
    return isinstance(raw.get("parts"), list) and not raw.get("content")


def decode(raw: JsonObject) -> list[JsonObject]:
    parts = ({"text": part} if isinstance(part, str) else fields(part) for part in items(raw.get("parts")))
    return neutral.assemble(
        raw.get("role") or "user", map(_piece, parts), without_keys(raw, ("role", "parts"))
    )


def _piece(given: JsonObject) -> JsonObject:
    part = {key: value for key, value in given.items() if value is not None}
    if call := fields(first(part, *_CALL)):
        vendor = without_keys(part, _CALL)
        if signature := first(part, "thought_signature", "thoughtSignature"):
            vendor["extra_content"] = {"google": {"thought_signature": signature}}
        return neutral.call(call.get("id"), call.get("name"), call.get("args"), vendor)
    if result := fields(first(part, *_RESULT)):
        return neutral.result(result.get("id"), result.get("response"), {"name": result.get("name")})
    if "text" in part:
        return {**part, "type": "thought" if part.get("thought") else "text"}
    return {**part, "type": next(iter(part), "empty")}
