"""Decodes Gemini's contents, which Google ADK also stores. Their keys may be in snake case or camel case."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_list, as_object, first_present, without_keys

_CALL_KEYS = ("function_call", "functionCall")
_RESULT_KEYS = ("function_response", "functionResponse")


def recognises(raw: JsonObject) -> bool:
    return isinstance(raw.get("parts"), list) and not raw.get("content")


def decode(raw: JsonObject) -> list[JsonObject]:
    pieces = map(_decode_part, as_list(raw.get("parts")))
    return neutral.build_messages(raw.get("role") or "user", pieces, without_keys(raw, ("role", "parts")))


def _decode_part(raw: object) -> JsonObject:
    if isinstance(raw, str):
        return {"text": raw, "type": "text"}
    part = {key: value for key, value in as_object(raw).items() if value is not None}
    if call := as_object(first_present(part, *_CALL_KEYS)):
        vendor = without_keys(part, _CALL_KEYS)
        if signature := first_present(part, "thought_signature", "thoughtSignature"):
            vendor["extra_content"] = {"google": {"thought_signature": signature}}
        return neutral.tool_call(call.get("id"), call.get("name"), call.get("args"), vendor)
    if result := as_object(first_present(part, *_RESULT_KEYS)):
        output = result.get("response")
        if attachments := as_list(result.get("parts")):
            output = [neutral.text_part(output), *map(_decode_part, attachments)]
        return neutral.tool_result(result.get("id"), output, {"name": result.get("name")})
    if "text" in part:
        return {**part, "type": "thought" if part.get("thought") else "text"}
    return {**part, "type": next(iter(part), "empty")}
