"""Decodes Pydantic AI's requests and responses, as `all_messages_json()` and `new_messages_json()` write them."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_object, as_text, first_present, without_keys

_MEDIA_KINDS = ("image-url", "audio-url", "video-url", "document-url", "binary", "uploaded-file")
_RETRY_KINDS = ("retry-prompt", "retry-feedback")
_BOOKKEEPING_KINDS = (
    "instruction-baseline",
    "model-settings-delta",
    "tool-availability-delta",
    "capability-load-delta",
)
"""The parts in which the framework notes its own state. They are no part of the conversation."""
_NOT_RUN_OR_FAILED = ("failed", "retried", "denied", "skipped")


def recognises(raw: JsonObject) -> bool:
    return "role" not in raw and raw.get("kind") in ("request", "response") and "parts" in raw


def decode(raw: JsonObject, previous: object = None) -> list[JsonObject]:
    """Convert a request or a response, given the message before it.

    A request's `instructions` are left out, since they are a copy of the prompt.
    """
    parts = raw["parts"]
    if not isinstance(parts, list) or not all(map(_is_part, parts)):
        raise ValueError("`parts` must be a list of objects that each have a `part_kind`")
    vendor = _other_fields(raw, "kind", "parts", "instructions")
    if raw["kind"] == "response":
        return neutral.build_messages("assistant", map(_decode_response_part, parts), vendor)
    if bookkeeping := [part for part in parts if part["part_kind"] in _BOOKKEEPING_KINDS]:
        vendor["bookkeeping"] = bookkeeping
    messages = list(_decode_request(parts))
    if raw.get("run_id") and raw["run_id"] == as_object(previous).get("run_id"):
        messages = _with_content_in_results(messages)
    return [vendor | message for message in messages]


def kept_instructions(raw_messages: Iterable[object]) -> str:
    """Return the `instructions` of the latest request in which the user spoke, or "".

    Later requests of that turn may be those of an agent that it was handed to.
    """
    kept = ""
    for raw in filter(recognises, map(as_object, raw_messages)):
        if any(part["part_kind"] == "user-prompt" for part in raw["parts"]):
            kept = as_text(raw.get("instructions")) or kept
    return kept


def conversation_id(raw_messages: Iterable[object]) -> object:
    """Return the id of the conversation that the latest of these messages names, or None."""
    found = None
    for raw in filter(recognises, map(as_object, raw_messages)):
        found = raw.get("conversation_id") or found
    return found


def _is_part(part: object) -> bool:
    return isinstance(part, dict) and isinstance(part.get("part_kind"), str)


def _other_fields(raw: JsonObject, *decoded: str) -> JsonObject:
    """Return the fields that have a value, apart from those that were `decoded`."""
    others = without_keys(raw, ("part_kind", *decoded))
    return {key: value for key, value in others.items() if value is not None}


def _kept_part(part: JsonObject) -> JsonObject:
    return _other_fields(part) | {"type": part["part_kind"]}


# Requests


def _decode_request(parts: list[JsonObject]) -> Iterator[JsonObject]:
    """Yield a request's messages. Its opening system prompts are one message, and its unknown parts come last."""
    opening = takewhile(lambda part: part["part_kind"] == "system-prompt", parts)
    prompts = [as_text(part.get("content")) for part in opening]
    if prompts:
        yield {"role": "system", "content": "\n\n".join(prompts)}
    unknown = []
    for part in parts[len(prompts) :]:
        if message := _decode_request_part(part):
            yield message
        elif part["part_kind"] not in _BOOKKEEPING_KINDS:
            unknown.append(part)
    yield from map(_note_of_unknown_part, unknown)


def _decode_request_part(part: JsonObject) -> JsonObject | None:
    kind = part["part_kind"]
    if kind == "user-prompt":
        return {"role": "user", "content": _decode_user_content(part.get("content"))}
    if kind == "speech":
        return {"role": "user", "content": [_decode_speech(part)]}
    if kind == "tool-return" or (kind in _RETRY_KINDS and part.get("tool_name")):
        return _decode_result(part)
    # The framework sends a retry as the user's, but it does not begin a turn.
    if kind == "system-prompt" or kind in _RETRY_KINDS:
        return {"role": "system", "content": as_text(part.get("content"))}
    return None


def _with_content_in_results(messages: list[JsonObject]) -> list[JsonObject]:
    """Add to a tool's result the user's content that follows it in the middle of a run.

    That is how the framework stores `ToolReturn.content`. The user did not say it, so it begins no turn.
    """
    joined: list[JsonObject] = []
    for message in messages:
        if message["role"] == "user" and joined and joined[-1]["role"] == "tool":
            result = neutral.content_to_parts(joined[-1]["content"])
            joined[-1]["content"] = result + neutral.content_to_parts(message["content"])
        else:
            joined.append(message)
    return joined


def _note_of_unknown_part(part: JsonObject) -> JsonObject:
    content = [_kept_part(part)]
    if isinstance(part.get("content"), str):
        content.insert(0, neutral.text_part(part["content"]))
    return {"role": "system", "content": content}


def _decode_result(part: JsonObject) -> JsonObject:
    vendor = _other_fields(part, "content", "tool_call_id", "tool_name") | {"name": part.get("tool_name")}
    if part["part_kind"] in _RETRY_KINDS or part.get("outcome") in _NOT_RUN_OR_FAILED:
        vendor["is_error"] = True
    if part.get("outcome") == "interrupted":
        vendor["status"] = "incomplete"
    return neutral.tool_result(part.get("tool_call_id"), _decode_output(part.get("content")), vendor)


def _decode_output(output: Any) -> object:
    """Return what a tool gave as text, or as parts if it has media."""
    items = output if isinstance(output, list) else [output]
    if not any(map(_is_media, items)):
        return as_text(output)
    return [_decode_media(item) if _is_media(item) else neutral.text_part(item) for item in items]


def _decode_user_content(content: object) -> object:
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise ValueError("the `content` of a `user-prompt` must be text or a list")
    parts = []
    for item in content:
        match item:
            case str(text) | {"kind": "text-content" | "structured-content", "content": str(text)}:
                parts.append(neutral.text_part(text))
            case {"kind": "cache-point"}:
                pass  # it marks a position for the vendor's cache, and the model does not see it
            case {"kind": str()}:
                parts.append(_decode_media(item))
            case _:
                raise ValueError("each item of a `user-prompt` must be text, or an object with a `kind`")
    return neutral.parts_to_content(parts)


def _is_media(item: Any) -> bool:
    if not isinstance(item, dict) or item.get("kind") not in _MEDIA_KINDS:
        return False
    return bool(first_present(item, "url", "data", "file_id"))


def _decode_media(item: JsonObject) -> JsonObject:
    """Return media as a part whose `type` is its `kind`. Each API's encoder reads it from there."""
    return _other_fields(item, "kind") | {"type": item["kind"]}


def _decode_speech(part: JsonObject) -> JsonObject:
    if not part.get("transcript"):
        return _kept_part(part)
    return neutral.text_part(part["transcript"], **_other_fields(part, "transcript"))


# Responses


def _decode_response_part(part: JsonObject) -> JsonObject:
    match part:
        case {"part_kind": "text"}:
            return _other_fields(part, "content") | neutral.text_part(part.get("content"))
        case {"part_kind": "file", "content": {"kind": str()} as media}:
            return _decode_media(media)
        case {"part_kind": "speech"}:
            return _decode_speech(part)
        case {"part_kind": "tool-call"}:
            vendor = _other_fields(part, "tool_call_id", "tool_name", "args", "id")
            if part.get("id"):
                vendor["item_id"] = part["id"]
            return neutral.tool_call(
                part.get("tool_call_id"), part.get("tool_name"), part.get("args"), vendor
            )
        case {"part_kind": "thinking", "provider_name": "anthropic", "signature": str(signature)}:
            return _signed_thinking(part, signature)
        case {"part_kind": "thinking"}:
            return _other_fields(part, "content") | {"type": "thought", "text": as_text(part.get("content"))}
        case {"part_kind": "builtin-tool-call", "tool_name": str(name)} if _calls_mcp_tool(name, part):
            return _kept_part(part) | {"type": "mcp_call", "name": name, "arguments": part.get("args")}
    return _kept_part(part)


def _signed_thinking(part: JsonObject, signature: str) -> JsonObject:
    if part.get("id") == "redacted_thinking":
        return {"type": "redacted_thinking", "data": signature}
    return {"type": "thinking", "thinking": as_text(part.get("content")), "signature": signature}


def _calls_mcp_tool(name: str, part: JsonObject) -> bool:
    """Whether the vendor called a tool of an MCP server, which may have changed something."""
    return name.startswith("mcp_server") and as_object(part.get("args")).get("action") != "list_tools"
