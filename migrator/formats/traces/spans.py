"""What every tracing format is read into, and the messages in whatever a span logged."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages
from migrator.formats.codecs.tools import decode_tools
from migrator.formats.lenient_json import as_text
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import parse_if_json
from migrator.formats.traces.conversations import LISTS, Conversation, decode_request, replies_in, with_echo

Kind = Literal["model", "tool", "agent", "other"]
_BEGINS_AS_MESSAGES = re.compile(r'(?:\{\s*"messages":\s*)?\[\s*\{\s*"(?:role|parts)"')
_MESSAGE_KEYS = ("role", "type", "parts")


@dataclass(frozen=True, slots=True)
class Span:
    id: str
    parent: str
    start: float
    kind: Kind
    name: str = ""
    input: Any = None
    output: Any = None
    prompt: str = ""
    """Where that is logged apart from the input, as are `tools`."""
    tools: list[Any] = field(default_factory=list)
    session_id: object = None
    call_id: str = ""
    model: str = ""

    def asked(self) -> Conversation:
        request = _request(_whole(self.input), self.kind)
        listed = items(request.get("messages"))
        defined = [fields(fields(one).get("content")) for one in listed if _is_a_definition(fields(one))]
        if defined:  # LangChain's Langfuse handler logs each tool's definition as a message
            request = {**request, "messages": [one for one in listed if not _is_a_definition(fields(one))]}
        said = decode_request(request)
        tools = said.instructions.tools or decode_tools(self.tools or defined)
        instructions = Instructions(said.instructions.prompt or self.prompt, tools)
        return Conversation(with_echo(instructions, fields(self.output)), said.messages)

    def answered(self) -> list[Message]:
        return decode_messages(_replies(_whole(self.output)))


def _whole(logged: Any) -> Any:
    if isinstance(value := parse_if_json(logged), str) and _BEGINS_AS_MESSAGES.match(value):
        raise ValueError(
            "its messages were cut short; raise the tracer's limit on the length of an attribute"
        )
    return value


def _request(logged: Any, kind: Kind) -> JsonObject:
    match logged:
        case {"messages": [list(batch), *_]}:  # LangChain logs a batch of one
            return {**logged, "messages": batch}
        case [list(batch), *_]:
            return {"messages": batch}
        case dict() if any(key in logged for key in LISTS):
            return logged
        case [{"type": "text"}, *_]:
            return {"messages": [{"role": "user", "content": logged}]}
        case list():
            return {"messages": [{"role": "user", "content": m} if isinstance(m, str) else m for m in logged]}
        case {"role": _}:
            return {"messages": [logged]}
        case {"prompts": [str(text), *_]} | {"prompt": str(text)} | str(text) if text:
            return {**fields(logged), "input": text}
        case {"args": [str(text)]} | {"question": str(text)} if (
            kind != "model"
        ):  # a traced function's arguments
            return {"input": text}
        case dict() if (
            kind != "model" and len(logged) == 1 and isinstance(text := next(iter(logged.values())), str)
        ):
            return {"input": text}
    return {"messages": []}


def _is_a_definition(message: JsonObject) -> bool:
    if message.get("role") != "tool" or "tool_call_id" in message:
        return False
    content = fields(message.get("content"))
    return "name" in fields(content.get("function")) or ("name" in content and "input_schema" in content)


def _replies(logged: Any) -> list[Any]:
    match logged:
        case None | "":
            return []
        case {"generations": [[generation, *_], *_] | [generation, *_]}:
            return _replies(first(fields(generation), "message", "text"))
        case {"messages": list(messages)}:
            return messages
        case [dict(part), *_] if "role" not in part and part.get("type") in ("text", "thinking", "tool_use"):
            return [{"role": "assistant", "content": logged}]
        case [dict(message), *_] if any(key in message for key in _MESSAGE_KEYS):
            return list(logged)
        case {"role": str()} | {"type": "ai"} | {"lc": _}:
            return [logged]
        case dict() if replies := replies_in(logged):
            return replies
        case {"tool_calls": list()} | {"content": str()}:
            return [{"role": "assistant", **logged}]
        case dict() if inner := first(logged, "output", "text", "completion", "answer"):
            return _replies(inner)
    return [{"role": "assistant", "content": as_text(logged)}]
