"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from migrator.core.messages import SIGNED_PARTS, TEXT_PARTS, Message
from migrator.core.models import Reply, Request, Usage
from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.codecs.outgoing import (
    Dialect,
    Outgoing,
    image_url,
    note_text,
    outgoing,
    raw_call,
    token_count,
)
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import without_keys

_MAX_TOKENS = 8192
"""The API needs a limit. Thinking counts against it, so its budget is added."""
_RENAMED = {"max_completion_tokens": "max_tokens", "stop": "stop_sequences"}
_CACHED = {"cache_control": {"type": "ephemeral"}}
_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "pause_turn")


def recognises(raw: JsonObject) -> bool:
    content = raw.get("content")
    return isinstance(content, list) and any(
        fields(b).get("type") in ("tool_use", "tool_result") for b in content
    )


def decode(raw: JsonObject) -> list[JsonObject]:
    blocks = neutral.parts_of(raw.get("content"))
    pieces = []
    for index, block in enumerate(blocks):
        match block:
            case {"type": "tool_use"}:
                vendor = without_keys(block, ("type", "id", "name", "input"))
                if any(fields(later).get("type") != "tool_use" for later in blocks[index:]):
                    vendor["block"] = index  # thinking is signed in its place among the calls
                pieces.append(neutral.call(block.get("id"), block.get("name"), block.get("input"), vendor))
            case {"type": "tool_result"}:
                vendor = without_keys(block, ("type", "tool_use_id", "content"))
                pieces.append(neutral.result(block.get("tool_use_id"), block.get("content"), vendor))
            case _:
                pieces.append(fields(block))
    return neutral.assemble(raw.get("role"), pieces, without_keys(raw, ("role", "content")))


def encode_request(request: Request, default_model: str, dialect: Dialect) -> JsonObject:
    instructions = request.instructions
    settings = {_RENAMED.get(key, key): value for key, value in instructions.model.items()}
    limit = _MAX_TOKENS + token_count(settings.get("thinking"), "budget_tokens")
    body: JsonObject = {"model": settings.pop("name", default_model), "max_tokens": limit, **settings}
    if isinstance(stop := body.get("stop_sequences"), str):
        body["stop_sequences"] = [stop]
    cached = _CACHED if dialect.caches else {}
    if instructions.prompt:
        body["system"] = [neutral.text_part(instructions.prompt) | cached]
    body["messages"] = messages = _encode_history(request.messages)
    if messages and not request.schema:  # the next call of a replay begins with all of this
        messages[-1]["content"][-1] |= cached
    if instructions.tools:
        body["tools"] = [_encode_tool(tool["function"]) for tool in instructions.tools]
    if request.schema and dialect.takes_schemas:
        wanted = {"format": {"type": "json_schema", "schema": request.schema}}
        body["output_config"] = fields(body.get("output_config")) | wanted
    return body


def _encode_tool(function: JsonObject) -> JsonObject:
    named = {key: function[key] for key in ("name", "description") if function.get(key)}
    return {**named, "input_schema": {"type": "object", **fields(function.get("parameters"))}}


def _encode_history(history: tuple[Message, ...]) -> list[JsonObject]:
    """Roles alternate from a user's message on, and no block is empty."""
    messages: list[JsonObject] = []
    for role, blocks in (said for one in outgoing(history) for said in _encode(one)):
        if blocks and messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    if messages and messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": [neutral.text_part("[The conversation begins.]")]})
    return messages


def _encode(one: Outgoing) -> Iterator[tuple[str, list[JsonObject]]]:
    message = one.message
    if message.role == "system":
        yield "user", [neutral.text_part(note_text(message))]
    elif message.role == "user":
        yield "user", list(_blocks(message)) or [neutral.text_part("[An empty message.]")]
    else:
        blocks = list(_blocks(message, thinking=one.current))
        for call_id, use, _ in one.uses:
            given = (
                parsed if isinstance(parsed := use.call.parsed, dict) else {"arguments": use.call.arguments}
            )
            place = raw_call(message, use).get("block")
            block = {"type": "tool_use", "id": call_id, "name": use.call.name, "input": given}
            blocks.insert(place if one.current and type(place) is int else len(blocks), block)
        yield "assistant", blocks or list(filter(_has_text, [neutral.text_part(message.refusal)]))
        yield "user", [_result(call_id, result) for call_id, _, result in one.uses]


def _blocks(message: Message, *, thinking: bool = False) -> Iterator[JsonObject]:
    """Earlier turns' thinking is signed under other instructions, and the API takes a history without it."""
    for part in neutral.parts_of(message.raw.get("content")):
        if part["type"] in TEXT_PARTS:
            yield from filter(_has_text, [neutral.text_part(part.get("text"))])
        elif url := image_url(part):
            yield {"type": "image", "source": _source(url)}
        elif part["type"] == "document" or (thinking and part["type"] in SIGNED_PARTS):
            yield without_keys(part, _CACHED)


def _has_text(block: JsonObject) -> bool:
    return bool(block["text"].strip())


def _source(url: str) -> JsonObject:
    head, inline, data = url.partition(";base64,")
    if inline and head.startswith("data:"):
        return {"type": "base64", "media_type": head.removeprefix("data:"), "data": data}
    return {"type": "url", "url": url}


def _result(call_id: str, result: Message) -> JsonObject:
    failed = {"is_error": True} if result.raw.get("is_error") else {}
    return {"type": "tool_result", "tool_use_id": call_id, "content": result.text, **failed}


def decode_reply(body: Any) -> Reply:
    """Raises ValueError if `body` is not a message."""
    if not isinstance(content := fields(body).get("content"), list):
        raise ValueError("it has no `content`")
    message = Message.parse(decode({"role": "assistant", "content": content})[0])
    usage, reason = body.get("usage"), body.get("stop_reason")
    read, written = (token_count(usage, f"cache_{kind}_input_tokens") for kind in ("read", "creation"))
    sent = token_count(usage, "input_tokens") + read + written  # the API counts each of the three apart
    return Reply(
        message,
        "refusal" if reason == "refusal" else "cut_off" if reason in _CUT_OFF else "stop",
        Usage(sent, token_count(usage, "output_tokens"), cached_tokens=read, cache_write_tokens=written),
        str(body.get("model") or ""),
    )
