"""Decodes what a span logged as its input, which is in the shape of whichever framework was traced."""

import re
from contextlib import suppress
from typing import Any

from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.formats.codecs.tools import decode_tools
from migrator.formats.lenient_json import as_list, as_object, first_present, parse_if_json, parse_json
from migrator.formats.traces.logged_messages import repair_messages, split_labelled_lines
from migrator.formats.traces.request_logs import (
    MESSAGE_LIST_KEYS,
    PROMPT_KEYS,
    Conversation,
    decode_request,
    fill_instructions_from_response,
)
from migrator.formats.traces.spans import Span, SpanKind

_BEGINS_AS_MESSAGES = re.compile(r'(?:\{\s*"messages":\s*)?\[\s*\{\s*"(?:role|parts)"')
_OWN_PROMPT_KEYS = ("system_message", "systemMessage", "systemPrompt", "preamble")
_QUESTION_KEYS = ("user_message", "userMessage", "user_prompt", "user_input", "user_msg", "message")
_HISTORY_KEYS = ("history", "chat_history", "chatHistory", "conversation_history")


def decode_input(span: Span) -> Conversation:
    """Decode the instructions and messages that a span was given. Raises ValueError."""
    logged = parse_logged(span.input, span.kind)
    if span.kind == "model":
        logged = _from_own_arguments(logged)
    request = _to_request(logged, span.kind)
    request, definitions = _take_out_tool_definitions(request)
    if messages := as_list(request.get("messages")):
        request = {**request, "messages": repair_messages(messages)}
    decoded = decode_request(request)
    prompt = decoded.instructions.prompt or span.prompt
    tools = decoded.instructions.tools or decode_tools(span.tools or definitions)
    instructions = fill_instructions_from_response(Instructions(prompt, tools), as_object(span.output))
    return Conversation(instructions, decoded.messages)


def parse_logged(logged: Any, kind: SpanKind) -> Any:
    """Parse an input or output that was logged as a JSON string. Raises ValueError if its messages were cut short."""
    value = parse_if_json(logged)
    if isinstance(value, str) and _BEGINS_AS_MESSAGES.match(value):
        raise ValueError(
            "its messages were cut short; raise the tracer's limit on the length of an attribute"
        )
    # A model may put its whole reply in quotes, so there only an escape shows that the tracer encoded it.
    if isinstance(value, str) and value.startswith('"') and (kind != "model" or "\\" in value):
        with suppress(ValueError):
            return parse_json(value)
    return value


def _from_own_arguments(logged: Any) -> Any:
    """Rewrite the arguments of an app's own function that calls a model, as far as their names are plain."""
    match logged:
        case {"args": [] | [[dict(), *_]] as positional, "kwargs": dict(named)}:
            logged = named | {"messages": positional[0]} if positional else named
    if not isinstance(logged, dict):
        return logged
    if prompt := first_present(logged, *_OWN_PROMPT_KEYS):
        logged = {"system": prompt, **logged}
    if any(isinstance(parse_if_json(logged.get(key)), list) for key in MESSAGE_LIST_KEYS):
        return logged
    question = first_present(logged, *_QUESTION_KEYS, "input", "prompt", "question", "query")
    if question is None and logged.keys() == {"system", "user"}:  # elsewhere, `user` is an id
        question = logged["user"]
    history = as_list(first_present(logged, *_HISTORY_KEYS))
    if not isinstance(question, str) or not all("role" in as_object(message) for message in history):
        return logged
    if history and as_object(history[-1]).get("content") == question:
        return {**logged, "messages": history}
    if history or not first_present(logged, "input", "prompt"):
        return {**logged, "messages": [*history, {"role": "user", "content": question}]}
    return logged


def _to_request(logged: Any, kind: SpanKind) -> JsonObject:
    """Put whatever a span logged as its input into the form of a request to a model."""
    match logged:
        case {"messages": [list(batch), *_]}:  # LangChain logs a batch of one
            return {**logged, "messages": batch}
        case [list(batch), *_]:
            return {"messages": batch}
        case {"contents": [str(), *_] as parts} if all("role" not in as_object(part) for part in parts):
            return {**logged, "contents": [{"role": "user", "parts": parts}]}
        case {"contents": {"parts": _} as content}:
            return {**logged, "contents": [content]}
        case dict() if any(key in logged for key in MESSAGE_LIST_KEYS):
            return logged
        case [{"type": "text"}, *_]:
            return {"messages": [{"role": "user", "content": logged}]}
        case list():
            return {"messages": list(map(_to_raw_message, logged))}
        case {"role": _}:
            return {"messages": [logged]}
        case {"prompt": [dict(), *_] as messages}:
            return {**logged, "messages": messages}
        case {"prompts": [str(text), *_]} | {"prompt": str(text)} | str(text) if text:
            if kind == "model" and (messages := split_labelled_lines(text)):
                return {**as_object(logged), "messages": messages}
            return {**as_object(logged), "input": text}
        case dict() if kind != "model":
            prompt = {key: logged[key] for key in PROMPT_KEYS if isinstance(logged.get(key), str)}
            return prompt | _arguments_to_request(logged)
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
        case {"args": [], "kwargs": dict(named)}:
            return _arguments_to_request(named)
    if isinstance(question := first_present(arguments, *_QUESTION_KEYS), str):
        return {"input": question}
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
