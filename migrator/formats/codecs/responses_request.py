"""Encodes requests to OpenAI's Responses API. Each has the whole history, and asks the server to store nothing."""

from collections.abc import Iterator

from migrator.core.messages import TEXT_PARTS, Message
from migrator.core.models import Request
from migrator.core.values import JsonObject
from migrator.formats.codecs.attachments import Attachment, read_input, require_sendable_reply
from migrator.formats.codecs.neutral import content_to_parts
from migrator.formats.codecs.outgoing import (
    Dialect,
    OutgoingMessage,
    as_system_note,
    prepare_history,
    raw_tool_call,
    start_body,
)
from migrator.formats.lenient_json import as_list, as_object

_API = "the Responses API"
_ENCRYPTED_REASONING = "reasoning.encrypted_content"
_REASONING_KEYS = ("type", "id", "summary", "content", "encrypted_content")


def encode_request(request: Request, default_model: str, dialect: Dialect) -> JsonObject:
    """Build the body of a request. `default_model` is used if the instructions name no model."""
    instructions = request.instructions
    body = start_body(request, default_model, "responses")
    body["store"] = False
    if instructions.prompt:
        body["instructions"] = instructions.prompt
    body["input"] = []
    for outgoing in prepare_history(request.messages, dialect):
        body["input"] += _encode_message(outgoing, dialect)
    if instructions.tools:
        body["tools"] = [_encode_tool(tool["function"]) for tool in instructions.tools]
        included = as_list(body.get("include"))
        # With nothing stored, this is the only way for reasoning to outlast a tool call.
        if dialect.reasoning != "never" and _ENCRYPTED_REASONING not in included:
            body["include"] = [*included, _ENCRYPTED_REASONING]
    if request.schema and dialect.takes_schemas:
        name = request.schema.get("title", "reply")
        wanted = {"type": "json_schema", "name": name, "strict": True, "schema": request.schema}
        body["text"] = as_object(body.get("text")) | {"format": wanted}
    return body


def _encode_tool(function: JsonObject) -> JsonObject:
    """Encode a tool. `strict` is always given, since this API, unlike the chat API, takes its absence for true."""
    named = {key: function[key] for key in ("name", "description") if function.get(key)}
    parameters = function.get("parameters") or {"type": "object", "properties": {}}
    return {"type": "function", **named, "parameters": parameters, "strict": bool(function.get("strict"))}


def _encode_message(outgoing: OutgoingMessage, dialect: Dialect) -> Iterator[JsonObject]:
    """Yield the items of a message, and then the results of its calls."""
    message = outgoing.message
    if message.role == "system" and dialect.merges_system_messages:
        yield {"role": "user", "content": _encode_content(as_system_note(read_input(message)))}
    elif message.role != "assistant":
        yield {"role": message.role, "content": _encode_content(read_input(message))}
    else:
        yield from _encode_reply(outgoing, dialect)
        for call_id, _, result in outgoing.answered_calls:
            output = _encode_content(read_input(result))
            yield {"type": "function_call_output", "call_id": call_id, "output": output}


def _encode_reply(outgoing: OutgoingMessage, dialect: Dialect) -> list[JsonObject]:
    """Encode a reply's items, with its reasoning if its turn is still under way.

    Ids tie a reasoning item to the items after it, and the API rejects either without the other. So they go together.
    """
    message = outgoing.message
    require_sendable_reply(message, _API, takes_compaction=True)
    parts = content_to_parts(message.raw.get("content"))
    with_reasoning = (
        outgoing.in_last_turn and dialect.reasoning != "never" and any(map(_has_reasoning, parts))
    )
    items = list(_encode_reply_parts(message, with_reasoning=with_reasoning))
    for call_id, use, _ in outgoing.answered_calls:
        arguments = use.call.arguments or "{}"
        item = {"type": "function_call", "call_id": call_id, "name": use.call.name, "arguments": arguments}
        raw = raw_tool_call(message, use)
        if with_reasoning and raw.get("item_id"):
            item["id"] = raw["item_id"]
        if with_reasoning and type(raw.get("block")) is int:
            items.insert(raw["block"], item)
        else:
            items.append(item)
    return items


def _has_reasoning(part: JsonObject) -> bool:
    """Whether a part is a reasoning item with its content. One with only an id points to what was never stored."""
    return part["type"] == "reasoning" and bool(part.get("encrypted_content") or part.get("content"))


def _encode_reply_parts(message: Message, *, with_reasoning: bool) -> Iterator[JsonObject]:
    for part in content_to_parts(message.raw.get("content")):
        if with_reasoning and _has_reasoning(part):
            yield {key: part[key] for key in _REASONING_KEYS if part.get(key) is not None}
        elif part["type"] in TEXT_PARTS and part.get("text"):
            item: JsonObject = {"role": "assistant", "content": part["text"]}
            if with_reasoning and part.get("item_id"):
                content = [{"type": "output_text", "text": part["text"], "annotations": []}]
                item.update(type="message", id=part["item_id"], status="completed", content=content)
            if phase := part.get("phase") or message.raw.get("phase"):
                item["phase"] = phase
            yield item
        elif part["type"] == "compaction":
            yield {"type": "compaction", "encrypted_content": part["encrypted_content"]}
    if message.refusal and not message.text:
        yield {"role": "assistant", "content": message.refusal}


def _encode_content(pieces: list[str | Attachment]) -> object:
    """Return content as a list of parts if it has attachments, and otherwise as plain text."""
    match pieces:
        case [str(text)]:
            return text
    return list(map(_encode_piece, pieces))


def _encode_piece(piece: str | Attachment) -> JsonObject:
    if isinstance(piece, str):
        return {"type": "input_text", "text": piece}
    if piece.text:
        return {"type": "input_text", "text": piece.text}
    image = {"type": "input_image", "detail": piece.detail or "auto"}
    if piece.kind == "image" and piece.address:
        return image | {"image_url": piece.address}
    if piece.kind == "image" and piece.file_id:
        return image | {"file_id": piece.file_id}
    if piece.kind == "file" and piece.data:
        return {"type": "input_file", "filename": piece.filename, "file_data": piece.address}
    if piece.kind == "file" and piece.address:
        return {"type": "input_file", "file_url": piece.address}
    if piece.kind == "file" and piece.file_id:
        return {"type": "input_file", "file_id": piece.file_id}
    raise piece.unsendable(_API)
