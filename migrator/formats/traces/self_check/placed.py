"""Looks up whether a text or a tool call that was logged is in a transcript."""

from collections.abc import Iterable, Sequence

from migrator.core.messages import Message
from migrator.formats.lenient_json import as_object, as_text, parse_if_json
from migrator.formats.traces.request_logs import Conversation
from migrator.formats.traces.self_check.payloads import Said, strings_in


def squeeze(text: str) -> str:
    """Remove what may differ between two copies of one text: its spacing, and how its JSON is written."""
    return "".join(as_text(parse_if_json(text)).split())


class Placed:
    """The texts and tool calls of some messages, in which a logged one can be looked up."""

    def __init__(self, messages: Sequence[Message]) -> None:
        texts = [text for message in messages for text in _texts_of(message)]
        self._text = "\0".join(map(squeeze, texts))
        self._tools = {name for message in messages for name in _tools_of(message)}

    def has_text(self, text: str) -> bool:
        return squeeze(text) in self._text

    def has(self, said: Said) -> bool:
        if said.is_call:
            return said.text in self._tools
        return self.has_text(said.text)

    def has_all(self, said: Iterable[Said]) -> bool:
        return all(map(self.has, said))


def has_question(conversation: Conversation, question: str) -> bool:
    """Return whether a question was put into the prompt, or is the user's last message with text added."""
    squeezed = squeeze(question)
    if squeezed in squeeze(conversation.instructions.prompt):
        return True
    asked = [message.text for message in conversation.messages if message.role == "user" and message.text]
    return any(squeeze(text) in squeezed for text in asked[-1:])


def _texts_of(message: Message) -> Iterable[str]:
    arguments = [call.arguments for call in message.calls]
    return dict.fromkeys(strings_in([message.text, message.refusal, message.raw.get("content"), arguments]))


def _tools_of(message: Message) -> list[str]:
    """List the tools that a message calls. Those that a vendor runs itself are among its parts."""
    content = message.raw.get("content")
    parts = content if isinstance(content, list) else []
    hosted = [as_text(as_object(part).get("name")) for part in parts]
    return [call.name for call in message.calls] + hosted
