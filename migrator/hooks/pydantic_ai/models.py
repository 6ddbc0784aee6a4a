"""Reads and changes the name and the settings of a Pydantic AI model."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import ModelSettings
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from migrator.core.model_settings import Api, canonical_settings, translate_settings
from migrator.core.turn_reports import Part
from migrator.core.values import JsonObject
from migrator.formats.app_messages import json_copy
from migrator.hooks.agent_changes import Changes

# The classes are known by name, since importing one needs its vendor's SDK.
_APIS: dict[str, Api] = {
    "OpenAIChatModel": "chat",
    "OpenAIResponsesModel": "responses",
    "AnthropicModel": "anthropic",
    "GoogleModel": "gemini",
}
_SAMPLING = ("temperature", "top_p", "presence_penalty", "frequency_penalty", "logit_bias")
_COMMON_FIELDS = {
    **{name: name for name in (*_SAMPLING, "top_k", "seed", "max_tokens", "parallel_tool_calls")},
    "service_tier": "service_tier",
    "tool_choice": "tool_choice",
    "stop": "stop_sequences",
    "reasoning_effort": "thinking",
}
_OPENAI_FIELDS = {"reasoning_effort": "openai_reasoning_effort", "verbosity": "openai_text_verbosity"}
_VENDOR_FIELDS: dict[Api | None, dict[str, str]] = {
    "chat": _OPENAI_FIELDS,
    "responses": _OPENAI_FIELDS,
    "anthropic": {"reasoning_effort": "anthropic_effort", "thinking": "anthropic_thinking"},
    "gemini": {"thinking_config": "google_thinking_config"},
}
"""With `_COMMON_FIELDS`, the framework's field for each setting, by the setting's canonical name."""


def describe_model(model: Model, request_settings: ModelSettings | None) -> JsonObject:
    """Returns the model's `name`, and the settings that it will send, in the chat API's spelling."""
    inner = _first_choice(model)
    settings = _merged(inner, request_settings)
    for name in list(_ignored_fields(inner, settings)):
        settings.pop(name, None)
    described = {}
    for name, field in (*_COMMON_FIELDS.items(), *_VENDOR_FIELDS.get(api_of(inner), {}).items()):
        if settings.get(field) is not None:
            described[name] = settings[field]
    if described.get("reasoning_effort") is False:
        described["reasoning_effort"] = "none"
    for name in ("reasoning_effort", "tool_choice"):
        if not isinstance(described.get(name), str):  # the framework works out what `True` or a list means
            described.pop(name, None)
    if "max_tokens" in described and _sends_max_completion_tokens(inner):
        described["max_completion_tokens"] = described.pop("max_tokens")
    return cast(JsonObject, json_copy({"name": inner.model_name, **described, **_extra_body(settings)}))


def fixed_parts(model: Model) -> dict[Part, str]:
    inner = _first_choice(model)
    if not hasattr(inner, "_model_name"):
        return {"model": f"{type(inner).__name__} has no name that the hook can set"}
    if "/deployments/" in (inner.base_url or ""):
        return {"model": "the client's URL names an Azure deployment"}
    return {}


def with_model_changes(request: ModelRequestContext, changes: Changes) -> ModelRequestContext:
    """Returns the request with the pinned name and settings. The model is a copy that keeps the app's client."""
    if not (changes.model_name or changes.settings or changes.unset_settings):
        return request
    inner = copy.copy(_first_choice(request.model))
    if changes.model_name and "model" not in fixed_parts(inner):
        vars(inner)["_model_name"] = changes.model_name
        vars(inner).pop("profile", None)  # it is cached, and says what the old model could do
    replaced = changes.unset_settings.union(canonical_settings(changes.settings))
    # They go on the copy, so that a fallback model does not get settings that were meant for this one.
    settings = _without(inner, _merged(inner, request.model_settings), replaced)
    vars(inner)["_settings"] = _with_pinned(inner, settings, changes.settings)
    unchanged = _without(inner, dict(request.model_settings or {}), replaced)
    unchanged.pop("extra_body", None)
    model = _with_first_choice(request.model, inner, request.model_settings)
    return replace(request, model=model, model_id=None, model_settings=cast(ModelSettings, unchanged))


def _first_choice(model: Model) -> Model:
    """Returns the model that a request goes to first, inside any wrappers and fallbacks."""
    if isinstance(model, WrapperModel):
        return _first_choice(model.wrapped)
    if isinstance(model, FallbackModel):
        return _first_choice(model.models[0])
    return model


def _with_first_choice(model: Model, inner: Model, settings: ModelSettings | None) -> Model:
    """Returns a copy of the model that tries `inner` first. Its fallbacks keep the app's `settings` as their own."""
    if isinstance(model, WrapperModel):
        wrapper = copy.copy(model)
        wrapper.wrapped = _with_first_choice(model.wrapped, inner, settings)
        return wrapper
    if isinstance(model, FallbackModel):
        fallback = copy.copy(model)
        others = (_with_defaults(other, settings) for other in model.models[1:])
        fallback.models = [_with_first_choice(model.models[0], inner, settings), *others]
        return fallback
    return inner


def _with_defaults(model: Model, settings: ModelSettings | None) -> Model:
    inner = copy.copy(_first_choice(model))
    vars(inner)["_settings"] = _merged(inner, settings)
    return _with_first_choice(model, inner, settings)


def api_of(model: Model) -> Api | None:
    classes = type(_first_choice(model)).__mro__
    return next((_APIS[cls.__name__] for cls in classes if cls.__name__ in _APIS), None)


def _merged(model: Model, request_settings: ModelSettings | None) -> dict[str, Any]:
    return {**(model.settings or {}), **(request_settings or {})}


def _extra_body(settings: dict[str, Any]) -> JsonObject:
    body = settings.get("extra_body")
    return dict(body) if isinstance(body, dict) else {}


def _without(model: Model, settings: dict[str, Any], names: frozenset[str]) -> dict[str, Any]:
    """Returns the framework's settings without those that have these canonical names."""
    tables = (_COMMON_FIELDS, _VENDOR_FIELDS.get(api_of(model), {}))
    fields = {table[name] for table in tables for name in names if name in table}
    kept = {field: value for field, value in settings.items() if field not in fields}
    if body := _extra_body(settings):
        kept["extra_body"] = {
            key: value for key, value in body.items() if names.isdisjoint(canonical_settings({key: value}))
        }
    return kept


def _with_pinned(model: Model, settings: dict[str, Any], pinned: JsonObject) -> dict[str, Any]:
    """Adds the pinned settings. One that the framework has no field for goes in the request's body."""
    api = api_of(model)
    fields = _COMMON_FIELDS | _VENDOR_FIELDS.get(api, {})
    if api == "chat" and "max_tokens" not in pinned and not _sends_max_completion_tokens(model):
        del fields["max_tokens"]
    added: dict[str, Any] = {}
    for_body = {}
    for name, value in canonical_settings(pinned).items():
        if name not in fields or (name == "tool_choice" and not isinstance(value, str)):
            for_body[name] = value
        elif fields[name] == "thinking" and value == "none":
            added["thinking"] = False
        else:
            added[fields[name]] = value
    if "max_tokens" in for_body:
        for_body["max_completion_tokens"] = for_body.pop("max_tokens")
    if for_body:
        added["extra_body"] = _extra_body(settings) | translate_settings(for_body, api or "chat")
    return settings | added


def _sends_max_completion_tokens(model: Model) -> bool:
    supported = model.profile.get("openai_chat_supports_max_completion_tokens", True)
    return api_of(model) == "chat" and bool(supported)


def _ignored_fields(model: Model, settings: dict[str, Any]) -> Iterator[str]:
    """Yields the fields that the framework leaves out of a request to this model."""
    profile = cast(dict[str, Any], model.profile)
    yield from model.unsupported_settings
    yield from profile.get("openai_unsupported_model_settings", ())
    if not (profile.get("supports_thinking") or profile.get("thinking_always_enabled")):
        yield "thinking"
    if profile.get("anthropic_disallows_sampling_settings"):
        yield from ("temperature", "top_p", "top_k")
    if profile.get("openai_supports_reasoning") and _reasons(profile, settings):
        yield from _SAMPLING


def _reasons(profile: dict[str, Any], settings: dict[str, Any]) -> bool:
    effort = settings.get("openai_reasoning_effort") or settings.get("thinking")
    if profile.get("thinking_always_enabled"):
        return True
    if effort is None:
        return bool(profile.get("thinking_enabled_by_default"))
    return effort not in ("none", False)
