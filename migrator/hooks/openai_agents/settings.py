"""Reads the settings that the Agents SDK will send from its `ModelSettings`, and writes a pin's settings into them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, fields, replace
from typing import Any, Self
from urllib.parse import urlsplit

from agents import Model, ModelSettings, OpenAIResponsesModel

from migrator.core.model_settings import Api, canonical_settings, translate_settings
from migrator.core.values import JsonObject
from migrator.hooks.log_once import warn_once
from migrator.hooks.openai_agents.model_names import base_url_of, is_routed

_FIELDS = frozenset(field.name for field in fields(ModelSettings))
_EXTRAS = ("extra_args", "extra_body")
_NOT_SENT_BY_RESPONSES = frozenset({"frequency_penalty", "presence_penalty"})
_NOT_SENT_BY_CHAT = frozenset({"truncation", "context_management", "response_include"})
_NOT_SENT_BY_ROUTERS = _NOT_SENT_BY_CHAT | {"verbosity", "store", "prompt_cache_retention"}
_ROUTER_ARGUMENTS = frozenset({"stop", "seed", "n", "top_k", "thinking", "logit_bias", "verbosity", "store"})
"""The settings that LiteLLM translates for each vendor, if it is given them as arguments."""
_SHARED = _ROUTER_ARGUMENTS - {"store"} | {
    "name",
    "temperature",
    "top_p",
    "min_p",
    "frequency_penalty",
    "presence_penalty",
    "repetition_penalty",
    "max_tokens",
    "reasoning",
    "reasoning_effort",
    "response_format",
    "tool_choice",
    "parallel_tool_calls",
    "truncation",
}


def only_shared(model: JsonObject) -> JsonObject:
    """Returns the settings that shape a reply. Any other may be a key, or be about one user, as `metadata` is."""
    return {key: value for key, value in model.items() if _canonical_keys(key, value) <= _SHARED}


@dataclass(frozen=True)
class SettingsDialect:
    """How one kind of model turns `ModelSettings` into the body of a request."""

    api: Api
    not_sent: frozenset[str]
    is_routed: bool = False
    is_openai: bool = False

    @classmethod
    def of(cls, model: Model | str | None) -> Self:
        if isinstance(model, OpenAIResponsesModel | str | None):
            return cls("responses", _NOT_SENT_BY_RESPONSES)
        if is_routed(model):
            return cls("chat", _NOT_SENT_BY_ROUTERS, is_routed=True)
        return cls(
            "chat", _NOT_SENT_BY_CHAT, is_openai=urlsplit(base_url_of(model)).hostname == "api.openai.com"
        )

    def read(self, settings: ModelSettings) -> JsonObject:
        """Returns the settings that a request will have, as its API spells them."""
        given = {name: getattr(settings, name) for name in sorted(_FIELDS - self.not_sent - {*_EXTRAS})}
        if settings.reasoning:
            given["reasoning"] = settings.reasoning.model_dump(exclude_none=True) or None
        if isinstance(settings.tool_choice, str) and settings.tool_choice not in ("auto", "none", "required"):
            given["tool_choice"] = {"type": "function", "function": {"name": settings.tool_choice}}
        if self.is_openai and settings.extra_body is None:
            given["max_completion_tokens"] = given.pop("max_tokens")
        body = translate_settings(_only_json(given), self.api)
        for extras in (settings.extra_args, settings.extra_body):
            body |= _only_json(extras)
        return body

    def changed(self, settings: ModelSettings, pinned: JsonObject, unset: Set[str]) -> ModelSettings:
        """Returns the settings with the `pinned` ones in place, and without those that are `unset`."""
        own = self.read(settings)
        wanted = canonical_settings(pinned)
        limit_name = "max_tokens" if "max_tokens" in pinned else "max_completion_tokens"
        if "max_completion_tokens" in own and "max_tokens" not in {*wanted, *unset} and wanted:
            wanted["max_tokens"] = own[
                "max_completion_tokens"
            ]  # with an `extra_body` the SDK would respell it
        for key in unset:
            settings = _without(settings, key)
        # The format comes last, since on the Responses API it shares an object with the verbosity.
        for key in sorted(wanted, key=lambda key: key == "response_format"):
            try:
                settings = self._with(_without(settings, key), key, wanted[key], limit_name)
            except (TypeError, ValueError):
                warn_once(
                    f"The pinned instructions have a value for {key} that the SDK does not take. It is left out."
                )
        return settings

    def _with(self, settings: ModelSettings, key: str, value: Any, limit_name: str) -> ModelSettings:
        match key, value:
            case "max_tokens", _ if self.api == "chat" and limit_name != key:
                return _with_extras(settings, "extra_args", {limit_name: value})
            case "reasoning_effort", _:
                return _with_reasoning(settings, {"effort": value})
            case "reasoning", _:
                return _with_reasoning(settings, value)
            case "tool_choice", {"function": {"name": str(name)}}:
                return replace(settings, tool_choice=name)
            case "response_format", _ if self.api == "responses":
                text = _only_json({"verbosity": settings.verbosity, key: value})
                return _with_extras(settings, "extra_body", translate_settings(text, self.api))
            case _ if key in _EXTRAS:
                return _with_extras(settings, key, value)
            case _ if key in _FIELDS - self.not_sent:
                return replace(settings, **{key: value})
            case _ if self.is_routed and key in _ROUTER_ARGUMENTS:
                return _with_extras(settings, "extra_args", {key: value})
        return _with_extras(settings, "extra_body", {key: value})


def _only_json(values: object) -> JsonObject:
    if not isinstance(values, Mapping):
        return {}
    return {key: value for key, value in values.items() if isinstance(value, str | int | float | list | dict)}


def _canonical_keys(key: str, value: object) -> set[str]:
    return set(canonical_settings({key: value}))


def _with_extras(settings: ModelSettings, field: str, values: JsonObject) -> ModelSettings:
    merged: JsonObject = {field: {**(getattr(settings, field) or {}), **values}}
    return replace(settings, **merged)


def _with_reasoning(settings: ModelSettings, values: JsonObject) -> ModelSettings:
    own = settings.reasoning.model_dump(exclude_none=True) if settings.reasoning else {}
    merged = {key: value for key, value in {**own, **values}.items() if value is not None}
    cleared: JsonObject = {"reasoning": merged or None}
    return replace(settings, **cleared)


def _without(settings: ModelSettings, key: str) -> ModelSettings:
    """Takes a setting out of every place in which the app may have put it, under any of its spellings."""
    cleared: JsonObject = {}
    for field in _EXTRAS:
        extras = getattr(settings, field)
        found = [name for name, value in _only_json(extras).items() if key in _canonical_keys(name, value)]
        if found:
            cleared[field] = {name: value for name, value in extras.items() if name not in found} or None
    if key == "reasoning_effort":
        settings = _with_reasoning(settings, {"effort": None})
    elif key == "reasoning" and settings.reasoning:
        cleared[key] = {"effort": settings.reasoning.effort} if settings.reasoning.effort else None
    elif key in _FIELDS - {*_EXTRAS}:
        cleared[key] = None
    return replace(settings, **cleared)
