"""Finds the texts and tool calls in a logged input or output, by its keys and with no knowledge of its format."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import (
    as_list,
    as_object,
    as_text,
    first_present,
    parse_if_json,
    parse_json,
    parse_json_at,
)
from migrator.formats.tool_outcomes.python_repr import parse_python_repr

_TEXT_KEYS = frozenset(
    {
        "answer",
        "completion",
        "content",
        "final_answer",
        "final_output",
        "generated_text",
        "input",
        "message",
        "output",
        "output_text",
        "parts",
        "prompt",
        "prompts",
        "query",
        "question",
        "refusal",
        "reply",
        "response",
        "result",
        "task",
        "text",
    }
)
_SKIPPED_KEYS = frozenset(
    {
        "annotations",
        "artifact",
        "citations",
        "config",
        "error",
        "functions",
        "instructions",
        "llm_output",
        "logprobs",
        "metadata",
        "raw",
        "reasoning",
        "reasoning_details",
        "response_format",
        "response_metadata",
        "system",
        "system_instruction",
        "tool_choice",
        "tools",
        "usage",
    }
)
_ALTERNATIVES = ("choices", "candidates")
_NAME_KEYS = ("name", "toolName", "tool_name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "tool_kwargs")
_CALL_MARK = re.compile(r"tool.?(?:call|use)|function", re.IGNORECASE)
_THOUGHT = re.compile(r"reasoning|thinking|thought")
_MESSAGE_MARKS = frozenset({"error", "parts", "choices", "candidates", "generations", "messages", "object"})
_ROLES = {
    **dict.fromkeys(("user", "human", "user-prompt"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer", "system-prompt"), "system"),
    **dict.fromkeys(
        ("tool", "tool_result", "tool_call_response", "tool-return", "function_call_output"), "tool"
    ),
}
_OPENS_AS_JSON = re.compile(r'\s*(?=\[?\s*\[?\s*\{\s*(?:"|$))')


class Said(NamedTuple):
    """A text or a tool call that a payload contains."""

    role: str
    """Whose it is, or "" if the payload does not say."""
    text: str
    """The text, or the name of the tool."""
    is_call: bool = False


def said_in(payload: object) -> list[Said]:
    """List what a payload says, in order. One that has no text under a known key is taken as text itself."""
    return list(_read_value(payload, ""))


def _read_value(value: object, role: str) -> Iterator[Said]:
    """Read a value that stands where text may stand."""
    parsed = _parse(value)
    if isinstance(parsed, str):
        if parsed.strip():
            yield Said(role, parsed)
    elif found := list(_walk(parsed, role, "content")):
        yield from found
    elif (isinstance(value, str) or not role) and _is_plain_data(parsed):
        yield Said(role, as_text(value))


def _parse(value: object) -> object:
    parsed = parse_if_json(value)
    if not isinstance(parsed, str):
        return parsed
    if parsed.startswith('"'):  # text that was encoded as JSON
        with suppress(ValueError):
            return parse_json(parsed)
    return parse_python_repr(parsed) or parsed


def _is_plain_data(value: object) -> bool:
    """Return whether a value is data in its own right, and not an empty message or response."""
    objects = [item for item in as_list(value) or [value] if isinstance(item, dict)]
    has_marks = any(_MESSAGE_MARKS & item.keys() or str(item.get("role")) in _ROLES for item in objects)
    return value not in (None, [], {}) and not has_marks


def _walk(value: object, role: str, key: str) -> Iterator[Said]:
    """Read the value under `key`."""
    if isinstance(value, dict):
        yield from _walk_object(value, _role_of(value) or role, key)
    elif isinstance(value, list):
        for item in value[:1] if key in _ALTERNATIVES else value:
            yield from _walk(item, role, key)
    elif isinstance(value, str) and key in _TEXT_KEYS:
        yield from _read_value(value, role)


def _walk_object(raw: JsonObject, role: str, key: str) -> Iterator[Said]:
    kind = as_text(first_present(raw, "type", "part_kind", "block_type", "content_type"))
    if _THOUGHT.search(kind) or raw.get("thought") is True or raw.get("part_kind") == "builtin-tool-call":
        return
    name = first_present(raw, *_NAME_KEYS)
    is_marked = "toolCallId" in raw or _CALL_MARK.search(f"{key} {kind}")
    if isinstance(name, str) and is_marked and any(argument in raw for argument in _ARGUMENT_KEYS):
        yield Said("assistant", name, is_call=True)
        return
    for child_key, child in raw.items():
        if child_key not in _SKIPPED_KEYS:
            yield from _walk(child, role, child_key)


def _role_of(raw: JsonObject) -> str:
    import_path = as_list(raw.get("id"))  # LangChain names a message's class there
    for name in (raw.get("role"), raw.get("type"), raw.get("part_kind"), *import_path[-1:]):
        spelled = str(name).lower().removesuffix("chunk").removesuffix("message")
        if spelled in _ROLES:
            return _ROLES[spelled]
    return "tool" if raw.get("role") and "content" in raw else ""


def strings_in(value: object) -> Iterator[str]:
    """Yield every string in a value, under any key, and those in the JSON that a string contains."""
    if isinstance(value, str):
        yield value
        value = as_object(value) or as_list(value)
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)


def is_broken_json(payload: object) -> bool:
    """Return whether a payload is a string that opens as a JSON object, or a list of them, and cannot be parsed."""
    if not isinstance(payload, str):
        return False
    if payload.startswith(('"{', '"[')):
        start = 0
    elif opening := _OPENS_AS_JSON.match(payload):
        start = opening.end()
    else:
        return False
    try:
        parse_json_at(payload, start)
    except ValueError:
        return True
    return False
