"""Repairs messages that a tracer logged in a form that no model's API has, so that the codecs can read them."""

import re
from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_list, as_object, as_text, first_present, without_keys
from migrator.formats.tool_outcomes.python_repr import parse_python_repr
from migrator.formats.traces.framework_messages import from_framework

ROLES = ("system", "developer", "user", "human", "assistant", "ai", "model", "bot", "gpt", "tool", "function")
_CALL_ID_KEYS = ("toolCallId", "tool_call_id", "call_id", "id")
_CALL_NAME_KEYS = ("toolName", "tool_name", "name")
_ARGUMENT_KEYS = ("arguments", "args", "input")
_ROLE_LABEL = re.compile(
    r"^(system|developer|user|assistant|tool|System|Human|AI|Tool):(?: |$)", re.MULTILINE
)
_PRINTED_CALLS = "Calling tools:\n"


def split_labelled_lines(text: str) -> list[JsonObject]:
    """Split a history that was logged as lines such as `user: Hello`. Any other text gives no messages."""
    before, *pieces = _ROLE_LABEL.split(text)
    if before or not pieces:
        return []
    roles = map(neutral.normalize_role, pieces[::2])
    messages = list(map(_labelled_message, roles, pieces[1::2]))
    if not pieces[-1].strip():  # a label that prompts the model to speak
        messages.pop()
    return messages


def _labelled_message(role: str, said: str) -> JsonObject:
    """Build the message for one label's lines. LangChain prints a reply's calls after its text."""
    said = said.removesuffix("\n")
    text, opening, rest = said.partition("[{'name': ")
    calls = as_list(parse_python_repr(opening + rest))
    if role == "assistant" and calls and all(map(is_call, calls)):
        return {"role": role, "content": text, "tool_calls": calls}
    return {"role": role, "content": said}


def is_call(logged: object) -> bool:
    """Return whether an object is a tool call: it has a tool's name, and a call's id or type."""
    call = as_object(logged)
    if "name" in as_object(call.get("function")):
        return "id" in call or call.get("type") == "function"
    if not isinstance(first_present(call, *_CALL_NAME_KEYS), str):
        return False
    if call.get("type") in ("tool_call", "tool-call", "function_call"):
        return True
    has_id = any(key in call for key in _CALL_ID_KEYS)
    return has_id and any(key in call for key in _ARGUMENT_KEYS)


def repair_messages(logged: list[Any]) -> list[Any]:
    """Return the messages with each tracer's own way to write a call or a result put into OpenAI's."""
    messages: list[Any] = []
    calls: list[tuple[str, object]] = []
    for message in logged:
        if not isinstance(message, dict) or "role" not in message:
            messages.append(message)
            continue
        message = _with_printed_calls_read(_with_standard_calls(from_framework(message)))
        role = str(message["role"])
        if role == "tool-call":
            message = _merge_printed_calls(message, messages)
        elif role == "user" and is_other_agents_work(message):
            message = {**message, "role": "system"}
        elif role == "tool-response":
            message = {**message, "role": "tool"}
        elif role not in ROLES:
            message = _as_result_of_named_tool(message, calls)
        calls = _names_and_ids(message) or calls
        messages.append(message)
    return messages


def is_other_agents_work(message: JsonObject) -> bool:
    """Return whether this is how ADK tells one agent what another did. It is context, and begins no turn."""
    content = message.get("content")
    if isinstance(content, str) and "[" not in content and "parts" not in message:  # a text has no parts
        return False
    parts = list(map(as_object, as_list(first_present(message, "parts", "content"))))
    opening = as_text(first_present(parts[0], "text", "content")) if parts else ""
    return len(parts) > 1 and opening.startswith("For context:")


def _as_result_of_named_tool(message: JsonObject, calls: list[tuple[str, object]]) -> JsonObject:
    """Read a result whose role is the name of one of the latest `calls`, as LangChain's handler for Langfuse logs it."""
    ids = [call_id for name, call_id in calls if name == message["role"]]
    if not ids:
        return message
    known_id = {"tool_call_id": ids[0]} if len(ids) == 1 else {}
    return {**known_id, **message, "role": "tool", "name": message["role"]}


def _names_and_ids(message: JsonObject) -> list[tuple[str, object]]:
    logged = message.get("tool_calls") or as_object(message.get("additional_kwargs")).get("tool_calls")
    calls = map(as_object, as_list(logged))
    return [
        (as_text((as_object(call.get("function")) or call).get("name")), call.get("id")) for call in calls
    ]


def _with_standard_calls(message: JsonObject) -> JsonObject:
    calls = as_list(first_present(message, "tool_calls", "toolCalls"))
    if not calls:
        return message
    return without_keys(message, ("toolCalls",)) | {"tool_calls": list(map(_to_standard_call, calls))}


def _to_standard_call(logged: object) -> object:
    call = as_object(logged)
    name = first_present(call, *_CALL_NAME_KEYS)
    is_langchains = "name" in call and "args" in call
    if not name or "function" in call or is_langchains:
        return logged
    return neutral.tool_call(first_present(call, *_CALL_ID_KEYS), name, first_present(call, *_ARGUMENT_KEYS))


def _with_printed_calls_read(message: JsonObject) -> JsonObject:
    """Read the items of the Responses API that a tracer logged as text, in the form in which Python prints them."""
    parts = message.get("parts")
    if message["role"] != "assistant" or not isinstance(parts, list):
        return message
    return {**message, "parts": list(map(_read_printed_item, parts))}


def _read_printed_item(part: object) -> object:
    match part:
        case {"type": "text", "content": str(text)} if text.startswith("Response"):
            item = as_object(parse_python_repr(text))
            if item.get("type") == "function_call":
                call = {
                    "id": item.get("call_id"),
                    "name": item.get("name"),
                    "arguments": item.get("arguments"),
                }
                return {"type": "tool_call", **call}
            if item.get("type") == "reasoning":
                return {"type": "reasoning", "content": text}
    return part


def _merge_printed_calls(message: JsonObject, earlier: list[Any]) -> JsonObject:
    """Read the message in which smolagents prints a reply's calls. That reply is taken off the end of `earlier`."""
    parts = neutral.content_to_parts(message.get("content"))
    text = "".join(as_text(as_object(part).get("text")) for part in parts)
    calls = as_list(parse_python_repr(text.removeprefix(_PRINTED_CALLS)))
    if not calls:
        return {**message, "role": "assistant"}
    reply: JsonObject = {"role": "assistant", "content": None}
    if earlier and as_object(earlier[-1]).get("role") == "assistant":
        reply = earlier.pop()
    return {**reply, "tool_calls": calls}
