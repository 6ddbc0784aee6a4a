"""Decodes the `turns` format, in which each turn has `user_input`, `assistant_output` and `tool_calls`."""

from collections.abc import Iterator
from dataclasses import replace

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_list, as_object, first_present, parse_if_json, without_keys
from migrator.formats.traces.metadata import plain_values
from migrator.formats.traces.request_logs import PROMPT_KEYS, SESSION_KEYS, Conversation, decode_request

_TURN_KEYS = ("user_input", "assistant_output", "tool_calls", *PROMPT_KEYS, *SESSION_KEYS)


def decode_turns(raw: JsonObject) -> Conversation:
    """Decode a record with a list of `turns`. The prompt may be on the record or on its first turn."""
    turns = list(map(as_object, as_list(raw.get("turns"))))
    messages: list[JsonObject] = []
    for number, turn in enumerate(turns, 1):
        messages += _decode_turn(number, turn)
    prompt = first_present(raw, *PROMPT_KEYS)
    if not prompt and turns:
        prompt = first_present(turns[0], *PROMPT_KEYS)
    conversation = decode_request({**without_keys(raw, ("turns",)), "messages": messages, "system": prompt})
    metadata = plain_values(conversation.metadata, *(turn.get("metadata") for turn in turns))
    return replace(conversation, metadata=metadata)


def _decode_turn(number: int, turn: JsonObject) -> Iterator[JsonObject]:
    if not isinstance(turn.get("user_input"), str):
        raise ValueError(f"turn {number}: `user_input` is missing, or is not text")
    calls = parse_if_json(turn.get("tool_calls") or [])
    if not isinstance(calls, list):
        raise ValueError(f"turn {number}: `tool_calls` must be a list")
    yield {**without_keys(turn, _TURN_KEYS), "role": "user", "content": turn["user_input"]}
    reply = turn.get("assistant_output")
    for index, call in enumerate(calls, 1):
        if isinstance(call, str):
            call = {"name": call}
        yield from _decode_call(as_object(call), f"call_{number}_{index}", turn_has_reply=bool(reply))
    if reply or (reply is not None and not calls):
        yield {"role": "assistant", "content": reply}


def _decode_call(call: JsonObject, default_id: str, *, turn_has_reply: bool) -> Iterator[JsonObject]:
    """Yield the assistant message that makes a call, and then the message with its result."""
    call_id = call.get("id") or default_id
    function = as_object(call.get("function")) or call
    name = first_present(function, "name", "tool_name", "tool", "function")
    arguments = first_present(function, "arguments", "args", "parameters", "params", "input")
    yield {"role": "assistant", "content": None, "tool_calls": [neutral.tool_call(call_id, name, arguments)]}
    for key in ("result", "output", "response"):
        if key in call:
            yield neutral.tool_result(call_id, call[key])
            return
    if turn_has_reply:  # the agent went on, so the session is not waiting for the result
        yield neutral.tool_result(call_id, "[the trace holds no result for this call]", {"missing": True})
