"""LangChain's messages: as LangGraph gives them, as they are stored, and as they are serialised for a trace."""

from collections.abc import Iterator

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import without_keys

_KINDS = ("human", "ai", "system", "tool", "function", "chat")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
"""Some models' calls are listed among the content as well."""


def _kind(name: object) -> str:
    return str(name).lower().removesuffix("chunk").removesuffix("message")


def recognises(raw: JsonObject) -> bool:
    return (
        ("lc" in raw and "kwargs" in raw)
        or "additional_kwargs" in raw
        or ("role" not in raw and _kind(raw.get("type")) in _KINDS)
        or any("args" in fields(call) for call in items(raw.get("tool_calls")))
    )


def decode(raw: JsonObject) -> list[JsonObject]:
    message = fields(first(raw, "kwargs", "data")) or raw
    class_name = path[-1] if "kwargs" in raw and (path := items(raw.get("id"))) else None
    role = neutral.role_of(message.get("role") or _kind(class_name or raw.get("type")))
    extra = fields(message.get("additional_kwargs"))
    decoded = without_keys(message, ("type", "tool_calls", "invalid_tool_calls")) | {"role": role}
    calls = list(_calls(message)) or items(extra.get("tool_calls"))
    if isinstance(content := message.get("content"), list) and role != "tool":
        parts = neutral.parts_of(content)
        decoded["content"] = [p for p in parts if not (calls and fields(p).get("type") in _CALL_BLOCKS)]
    if calls:
        decoded["tool_calls"] = calls
    elif extra.get("function_call"):
        decoded["function_call"] = extra["function_call"]
    if role == "tool" and message.get("status") == "error":
        decoded["is_error"] = True
    return [decoded | ({"refusal": extra["refusal"]} if extra.get("refusal") else {})]


def _calls(message: JsonObject) -> Iterator[JsonObject]:
    for call in map(fields, (*items(message.get("tool_calls")), *items(message.get("invalid_tool_calls")))):
        yield call if "function" in call else neutral.call(call.get("id"), call.get("name"), call.get("args"))
