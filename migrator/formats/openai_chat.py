"""The OpenAI chat codec: requests out, replies and recorded conversations in."""

import re
from collections.abc import Iterator
from typing import Any

from migrator.core.history import History, ToolUse
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.models import Reply, Request, Usage
from migrator.core.values import JsonObject

_SAFE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_MEDIA_PARTS = ("image_url", "input_audio", "file")


def encode_request(request: Request, default_model: str) -> JsonObject:
    instructions = request.instructions
    settings = dict(instructions.model)
    body: JsonObject = {"model": settings.pop("name", default_model), **settings}
    prompt = [{"role": "system", "content": instructions.prompt}] if instructions.prompt else []
    body["messages"] = prompt + list(_encode_history(History.of(request.messages)))
    if instructions.tools:
        body["tools"] = list(map(_encode_tool, instructions.tools))
    if request.schema:
        schema = {"name": request.schema.get("title", "reply"), "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _encode_tool(tool: JsonObject) -> JsonObject:
    function = {key: value for key, value in tool["function"].items() if key != "annotations"}
    return {"type": "function", "function": function}


def _encode_history(history: History) -> Iterator[JsonObject]:
    """APIs reject a call without its result and a result without its call, so neither is sent."""
    answered: dict[int, list[tuple[str, ToolUse]]] = {}
    taken: set[str] = set()
    for use in history.uses:
        if use.result:
            answered.setdefault(use.position, []).append((_outgoing_id(use.call.id, taken), use))
    for position, message in enumerate(history.messages):
        if message.role == "assistant":
            yield from _encode_reply(message, answered.get(position, []))
        elif message.role != "tool":
            yield {"role": message.role, "content": _encode_content(message)}


def _outgoing_id(recorded: str, taken: set[str]) -> str:
    candidate, number = recorded, len(taken)
    while candidate in taken or not _SAFE_ID.fullmatch(candidate):
        candidate, number = f"call_{number}", number + 1
    taken.add(candidate)
    return candidate


def _encode_reply(message: Message, uses: list[tuple[str, ToolUse]]) -> Iterator[JsonObject]:
    text = message.text or message.refusal
    if not uses:
        if text or not message.calls:
            yield {"role": "assistant", "content": text}
        return
    calls = [
        {
            "id": id_,
            "type": "function",
            "function": {"name": use.call.name, "arguments": use.call.arguments or "{}"},
        }
        for id_, use in uses
    ]
    yield {"role": "assistant", "content": text or None, "tool_calls": calls}
    for id_, use in uses:
        yield {"role": "tool", "tool_call_id": id_, "content": use.result.text if use.result else ""}


def _encode_content(message: Message) -> object:
    content = message.raw.get("content")
    if isinstance(content, list) and any(part["type"] in _MEDIA_PARTS for part in content):
        return [part for part in content if part["type"] in ("text", *_MEDIA_PARTS)]
    return message.text


def decode_reply(body: object) -> Reply:
    """Raises ValueError if `body` is not a chat completion."""
    match body:
        case {"choices": [{"message": dict(raw), **choice}, *_], **rest}:
            message = Message.parse({**raw, "role": "assistant"})
        case _:
            raise ValueError("it has no `choices[0].message`")
    counts = usage if isinstance(usage := rest.get("usage"), dict) else {}
    tokens = [n if type(n := counts.get(key)) is int else 0 for key in ("prompt_tokens", "completion_tokens")]
    reason = choice.get("finish_reason")
    refused = message.refusal or reason == "content_filter"
    return Reply(
        message,
        "refusal" if refused else "cut_off" if reason == "length" else "stop",
        Usage(tokens[0], tokens[1]),
        str(rest.get("model") or ""),
    )


def decode_tools(raw: object) -> list[JsonObject]:
    """Definitions in the chat shape. A bare one, as legacy `functions` and MCP give them, is wrapped."""
    if not isinstance(raw, list):
        raise ValueError("`tools` must be a list")
    return [_decode_tool(number, tool) for number, tool in enumerate(raw, 1)]


def _decode_tool(number: int, tool: Any) -> JsonObject:
    match tool:
        case {"function": {"name": str()}}:
            return dict(tool)
        case {"name": str()}:
            kept = ("name", "description", "parameters", "strict")
            function = {key: tool[key] for key in kept if key in tool}
            if "inputSchema" in tool:
                function["parameters"] = tool["inputSchema"]
            annotations = {"annotations": tool["annotations"]} if "annotations" in tool else {}
            return {"type": "function", "function": function, **annotations}
    raise ValueError(f"tool {number} needs `function.name`")


def decode_conversation(raw: JsonObject) -> tuple[Instructions, History]:
    """Only a leading system message is the prompt. Any later one is context, and stays where it is."""
    if not isinstance(listed := raw.get("messages"), list):
        raise ValueError("expected an object with a `messages` list")
    messages = []
    for number, message in enumerate(listed, 1):
        try:
            messages.append(Message.parse(message))
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
    prompt = messages.pop(0).text if messages and messages[0].role == "system" else ""
    tools = decode_tools(raw.get("tools") or raw.get("functions") or [])
    return Instructions(prompt, tools), History.of(messages)
