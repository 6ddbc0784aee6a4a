"""Formats that hold a conversation in one record: a request to a model, with or without its response."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats import promptkit
from migrator.formats.codecs import decode_messages, neutral
from migrator.formats.codecs.tools import decode_tools
from migrator.formats.lenient_json import as_text
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import parse_if_json
from migrator.formats.lenient_json import without_keys

LISTS = ("messages", "input", "conversations", "contents")
_PROMPTS = ("system", "instructions", "system_prompt", "system_instruction", "systemInstruction")
_TOOLS = ("tools", "functions")
_REPLIES = ("choices", "output", "content", "candidates", "message")
SESSION_KEYS = ("session_id", "sessionId", "conversation_id", "conversationId", "thread_id", "threadId")


@dataclass(frozen=True, slots=True)
class Conversation:
    instructions: Instructions
    messages: list[Message]
    record: JsonObject = field(default_factory=dict)
    """The fields that are neither."""
    session_id: object = None


def decode_request(raw: JsonObject, key: str = "") -> Conversation:
    """Of any vendor. Only a leading system message is the prompt: a later one is context, and stays where it is."""
    key = key or next((key for key in LISTS if key in raw), "messages")
    if key in ("input", "contents") and isinstance(listed := parse_if_json(raw[key]), str):
        listed = [{"role": "user", "content": listed}]
    elif not isinstance(listed := parse_if_json(raw.get(key)), list):
        raise ValueError(f"expected an object with a `{key}` list")
    messages, config = decode_messages(listed), fields(raw.get("config"))
    prompt = prompt_text(first(raw, *_PROMPTS) or first(config, *_PROMPTS))
    if messages and messages[0].role == "system" and (not prompt or prompt == messages[0].text):
        prompt = messages.pop(0).text
    defined = first(raw, *_TOOLS) or first(config, *_TOOLS) or []
    tools = decode_tools(defined)
    # Tools live in the instructions, unless there is no prompt to make instructions of, or some were left out.
    whole = prompt and len(tools) >= len(items(defined))
    record = without_keys(raw, ("id", key, *_PROMPTS, *(_TOOLS if whole else ())))
    return Conversation(Instructions(prompt, tools), messages, record, session_named_in(raw))


def prompt_text(given: Any) -> str:
    """A prompt may be text, a list of blocks, or a message."""
    if isinstance(given, dict):
        return prompt_text(first(given, "parts", "content", "text"))
    if isinstance(given, list):
        return "\n".join(filter(None, map(prompt_text, given)))
    return Message.of("system", as_text(given)).text


def session_named_in(raw: JsonObject) -> object:
    conversation = raw.get("conversation")  # in the Responses API
    named = first(raw, *SESSION_KEYS) or first(fields(raw.get("metadata")), *SESSION_KEYS)
    return named or (conversation if isinstance(conversation, str) else fields(conversation).get("id"))


def is_response(raw: JsonObject) -> bool:
    return (
        "choices" in raw
        or "candidates" in raw
        or raw.get("object") == "response"
        or ("stop_reason" in raw and raw.get("type") == "message" and "usage" in raw)
    )


def replies_in(response: JsonObject) -> list[Any]:
    """What a vendor's response adds to the history."""
    match response:
        case {"choices": [{"message": dict(message), "finish_reason": "length"}, *_]}:
            return [{"role": "assistant", **message, "finish_reason": "length"}]
        case {"choices": [{"message": dict(message)}, *_]} | {"output": {"message": dict(message)}}:
            return [{"role": "assistant", **message}]
        case {"message": {"role": "assistant"} as message} | (
            {"role": "assistant", "content": str() | None} as message
        ):
            return [{"role": "assistant", **message}]
        case {"candidates": [{"content": dict(content)}, *_]} | {"content": {"parts": list()} as content}:
            return [{**content, "role": "model"}]
        case {"output": list(output)}:
            return output
        case {"content": list(content)}:
            return [{"role": "assistant", "content": content}]
    return []


def decode_exchange(raw: JsonObject) -> Conversation:
    """A call that failed has no reply, and leaves its turn unanswered."""
    if "request" not in raw and "response" not in raw:  # both halves in one flat record
        raw = {**without_keys(raw, _REPLIES), "response": without_keys(raw, (*LISTS, *_PROMPTS, *_TOOLS))}
    request, response = _body(raw.get("request", raw)), _body(raw.get("response"))
    asked = decode_request(without_keys(request, ("response",)))
    if _is_a_stream(said := parse_if_json(raw.get("response"))):
        raise ValueError("the response is a stream of events; log the finished response instead")
    try:
        replies = decode_messages(replies_in(response))
    except ValueError as error:
        raise ValueError(f"the response's {error}") from None
    if not replies and isinstance(said, str) and said.strip():
        replies = [Message.of("assistant", said)]
    outer = without_keys(raw, ("request", "response")) if "request" in raw else {}
    record = outer | asked.record | {"response": without_keys(response, _REPLIES)}
    named = session_named_in(outer) or asked.session_id or session_named_in(response)
    return Conversation(with_echo(asked.instructions, response), asked.messages + replies, record, named)


def _is_a_stream(response: object) -> bool:
    if isinstance(response, str):
        return response.startswith(("data:", "event:"))
    return any(
        one.get("object") == "chat.completion.chunk" for one in map(fields, items(response) or [response])
    )


def with_echo(instructions: Instructions, response: JsonObject) -> Instructions:
    """The Responses API repeats the prompt and tools, and some tracers log them nowhere else."""
    if response.get("object") != "response":
        return instructions
    prompt = instructions.prompt or prompt_text(response.get("instructions"))
    return Instructions(prompt, instructions.tools or decode_tools(items(response.get("tools"))))


def _body(half: object) -> JsonObject:
    """Logs of HTTP, and OpenAI's batch files, wrap each half."""
    return fields(first(fields(half), "body", "parsed_body", "json")) or fields(half)


def decode_turns(raw: JsonObject) -> Conversation:
    """The plain format: each turn has `user_input`, `assistant_output` and `tool_calls`."""
    messages: list[JsonObject] = []
    turns = list(map(fields, items(raw.get("turns"))))
    for number, turn in enumerate(turns, 1):
        if not isinstance(turn.get("user_input"), str):
            raise ValueError(f"turn {number}: `user_input` must be text")
        if not isinstance(calls := parse_if_json(turn.get("tool_calls") or []), list):
            raise ValueError(f"turn {number}: `tool_calls` must be a list")
        vendor = without_keys(
            turn, ("user_input", "assistant_output", "tool_calls", *_PROMPTS, *SESSION_KEYS)
        )
        messages.append({**vendor, "role": "user", "content": turn["user_input"]})
        said = turn.get("assistant_output")
        for index, call in enumerate(calls, 1):
            given = {"name": call} if isinstance(call, str) else fields(call)
            messages += _use(f"call_{number}_{index}", given, answered=bool(said))
        if said or (said is not None and not calls):
            messages.append({"role": "assistant", "content": said})
    prompt = first(raw, *_PROMPTS) or (turns and first(turns[0], *_PROMPTS))
    return decode_request({**without_keys(raw, ("turns",)), "messages": messages, "system": prompt})


def _use(made_up_id: str, given: JsonObject, *, answered: bool) -> Iterator[JsonObject]:
    call_id, function = given.get("id") or made_up_id, fields(given.get("function")) or given
    name = first(function, "name", "tool_name", "tool", "function")
    arguments = first(function, "arguments", "args", "parameters", "params", "input")
    yield {"role": "assistant", "content": None, "tool_calls": [neutral.tool_call(call_id, name, arguments)]}
    if key := next((key for key in ("result", "output", "response") if key in given), None):
        yield neutral.tool_result(call_id, given[key])
    elif answered:  # the agent went on, so the session is not waiting for it
        yield neutral.tool_result(call_id, "[the trace holds no result for this call]", {"missing": True})


def decode_promptkit(raw: JsonObject) -> Conversation:
    """A recording, or the result of an Arena run."""
    if "events" in raw:
        recording = promptkit.decode_recording(raw)
        messages, record = list(recording.history.messages), without_keys(raw, ("events",))
        return Conversation(recording.instructions, messages, record, recording.session_id or None)
    listed = []
    for number, message in enumerate(items(raw.get("Messages")), 1):
        try:
            listed.append(promptkit.decode_message(message).raw)
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
    said = decode_request({**without_keys(raw, ("Messages",)), "messages": listed})
    prompt = said.instructions.prompt or prompt_text(fields(raw.get("Params")).get("system_prompt"))
    return replace(said, instructions=Instructions(prompt), session_id=first(raw, "SessionID", "RunID"))
