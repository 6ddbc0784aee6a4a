"""Converts each vendor's messages to the neutral form, for trace readers, sources, hooks and providers alike.

The neutral form is OpenAI's chat format. Each codec in `_CODECS` has two functions: `recognises(raw)` tells whether
a message is in its format, and `decode(raw)` converts that message to one or more neutral ones. Pydantic AI's also
needs the message before.
"""

from collections.abc import Iterable

from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.codecs import (
    anthropic,
    bedrock,
    gemini,
    langchain,
    neutral,
    openai_chat,
    openai_responses,
    pydantic_ai,
    sharegpt,
    typed_parts,
    ui_messages,
)

_PLAIN_KEYS = frozenset({"role", "content", "tool_call_id", "name"})
# They are tried in this order. A message that none of them recognises is taken to be in OpenAI's chat format.
_CODECS = (sharegpt, langchain, openai_responses, ui_messages, anthropic, typed_parts, gemini, bedrock)


def decode_messages(raw_messages: Iterable[object]) -> list[Message]:
    """Convert a list of messages in any vendors' formats.

    The format of each message is detected separately, since tracing tools log whatever the framework gave them.
    Raises a ValueError that names the message and never quotes content.
    """
    messages: list[Message] = []
    previous: JsonObject = {}
    for number, raw in enumerate(raw_messages, 1):
        try:
            if not isinstance(raw, dict):
                raise ValueError("a message must be an object with `role` and `content`")
            if _is_neutral(raw) and "role" in previous:  # most of a long history, which needs no codec
                messages.append(Message.parse(dict(raw)))
                previous = raw
                continue
            # The Responses API lists one reply as several items, which are merged here.
            may_merge = openai_responses.recognises(raw) or openai_responses.recognises(previous)
            for message in map(Message.parse, _decode(raw, previous)):
                if may_merge and messages and messages[-1].role == message.role == "assistant":
                    message = Message.parse(neutral.merge_replies([messages.pop().raw, message.raw]))
                messages.append(message)
            previous = raw
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
    return messages


def _is_neutral(raw: JsonObject) -> bool:
    """Whether it is only a user's or a model's text, under the neutral form's own names."""
    return len(raw) == 2 and raw.get("role") in ("user", "assistant") and isinstance(raw.get("content"), str)


def _decode(raw: JsonObject, previous: JsonObject) -> list[JsonObject]:
    is_plain = isinstance(raw.get("content"), str) and raw.keys() <= _PLAIN_KEYS
    if not is_plain:
        if pydantic_ai.recognises(raw):
            return pydantic_ai.decode(raw, previous)
        for codec in _CODECS:
            if codec.recognises(raw):
                decoded: list[JsonObject] = codec.decode(raw)
                return decoded
    return openai_chat.decode(raw)
