"""Translates model settings between the spellings of the APIs, so that a replay and a hook send the same ones.

Every spelling is read into that of OpenAI's chat API, and written out from there. A setting that is not known here,
or that an API has no spelling for, passes unchanged: the API then says whether it takes it.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Literal

from migrator.core.tool_choice import (
    choice_for_anthropic,
    choice_for_gemini,
    choice_for_responses,
    read_choice,
)
from migrator.core.values import JsonObject

Api = Literal["chat", "responses", "anthropic", "gemini"]

_CHAT_NAMES = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "maxOutputTokens": "max_tokens",
    "stop_sequences": "stop",
    "stopSequences": "stop",
    "candidate_count": "n",
    "candidateCount": "n",
    "topP": "top_p",
    "topK": "top_k",
    "presencePenalty": "presence_penalty",
    "frequencyPenalty": "frequency_penalty",
}
_JSON = "application/json"


def canonical_settings(settings: JsonObject) -> JsonObject:
    """Returns the settings in one spelling, for comparing: that of the chat API, with `max_tokens`."""
    if not settings:
        return {}
    chat = {_CHAT_NAMES.get(key, key): value for key, value in deepcopy(settings).items()}
    if isinstance(chat.get("stop"), str):
        chat["stop"] = [chat["stop"]]
    _read_effort(chat)
    _read_reply_format(chat)
    _read_tool_use(chat)
    return chat


def translate_settings(settings: JsonObject, api: Api) -> JsonObject:
    """Returns a pin's model settings, without `name`, as the body of a request to `api` spells them.

    The chat API has two names for the token limit. `max_tokens` stays as it is, and any other spelling becomes
    `max_completion_tokens`. Gemini's settings are those of its SDK's `GenerateContentConfig`.
    """
    body = canonical_settings(settings)
    if api == "chat" and "max_tokens" not in settings:
        _rename(body, "max_tokens", "max_completion_tokens")
    if api != "responses":
        _take(body, "reasoning", "summary")  # it only says what a reply shows, and no other API has it
    if api != "chat":
        _WRITERS[api](body)
    return body


def _read_effort(chat: JsonObject) -> None:
    for group in ("reasoning", "output_config"):
        if effort := _take(chat, group, "effort"):
            chat["reasoning_effort"] = effort
    if level := _take(chat, "thinking_config", "thinking_level"):
        chat["reasoning_effort"] = str(level).lower()
    elif chat.get("thinking_config") == {"thinking_budget": 0}:
        del chat["thinking_config"]
        chat["reasoning_effort"] = "none"


def _read_reply_format(chat: JsonObject) -> None:
    if verbosity := _take(chat, "text", "verbosity"):
        chat["verbosity"] = verbosity
    wanted = _take(chat, "text", "format") or _take(chat, "output_config", "format")
    # Gemini's `response_schema` is not JSON Schema, so it stays as it is, with its media type.
    if chat.get("response_mime_type") == _JSON and "response_schema" not in chat:
        del chat["response_mime_type"]
        wanted = {"type": "json_object"}
        if "response_json_schema" in chat:
            wanted = {"type": "json_schema", "schema": chat.pop("response_json_schema")}
    match wanted or chat.get("response_format"):
        case {"type": "json_schema", **fields} if "schema" in fields:
            chat["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", **fields}}
        case _ if wanted:
            chat["response_format"] = wanted


def _read_tool_use(chat: JsonObject) -> None:
    one_at_a_time = _take(chat, "tool_choice", "disable_parallel_tool_use")
    if one_at_a_time is not None:
        chat["parallel_tool_calls"] = not one_at_a_time
    match chat.get("tool_config"):
        case {"function_calling_config": dict(calling)} if choice := read_choice(calling):
            _take(chat, "tool_config", "function_calling_config")
            chat["tool_choice"] = choice
    if choice := read_choice(chat.get("tool_choice")):
        chat["tool_choice"] = choice


def _write_responses(body: JsonObject) -> None:
    _rename(body, "max_tokens", "max_output_tokens")
    _nest(body, "reasoning_effort", "reasoning", "effort")
    _nest(body, "verbosity", "text", "verbosity")
    match body.get("response_format"):
        case {"type": "json_schema", "json_schema": dict(fields)}:
            body["response_format"] = {"type": "json_schema", **fields}
    _nest(body, "response_format", "text", "format")
    if "tool_choice" in body:
        body["tool_choice"] = choice_for_responses(body["tool_choice"])


def _write_anthropic(body: JsonObject) -> None:
    _rename(body, "stop", "stop_sequences")
    _nest(body, "reasoning_effort", "output_config", "effort")
    match body.get("response_format"):
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            body["response_format"] = {"type": "json_schema", "schema": schema}
            _nest(body, "response_format", "output_config", "format")
        case {"type": "text"}:
            del body["response_format"]
    if "tool_choice" in body:
        body["tool_choice"] = choice_for_anthropic(body["tool_choice"])
    parallel = body.pop("parallel_tool_calls", None)
    if parallel is False:
        choice = body.setdefault("tool_choice", {"type": "auto"})
        if isinstance(choice, dict) and choice.get("type") != "none":
            choice["disable_parallel_tool_use"] = True


def _write_gemini(body: JsonObject) -> None:
    _rename(body, "max_tokens", "max_output_tokens")
    _rename(body, "stop", "stop_sequences")
    _rename(body, "n", "candidate_count")
    match body.get("reasoning_effort"):
        case "none":
            body["reasoning_effort"] = 0
            _nest(body, "reasoning_effort", "thinking_config", "thinking_budget")
        case str(effort):
            body["reasoning_effort"] = effort.upper()
            _nest(body, "reasoning_effort", "thinking_config", "thinking_level")
    match body.get("response_format"):
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            del body["response_format"]
            body.update(response_mime_type=_JSON, response_json_schema=schema)
        case {"type": "json_object"}:
            del body["response_format"]
            body["response_mime_type"] = _JSON
        case {"type": "text"}:
            del body["response_format"]
    if calling := choice_for_gemini(body.get("tool_choice")):
        body["tool_choice"] = calling
        _nest(body, "tool_choice", "tool_config", "function_calling_config")


_WRITERS: dict[Api, Callable[[JsonObject], None]] = {
    "responses": _write_responses,
    "anthropic": _write_anthropic,
    "gemini": _write_gemini,
}


def _rename(body: JsonObject, old: str, new: str) -> None:
    if old in body:
        body[new] = body.pop(old)


def _take(body: JsonObject, group: str, key: str) -> Any:
    """Removes `body[group][key]` and returns it, or None. A group that this empties is removed too."""
    inner = body.get(group)
    if not isinstance(inner, dict) or key not in inner:
        return None
    if len(inner) == 1:
        del body[group]
    return inner.pop(key)


def _nest(body: JsonObject, old: str, group: str, key: str) -> None:
    """Moves `body[old]` to `body[group][key]`, unless the group is there and is not an object."""
    if old in body and isinstance(body.setdefault(group, {}), dict):
        body[group][key] = body.pop(old)
