"""Each vendor's message codec, once, for trace readers, sources, hooks and providers alike."""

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
    sharegpt,
    typed_parts,
)

_PLAIN_KEYS = frozenset({"role", "content", "tool_call_id", "name"})
# In the order in which they are asked. A message that none of them knows is in OpenAI's chat shape.
_CODECS = (sharegpt, langchain, openai_responses, anthropic, typed_parts, gemini, bedrock)


def decode_messages(listed: Iterable[object]) -> list[Message]:
    """Each message is told by its own shape, since tracing tools log whatever the framework gave them.

    Raises ValueError, naming the message and never quoting content.
    """
    messages: list[Message] = []
    reply_goes_on = False
    for number, raw in enumerate(listed, 1):
        try:
            if not isinstance(raw, dict):
                raise ValueError("a message must be an object with `role` and `content`")
            is_item = openai_responses.recognises(raw)
            for message in map(Message.parse, _decode(raw)):
                if (
                    (is_item or reply_goes_on)
                    and messages
                    and messages[-1].role == message.role == "assistant"
                ):
                    message = Message.parse(neutral.one_reply([messages.pop().raw, message.raw]))
                messages.append(message)
            reply_goes_on = is_item
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
    return messages


def _decode(raw: JsonObject) -> list[JsonObject]:
    if not (isinstance(raw.get("content"), str) and raw.keys() <= _PLAIN_KEYS):
        for codec in _CODECS:
            if codec.recognises(raw):
                decoded: list[JsonObject] = codec.decode(raw)
                return decoded
    return openai_chat.decode(raw)
