"""Decodes a logged request to any vendor's model API, with or without its response."""

from dataclasses import dataclass, field
from typing import Any

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages, pydantic_ai
from migrator.formats.codecs.tools import decode_tools
from migrator.formats.lenient_json import (
    as_list,
    as_object,
    as_text,
    first_present,
    parse_if_json,
    without_keys,
)
from migrator.formats.traces.message_trees import current_branch
from migrator.formats.traces.metadata import plain_values

MESSAGE_LIST_KEYS = ("messages", "input", "conversations", "contents")
PROMPT_KEYS = ("system", "instructions", "system_prompt", "system_instruction", "systemInstruction")
_TOOL_KEYS = ("tools", "functions")
_REPLY_KEYS = ("choices", "output", "content", "candidates", "message")
SESSION_KEYS = ("session_id", "sessionId", "conversation_id", "conversationId", "thread_id", "threadId")


@dataclass(frozen=True, slots=True)
class Conversation:
    """The instructions and messages that were decoded from one record or one trace."""

    instructions: Instructions
    messages: list[Message]
    record: JsonObject = field(default_factory=dict)
    """The other fields that were logged, such as the model and its settings."""
    session_id: object = None
    """The session's id as it was logged, or None."""
    standing_prompt: str = ""
    """The start of the prompt, if later records leave it out. Pydantic AI logs its `system_prompt` only once."""
    metadata: JsonObject = field(default_factory=dict, compare=False)
    """The plain values that the app logged about it, such as its tenant."""
    unfinished: str = field(default="", compare=False)
    """A warning that its last turn has no end, which is given unless a later record finishes that turn."""
    unplaced: tuple[str, ...] = field(default=(), compare=False)
    """A warning for each call, question or reply that was logged with it, and is not among its messages."""
    response_id: object = field(default=None, compare=False)
    """The id of its last response in a trace, which the next trace may name as its `previous_response_id`."""


def decode_request(raw: JsonObject, key: str = "") -> Conversation:
    """Decode a request whose messages are under `key`, or by default under any key that a vendor uses.

    Only a leading system message is the prompt. A later one is context, and stays where it is.
    """
    key = key or next((key for key in MESSAGE_LIST_KEYS if key in raw), "messages")
    raw_messages = current_branch(_raw_messages(raw, key), raw)
    messages = decode_messages(raw_messages)
    config = as_object(raw.get("config"))
    prompt = prompt_text(first_present(raw, *PROMPT_KEYS) or first_present(config, *PROMPT_KEYS))
    if messages and messages[0].role == "system" and (not prompt or prompt == messages[0].text):
        prompt = messages.pop(0).text
    standing_prompt = ""
    if (kept := pydantic_ai.kept_instructions(raw_messages)) and kept not in prompt:
        standing_prompt = prompt
        prompt = f"{prompt}\n\n{kept}".lstrip()  # that framework sends them after its `system_prompt`
    definitions = _tool_definitions(raw)
    tools = decode_tools(definitions)
    decoded_keys = ["id", key, *PROMPT_KEYS]
    # The logged tools stay in the record if there is no prompt to make instructions of, or if some were left out.
    if prompt and len(tools) >= len(as_list(definitions)):
        decoded_keys += _TOOL_KEYS
    record = without_keys(raw, decoded_keys)
    session_id = find_session_id(raw)
    if session_id is None:
        session_id = pydantic_ai.conversation_id(raw_messages)
    metadata = plain_values(raw.get("metadata"))
    return Conversation(Instructions(prompt, tools), messages, record, session_id, standing_prompt, metadata)


def _raw_messages(raw: JsonObject, key: str) -> list[Any]:
    """Return the list under `key`. The Responses API and Gemini also take a string, as one user message."""
    value = parse_if_json(raw.get(key))
    if key in ("input", "contents") and isinstance(value, str):
        return [{"role": "user", "content": value}]
    if not isinstance(value, list):
        raise ValueError(f"expected an object with a `{key}` list")
    return value


def _tool_definitions(raw: JsonObject) -> object:
    """Return a request's tool definitions. Gemini's SDK and Bedrock's Converse API put them under a key."""
    for holder in (raw, raw.get("config"), raw.get("toolConfig"), raw.get("tool_config")):
        if definitions := first_present(as_object(holder), *_TOOL_KEYS):
            return definitions
    return []


def prompt_text(given: Any) -> str:
    """Return the text of a prompt that was logged as a string, a list of blocks or a message."""
    if isinstance(given, dict):
        return prompt_text(first_present(given, "parts", "content", "text"))
    if isinstance(given, list):
        return "\n".join(filter(None, map(prompt_text, given)))
    return Message.of("system", as_text(given)).text


def find_session_id(raw: JsonObject) -> object:
    """Return the id of the session, conversation or thread that a record or its metadata names, or None."""
    session_id = first_present(raw, *SESSION_KEYS) or first_present(
        as_object(raw.get("metadata")), *SESSION_KEYS
    )
    if session_id:
        return session_id
    conversation = raw.get("conversation")  # the Responses API has an id here, or an object with one
    if isinstance(conversation, str):
        return conversation
    return as_object(conversation).get("id")


def is_response(raw: JsonObject) -> bool:
    """Return whether a record is a response from any vendor's model API."""
    return (
        "choices" in raw
        or "candidates" in raw
        or raw.get("object") == "response"
        or ("stop_reason" in raw and raw.get("type") == "message" and "usage" in raw)
    )


def extract_replies(response: JsonObject) -> list[Any]:
    """Return the raw messages that any vendor's response adds to the history."""
    match response:
        case {"choices": [{"message": dict(message), "finish_reason": "length"}, *_]}:
            return [{"role": "assistant", **message, "finish_reason": "length"}]
        case {"choices": [{"message": dict(message)}, *_]} | {"output": {"message": dict(message)}}:
            return [{"role": "assistant", **message}]
        case {"message": {"role": "assistant"} as message}:
            return [{"role": "assistant", **message}]
        case {"role": "assistant", "content": str() | None}:
            return [{"role": "assistant", **response}]
        case {"candidates": [{"content": dict(content)}, *_]} | {"content": {"parts": list()} as content}:
            return [{**content, "role": "model"}]
        case {"parts": [{"part_kind": _}, *_]}:  # Pydantic AI's, which some tracers log without its `kind`
            return [{"kind": "response", **response}]
        case {"output": list(output)}:
            return output
        case {"content": list(content)}:
            return [{"role": "assistant", "content": content}]
    return []


def decode_exchange(raw: JsonObject) -> Conversation:
    """Decode a request together with its response. A call that failed has no reply, and leaves its turn unanswered."""
    if "request" not in raw and "response" not in raw:  # the fields of both are mixed in one flat record
        response = without_keys(raw, (*MESSAGE_LIST_KEYS, *PROMPT_KEYS, *_TOOL_KEYS))
        raw = {**without_keys(raw, _REPLY_KEYS), "response": response}
    request_body = _unwrap_body(raw.get("request", raw))
    request = decode_request(without_keys(request_body, ("response",)))
    response = _unwrap_body(raw.get("response"))
    replies = _decode_replies(parse_if_json(raw.get("response")), response)
    envelope = without_keys(raw, ("request", "response")) if "request" in raw else {}
    return Conversation(
        instructions=fill_instructions_from_response(request.instructions, response),
        messages=request.messages + replies,
        record=envelope | request.record | {"response": without_keys(response, _REPLY_KEYS)},
        session_id=find_session_id(envelope) or request.session_id or find_session_id(response),
        standing_prompt=request.standing_prompt,
        metadata=plain_values(response.get("metadata"), envelope.get("metadata"), request.metadata),
    )


def _decode_replies(logged: object, body: JsonObject) -> list[Message]:
    """Decode the replies in a response's `body`. If the response was `logged` as plain text, that is the reply."""
    if _is_event_stream(logged):
        raise ValueError("the response is a stream of events; log the finished response instead")
    try:
        replies = decode_messages(extract_replies(body))
    except ValueError as error:
        raise ValueError(f"the response's {error}") from None
    if not replies and isinstance(logged, str) and logged.strip():
        return [Message.of("assistant", logged)]
    return replies


def _is_event_stream(response: object) -> bool:
    if isinstance(response, str):
        return response.lstrip().startswith(("data:", "event:"))
    chunks = map(as_object, as_list(response) or [response])
    return any(chunk.get("object") == "chat.completion.chunk" for chunk in chunks)


def fill_instructions_from_response(instructions: Instructions, response: JsonObject) -> Instructions:
    """Fill in a missing prompt or tools from a response of the Responses API.

    That API repeats both in its response, and some tracers log them nowhere else.
    """
    if response.get("object") != "response":
        return instructions
    prompt = instructions.prompt or prompt_text(response.get("instructions"))
    return Instructions(prompt, instructions.tools or decode_tools(as_list(response.get("tools"))))


def _unwrap_body(logged: object) -> JsonObject:
    """Return the body of a request or response. HTTP logs and OpenAI's batch files put it under a key."""
    wrapper = as_object(logged)
    return as_object(first_present(wrapper, "body", "parsed_body", "json")) or wrapper
