"""OpenAI's chat API, and the servers that copy it."""

from collections.abc import Iterable, Iterator

from migrator.core.messages import Message
from migrator.core.models import Reply, Request, Usage
from migrator.core.values import JsonObject
from migrator.formats.codecs.neutral import parts_of, role_of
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

_SPELLINGS = {"content": "text", "tool_calls": "toolCalls", "tool_call_id": "toolCallId"}
_CUT_OFF = ("length", "model_length", "abort", "error", "insufficient_system_resource")
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_NATIVE_PARTS = ("image_url", "input_audio", "file")
_REASONING = ("reasoning_content", "reasoning_details", "extra_content")
# What Gemini documents for a call that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def decode(raw: JsonObject) -> list[JsonObject]:
    respelled = {
        ours: raw[theirs] for ours, theirs in _SPELLINGS.items() if theirs in raw and ours not in raw
    }
    return [{**raw, **respelled, "role": role_of(raw.get("role"))}]


def encode_request(request: Request, default_model: str, dialect: Dialect) -> JsonObject:
    instructions = request.instructions
    settings = {dialect.token_limit if k in _TOKEN_LIMITS else k: v for k, v in instructions.model.items()}
    body: JsonObject = {"model": settings.pop("name", default_model), **settings}
    prompt = [{"role": "system", "content": instructions.prompt}] if instructions.prompt else []
    history = (encoded for one in outgoing(request.messages) for encoded in _encode(one, dialect))
    body["messages"] = [*prompt, *(_alternating(history) if dialect.merges_notes else history)]
    if instructions.tools:
        functions = (without_keys(tool["function"], ("annotations",)) for tool in instructions.tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if request.schema and dialect.takes_schemas:
        schema = {"name": request.schema.get("title", "reply"), "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _encode(one: Outgoing, dialect: Dialect) -> Iterator[JsonObject]:
    message = one.message
    if message.role == "system" and dialect.merges_notes:
        yield {"role": "user", "content": note_text(message)}
    elif message.role != "assistant":
        yield {"role": message.role, "content": _content(message)}
    elif not one.uses:
        yield {"role": "assistant", "content": message.text or message.refusal}
    else:
        # A server wants its own reasoning back until the turn ends. Another's would be an unknown field.
        own = {key: message.raw[key] for key in _REASONING if one.current and message.raw.get(key)}
        calls = list(_calls(one, dialect))
        yield {"role": "assistant", "content": message.text or None, "tool_calls": calls, **own}
        yield from ({"role": "tool", "tool_call_id": id_, "content": got.text} for id_, _, got in one.uses)


def _calls(one: Outgoing, dialect: Dialect) -> Iterator[JsonObject]:
    for call_id, use, _ in one.uses:
        function = {"name": use.call.name, "arguments": use.call.arguments or "{}"}
        encoded: JsonObject = {"id": call_id, "type": "function", "function": function}
        signature = raw_call(one.message, use).get("extra_content")
        if dialect.signs_calls or (signature and one.current):
            encoded["extra_content"] = signature or _NO_SIGNATURE
        yield encoded


def _content(message: Message) -> object:
    if not isinstance(content := message.raw.get("content"), list):
        return message.text
    parts = []
    for part in content:
        if part["type"] in _NATIVE_PARTS:
            parts.append(without_keys(part, ("cache_control",)))
        elif url := image_url(part):
            parts.append({"type": "image_url", "image_url": {"url": url}})
        elif part["type"] in ("text", "input_text"):
            parts.append({"type": "text", "text": part.get("text") or ""})
    return parts if any(part["type"] != "text" for part in parts) else message.text


def _alternating(messages: Iterable[JsonObject]) -> list[JsonObject]:
    """The templates that refuse a late system message also refuse two user messages in a row."""
    joined: list[JsonObject] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"] == "user":
            before, after = joined[-1]["content"], message["content"]
            plain = isinstance(before, str) and isinstance(after, str)
            joined[-1]["content"] = f"{before}\n\n{after}" if plain else parts_of(before) + parts_of(after)
        else:
            joined.append(message)
    return joined


def decode_reply(body: object) -> Reply:
    """Raises ValueError if `body` is not a chat completion."""
    match body:
        case {"choices": [{"message": dict(raw), **choice}, *_], **rest}:
            message = Message.parse({**raw, "role": "assistant"})
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            return Reply(Message.of("assistant", ""), "refusal")
        case _:
            raise ValueError("it has no `choices[0].message`")
    usage, reason = fields(rest.get("usage")), choice.get("finish_reason")
    sent = token_count(usage, "prompt_tokens")
    # Gemini counts its thinking in the total alone, and bills it as output.
    written = max(token_count(usage, "completion_tokens"), token_count(usage, "total_tokens") - sent)
    cached = token_count(usage.get("prompt_tokens_details"), "cached_tokens")
    refused = message.refusal or reason == "content_filter"
    return Reply(
        message,
        "refusal" if refused else "cut_off" if reason in _CUT_OFF else "stop",
        Usage(sent, written, cached_tokens=min(cached, sent)),
        str(rest.get("model") or ""),
    )
