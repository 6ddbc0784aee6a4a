"""Defines the span that every tracing format is read into, and decodes the messages in its input and output."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages
from migrator.formats.codecs.tools import decode_tools
from migrator.formats.lenient_json import as_list, as_object, as_text, first_present, parse_if_json
from migrator.formats.traces.request_logs import (
    MESSAGE_LIST_KEYS,
    Conversation,
    decode_request,
    extract_replies,
    fill_instructions_from_response,
)

SpanKind = Literal["model", "tool", "agent", "other"]
_BEGINS_AS_MESSAGES = re.compile(r'(?:\{\s*"messages":\s*)?\[\s*\{\s*"(?:role|parts)"')
_MESSAGE_KEYS = ("role", "type", "parts")


@dataclass(frozen=True, slots=True)
class Span:
    """One step of a trace, such as a model call, a tool call or an agent's run."""

    id: str
    parent: str
    start: float
    kind: SpanKind
    name: str = ""
    input: Any = None
    output: Any = None
    prompt: str = ""
    """The prompt, if it was logged apart from the input."""
    tools: list[Any] = field(default_factory=list)
    """The tool definitions, if they were logged apart from the input."""
    session_id: object = None
    call_id: str = ""
    """On a tool's span, the id of the call that it ran."""
    model: str = ""
    metadata: JsonObject = field(default_factory=dict)

    def decode_input(self) -> Conversation:
        """Decode the instructions and messages that the span was given. Raises ValueError."""
        request = _to_request(_parse_logged(self.input), self.kind)
        request, definitions = _take_out_tool_definitions(request)
        decoded = decode_request(request)
        prompt = decoded.instructions.prompt or self.prompt
        tools = decoded.instructions.tools or decode_tools(self.tools or definitions)
        instructions = fill_instructions_from_response(Instructions(prompt, tools), as_object(self.output))
        return Conversation(instructions, decoded.messages)

    def decode_output(self) -> list[Message]:
        """Decode the messages that the span returned. Raises ValueError."""
        return decode_messages(_to_raw_replies(_parse_logged(self.output)))


def _parse_logged(logged: Any) -> Any:
    """Parse an input or output that was logged as a JSON string. Raises ValueError if its messages were cut short."""
    value = parse_if_json(logged)
    if isinstance(value, str) and _BEGINS_AS_MESSAGES.match(value):
        raise ValueError(
            "its messages were cut short; raise the tracer's limit on the length of an attribute"
        )
    return value


def _to_request(logged: Any, kind: SpanKind) -> JsonObject:
    """Put whatever a span logged as its input into the form of a request to a model."""
    match logged:
        case {"messages": [list(batch), *_]}:  # LangChain logs a batch of one
            return {**logged, "messages": batch}
        case [list(batch), *_]:
            return {"messages": batch}
        case dict() if any(key in logged for key in MESSAGE_LIST_KEYS):
            return logged
        case [{"type": "text"}, *_]:
            return {"messages": [{"role": "user", "content": logged}]}
        case list():
            return {"messages": list(map(_to_raw_message, logged))}
        case {"role": _}:
            return {"messages": [logged]}
        case {"prompts": [str(text), *_]} | {"prompt": str(text)} | str(text) if text:
            return {**as_object(logged), "input": text}
        case dict() if kind != "model":
            return _arguments_to_request(logged)
    return {"messages": []}


def _to_raw_message(logged: object) -> object:
    if isinstance(logged, str):
        return {"role": "user", "content": logged}
    return logged


def _arguments_to_request(arguments: JsonObject) -> JsonObject:
    """Take a traced function's question, or its only argument if that is text, as the user's message."""
    match arguments:
        case {"args": [str(text)]} | {"question": str(text)}:
            return {"input": text}
    match list(arguments.values()):
        case [str(text)]:
            return {"input": text}
    return {"messages": []}


def _take_out_tool_definitions(request: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    """Separate a request from the tool definitions that LangChain's Langfuse handler logs among its messages."""
    messages = []
    definitions = []
    for message in as_list(request.get("messages")):
        if _is_tool_definition(as_object(message)):
            definitions.append(as_object(as_object(message).get("content")))
        else:
            messages.append(message)
    if definitions:
        request = {**request, "messages": messages}
    return request, definitions


def _is_tool_definition(message: JsonObject) -> bool:
    if message.get("role") != "tool" or "tool_call_id" in message:
        return False
    content = as_object(message.get("content"))
    return "name" in as_object(content.get("function")) or ("name" in content and "input_schema" in content)


def _to_raw_replies(logged: Any) -> list[Any]:
    """Put whatever a span logged as its output into the form of a list of messages."""
    match logged:
        case None | "":
            return []
        case {"generations": [[generation, *_], *_] | [generation, *_]}:
            return _to_raw_replies(first_present(as_object(generation), "message", "text"))
        case {"messages": list(messages)}:
            return messages
        case [dict(part), *_] if "role" not in part and part.get("type") in ("text", "thinking", "tool_use"):
            return [{"role": "assistant", "content": logged}]
        case [dict(message), *_] if any(key in message for key in _MESSAGE_KEYS):
            return list(logged)
        case {"role": str()} | {"type": "ai"} | {"lc": _}:
            return [logged]
        case dict() if replies := extract_replies(logged):
            return replies
        case {"tool_calls": list()} | {"content": str()}:
            return [{"role": "assistant", **logged}]
        case dict() if inner := first_present(logged, "output", "text", "completion", "answer"):
            return _to_raw_replies(inner)
    return [{"role": "assistant", "content": as_text(logged)}]
