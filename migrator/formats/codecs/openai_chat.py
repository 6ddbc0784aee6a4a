"""Decodes the messages and replies of OpenAI's chat API, and encodes requests to it and to compatible servers."""

from collections.abc import Iterable, Iterator

from migrator.core.messages import Message
from migrator.core.models import Reply, Request, Usage
from migrator.core.values import JsonObject
from migrator.formats.codecs.attachments import Attachment, read_input, require_sendable_reply
from migrator.formats.codecs.finish_reasons import read_finish
from migrator.formats.codecs.neutral import content_to_parts, normalize_role, text_part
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

_OTHER_SPELLINGS = {"content": "text", "tool_calls": "toolCalls", "tool_call_id": "toolCallId"}
_API = "the chat API"
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_NATIVE_PARTS = ("image_url", "input_audio", "file", "audio_url", "video_url")
_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav", "wave": "wav"}
_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "extra_content")
_NO_REASONING = "(not recorded)"
# Gemini documents this as the signature to send with a call that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def decode(raw: JsonObject) -> list[JsonObject]:
    message = dict(raw)
    for key, other_spelling in _OTHER_SPELLINGS.items():
        if key not in raw and other_spelling in raw:
            message[key] = raw[other_spelling]
    message["role"] = normalize_role(raw.get("role"))
    return [message]


def encode_request(request: Request, default_model: str, dialect: Dialect) -> JsonObject:
    """Build the body of a chat completion request. `default_model` is used if the instructions name no model."""
    instructions = request.instructions
    body = start_body(request, default_model, "chat")
    if dialect.token_limit:
        body = {dialect.token_limit if key in _TOKEN_LIMITS else key: value for key, value in body.items()}
    body["messages"] = _encode_history(request.messages, dialect)
    if instructions.prompt:
        body["messages"].insert(0, {"role": "system", "content": instructions.prompt})
    if instructions.tools:
        functions = (without_keys(tool["function"], ("annotations",)) for tool in instructions.tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if request.schema and dialect.takes_schemas:
        schema = {"name": request.schema.get("title", "reply"), "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _encode_history(history: tuple[Message, ...], dialect: Dialect) -> list[JsonObject]:
    messages: list[JsonObject] = []
    for outgoing in prepare_history(history, dialect):
        messages += _encode_message(outgoing, dialect)
    if dialect.merges_system_messages:
        return _merge_user_messages(messages)
    return messages


def _encode_message(outgoing: OutgoingMessage, dialect: Dialect) -> Iterator[JsonObject]:
    """Yield the message as the API takes it, and then the results of its calls."""
    message = outgoing.message
    if message.role == "system" and dialect.merges_system_messages:
        yield {"role": "user", "content": _encode_content(as_system_note(read_input(message)))}
    elif message.role != "assistant":
        yield {"role": message.role, "content": _encode_content(read_input(message))}
    else:
        require_sendable_reply(message, _API)
        encoded: JsonObject = {"role": "assistant", "content": message.text or message.refusal}
        if outgoing.answered_calls:
            encoded.update(content=message.text or None, tool_calls=list(_encode_calls(outgoing, dialect)))
        yield encoded | _encode_reasoning(outgoing, dialect)
        yield from _encode_results(outgoing)


def _encode_reasoning(outgoing: OutgoingMessage, dialect: Dialect) -> JsonObject:
    """A server wants its own reasoning back until the turn ends. Another server's would be an unknown field."""
    raw = outgoing.message.raw
    fields = {}
    if outgoing.in_last_turn and outgoing.answered_calls:
        fields = {key: raw[key] for key in _REASONING_FIELDS if raw.get(key)}
    if dialect.reasoning == "always":
        recorded = as_object(raw.get("additional_kwargs")) | raw  # LangChain keeps it there
        fields["reasoning_content"] = recorded.get("reasoning_content") or _NO_REASONING
    elif dialect.reasoning == "never":
        fields.pop("reasoning_content", None)
    return fields


def _encode_results(outgoing: OutgoingMessage) -> Iterator[JsonObject]:
    """Yield a tool message for each call. Those take only text, so their attachments follow in a user message."""
    attached: list[str | Attachment] = []
    for call_id, use, result in outgoing.answered_calls:
        pieces = read_input(result)
        texts = [piece for piece in pieces if isinstance(piece, str)]
        if attachments := [piece for piece in pieces if isinstance(piece, Attachment)]:
            texts.append("[The attachments of this result are in the next user message.]")
            attached += [f"[Attached to the result of {use.call.name}, call {call_id}]", *attachments]
        yield {"role": "tool", "tool_call_id": call_id, "content": "\n".join(texts)}
    if attached:
        yield {"role": "user", "content": _encode_content(attached)}


def _encode_calls(outgoing: OutgoingMessage, dialect: Dialect) -> Iterator[JsonObject]:
    for call_id, use, _ in outgoing.answered_calls:
        function = {"name": use.call.name, "arguments": use.call.arguments or "{}"}
        encoded: JsonObject = {"id": call_id, "type": "function", "function": function}
        signature = raw_tool_call(outgoing.message, use).get("extra_content")
        if dialect.needs_call_signatures or (signature and outgoing.in_last_turn):
            encoded["extra_content"] = signature or _NO_SIGNATURE
        yield encoded


def _encode_content(pieces: list[str | Attachment]) -> object:
    """Return content as a list of parts if it has attachments, and otherwise as plain text."""
    match pieces:
        case [str(text)]:
            return text
    return [text_part(piece) if isinstance(piece, str) else _encode_attachment(piece) for piece in pieces]


def _encode_attachment(attachment: Attachment) -> JsonObject:
    kind = attachment.part["type"]
    if kind in _NATIVE_PARTS and isinstance(attachment.part.get(kind), dict):
        return {"type": kind, kind: attachment.part[kind]}
    if attachment.text:
        return text_part(attachment.text)
    if attachment.kind == "image" and attachment.address:
        image = {"url": attachment.address}
        if attachment.detail:
            image["detail"] = attachment.detail
        return {"type": "image_url", "image_url": image}
    if attachment.kind == "audio" and attachment.data:
        subtype = attachment.media_type.partition("/")[2]
        audio = {"data": attachment.data, "format": _AUDIO_FORMATS.get(subtype, subtype)}
        return {"type": "input_audio", "input_audio": audio}
    if attachment.kind == "file" and attachment.data:
        return {"type": "file", "file": {"filename": attachment.filename, "file_data": attachment.address}}
    if attachment.kind == "file" and attachment.file_id:
        return {"type": "file", "file": {"file_id": attachment.file_id}}
    raise attachment.unsendable(_API)


def _merge_user_messages(messages: Iterable[JsonObject]) -> list[JsonObject]:
    """Merge consecutive user messages. Chat templates that refuse a late system message refuse those too."""
    merged: list[JsonObject] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] == "user":
            merged[-1]["content"] = _join_content(merged[-1]["content"], message["content"])
        else:
            merged.append(message)
    return merged


def _join_content(before: object, after: object) -> object:
    if isinstance(before, str) and isinstance(after, str):
        return f"{before}\n\n{after}"
    return content_to_parts(before) + content_to_parts(after)


def decode_reply(body: object) -> Reply:
    """Convert the body of a chat completion to a reply. Raises ValueError if it is not a chat completion."""
    match body:
        case {"choices": [dict(choice), *_], **rest}:
            finish = read_finish(choice.get("finish_reason"), choice.get("native_finish_reason"))
        case _:
            raise ValueError("it has no `choices`")
    raw = choice.get("message")
    if not isinstance(raw, dict) and finish == "stop":
        raise ValueError("it has no `choices[0].message`")
    message = Message.parse({"content": "", **as_object(raw), "role": "assistant"})
    if message.refusal:
        finish = "refusal"
    return Reply(message, finish, _decode_usage(as_object(rest.get("usage"))), str(rest.get("model") or ""))


def _decode_usage(usage: JsonObject) -> Usage:
    input_tokens = token_count(usage, "prompt_tokens")
    # Gemini counts its thinking only in the total, and bills it as output.
    rest_of_total = token_count(usage, "total_tokens") - input_tokens
    output_tokens = max(token_count(usage, "completion_tokens"), rest_of_total)
    cached_tokens = token_count(usage.get("prompt_tokens_details"), "cached_tokens")
    return Usage(input_tokens, output_tokens, cached_tokens=min(cached_tokens, input_tokens))
