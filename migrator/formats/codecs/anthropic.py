"""Decodes the messages and replies of Anthropic's Messages API, and encodes requests to it."""

import base64
from collections.abc import Iterator
from typing import Any

from migrator.core.messages import SIGNED_PARTS, TEXT_PARTS, Message
from migrator.core.models import Reply, Request, Usage
from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.codecs.attachments import Attachment, read_input, require_sendable_reply
from migrator.formats.codecs.finish_reasons import read_finish
from migrator.formats.codecs.outgoing import (
    Dialect,
    OutgoingMessage,
    as_system_note,
    prepare_history,
    raw_tool_call,
    start_body,
    token_count,
)
from migrator.formats.lenient_json import as_object, without_keys

_DEFAULT_MAX_TOKENS = 8192
"""The API requires a limit on output tokens. Thinking counts against it, so the thinking budget is added to this."""
_API = "Anthropic's API"
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_NATIVE_BLOCKS = ("image", "document")


def recognises(raw: JsonObject) -> bool:
    content = raw.get("content")
    return isinstance(content, list) and any(
        as_object(block).get("type") in ("tool_use", "tool_result") for block in content
    )


def decode(raw: JsonObject) -> list[JsonObject]:
    blocks = neutral.content_to_parts(raw.get("content"))
    pieces = []
    for index, block in enumerate(blocks):
        match block:
            case {"type": "tool_use"}:
                vendor = without_keys(block, ("type", "id", "name", "input"))
                if any(as_object(later).get("type") != "tool_use" for later in blocks[index:]):
                    vendor["block"] = (
                        index  # signed thinking must be sent back in the same order among the calls
                    )
                pieces.append(
                    neutral.tool_call(block.get("id"), block.get("name"), block.get("input"), vendor)
                )
            case {"type": "tool_result"}:
                vendor = without_keys(block, ("type", "tool_use_id", "content"))
                pieces.append(neutral.tool_result(block.get("tool_use_id"), block.get("content"), vendor))
            case _:
                pieces.append(as_object(block))
    return neutral.build_messages(raw.get("role"), pieces, without_keys(raw, ("role", "content")))


def encode_request(request: Request, default_model: str, dialect: Dialect) -> JsonObject:
    """Build the body of a Messages request. `default_model` is used if the instructions name no model."""
    instructions = request.instructions
    body = start_body(request, default_model, "anthropic")
    body.setdefault("max_tokens", _DEFAULT_MAX_TOKENS + token_count(body.get("thinking"), "budget_tokens"))
    cache_mark = _CACHE_MARK if dialect.caches else {}
    if instructions.prompt:
        body["system"] = [neutral.text_part(instructions.prompt) | cache_mark]
    messages = _encode_history(request.messages, dialect)
    body["messages"] = messages
    if messages and not request.schema:  # cache the history, since a replay's next call begins with all of it
        messages[-1]["content"][-1] |= cache_mark
    if instructions.tools:
        body["tools"] = [_encode_tool(tool["function"]) for tool in instructions.tools]
    if request.schema and dialect.takes_schemas:
        wanted = {"format": {"type": "json_schema", "schema": request.schema}}
        body["output_config"] = as_object(body.get("output_config")) | wanted
    return body


def _encode_tool(function: JsonObject) -> JsonObject:
    named = {key: function[key] for key in ("name", "description") if function.get(key)}
    return {**named, "input_schema": {"type": "object", **as_object(function.get("parameters"))}}


def _encode_history(history: tuple[Message, ...], dialect: Dialect) -> list[JsonObject]:
    """Encode a history as the API requires: it starts with the user, roles alternate, and no block is empty."""
    messages: list[JsonObject] = []
    for outgoing in prepare_history(history, dialect):
        for role, blocks in _encode_message(outgoing):
            if not blocks:
                continue
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            else:
                messages.append({"role": role, "content": blocks})
    if messages and messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": [neutral.text_part("[The conversation begins.]")]})
    return messages


def _encode_message(outgoing: OutgoingMessage) -> Iterator[tuple[str, list[JsonObject]]]:
    """Yield the role and blocks of each API message that one message becomes. Tool results go in a user message."""
    message = outgoing.message
    if message.role == "system":
        yield "user", _encode_input(as_system_note(read_input(message)))
    elif message.role == "user":
        yield "user", _encode_input(read_input(message)) or [neutral.text_part("[An empty message.]")]
    else:
        yield "assistant", _encode_assistant_blocks(outgoing)
        yield "user", [_encode_result(call_id, result) for call_id, _, result in outgoing.answered_calls]


def _encode_assistant_blocks(outgoing: OutgoingMessage) -> list[JsonObject]:
    message = outgoing.message
    require_sendable_reply(message, _API)
    blocks = list(_encode_reply_content(message, thinking=outgoing.in_last_turn))
    for call_id, use, _ in outgoing.answered_calls:
        arguments = use.call.parsed
        if not isinstance(arguments, dict):
            arguments = {"arguments": use.call.arguments}
        block = {"type": "tool_use", "id": call_id, "name": use.call.name, "input": arguments}
        original_index = raw_tool_call(message, use).get("block")
        if outgoing.in_last_turn and type(original_index) is int:
            blocks.insert(original_index, block)
        else:
            blocks.append(block)
    return blocks or _text_blocks(message.refusal)


def _encode_reply_content(message: Message, *, thinking: bool) -> Iterator[JsonObject]:
    """Yield the blocks of a reply's content, with its thinking only if `thinking` is set.

    The thinking of earlier turns was signed under other instructions, and the API accepts a history without it.
    """
    for part in neutral.content_to_parts(message.raw.get("content")):
        if part["type"] in TEXT_PARTS:
            yield from _text_blocks(part.get("text"))
        elif thinking and part["type"] in SIGNED_PARTS:
            yield without_keys(part, _CACHE_MARK)


def _text_blocks(text: object) -> list[JsonObject]:
    """Return one text block, or none if the text is blank."""
    block = neutral.text_part(text)
    return [block] if block["text"].strip() else []


def _encode_input(pieces: list[str | Attachment]) -> list[JsonObject]:
    blocks = []
    for piece in pieces:
        blocks += _text_blocks(piece) if isinstance(piece, str) else [_encode_attachment(piece)]
    return blocks


def _encode_attachment(attachment: Attachment) -> JsonObject:
    part = attachment.part
    if part["type"] in _NATIVE_BLOCKS and "type" in as_object(part.get("source")):
        return without_keys(part, _CACHE_MARK)
    if text := _plain_text(attachment):
        return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}
    source = {"type": "url", "url": attachment.url}
    if attachment.data:
        source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.data}
    if attachment.address and attachment.kind == "image":
        return {"type": "image", "source": source}
    if attachment.address and attachment.kind == "file" and attachment.media_type in ("application/pdf", ""):
        return {"type": "document", "source": source}
    raise attachment.unsendable(_API)


def _plain_text(attachment: Attachment) -> str:
    """Return the content of a text file, which the API takes only as text, or "" for any other attachment."""
    if attachment.text or not attachment.media_type.startswith("text/"):
        return attachment.text
    try:
        return base64.b64decode(attachment.data).decode()
    except ValueError:
        return ""


def _encode_result(call_id: str, result: Message) -> JsonObject:
    block: JsonObject = {"type": "tool_result", "tool_use_id": call_id}
    match read_input(result):
        case [str(text)]:
            block["content"] = text
        case pieces:
            block["content"] = _encode_input(pieces)
    if result.raw.get("is_error"):
        block["is_error"] = True
    return block


def decode_reply(body: Any) -> Reply:
    """Convert the body of a Messages response to a reply. Raises ValueError if it is not a message."""
    content = as_object(body).get("content")
    if not isinstance(content, list):
        raise ValueError("it has no `content`")
    message = Message.parse(decode({"role": "assistant", "content": content})[0])
    finish = read_finish(body.get("stop_reason"))
    return Reply(message, finish, _decode_usage(body.get("usage")), str(body.get("model") or ""))


def _decode_usage(usage: object) -> Usage:
    cache_reads = token_count(usage, "cache_read_input_tokens")
    cache_writes = token_count(usage, "cache_creation_input_tokens")
    # The API's `input_tokens` leaves out both of those.
    input_tokens = token_count(usage, "input_tokens") + cache_reads + cache_writes
    output_tokens = token_count(usage, "output_tokens")
    return Usage(input_tokens, output_tokens, cached_tokens=cache_reads, cache_write_tokens=cache_writes)
