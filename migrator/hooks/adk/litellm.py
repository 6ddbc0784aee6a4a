"""Describes and changes what ADK's `LiteLlm` sends.

It takes settings from two places: the keywords that it was made with, and the request's config, which wins. Its
model's name starts with a provider that is not sent, so a pin has the name without it, as a replay needs it.
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeGuard

from google.adk.models.llm_request import LlmRequest
from google.genai import types

from migrator.core.model_settings import Api, canonical_settings, translate_settings
from migrator.core.values import JsonObject
from migrator.hooks.agent_changes import Changes
from migrator.hooks.log_once import warn_once

if TYPE_CHECKING:
    from google.adk.models.lite_llm import LiteLlm

_ADK_MODULE = "google.adk.models.lite_llm"
_CONFIG_KEYWORDS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "max_output_tokens": "max_completion_tokens",
    "stop_sequences": "stop",
    "seed": "seed",
    "presence_penalty": "presence_penalty",
    "frequency_penalty": "frequency_penalty",
}
"""The fields of a request's config that `LiteLlm` passes on, each with LiteLLM's keyword."""
_SETTINGS = {
    *_CONFIG_KEYWORDS.values(),
    "max_tokens",
    "n",
    "reasoning_effort",
    "thinking",
    "verbosity",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "logit_bias",
    "logprobs",
    "top_logprobs",
    "service_tier",
    "store",
}
"""The keywords that are settings. The rest, such as keys and addresses, are never read into a pin or set from one."""
_TOOL_CHOICES = {
    types.FunctionCallingConfigMode.ANY: "required",
    types.FunctionCallingConfigMode.NONE: "none",
}
_MODEL_MAKERS = {"openai", "anthropic", "gemini", "vertex_ai", "azure"}
"""The providers whose own names for models have no slash."""
_API_ROUTES = ("responses/", "converse/", "invoke/")
_APIS: dict[str, Api] = {
    "openai/": "chat",
    "openai/responses/": "responses",
    "azure/": "chat",
    "azure/responses/": "responses",
    "anthropic/": "anthropic",
    "gemini/": "gemini",
}


def is_litellm(model: object) -> TypeGuard[LiteLlm]:
    """Whether a model is a `LiteLlm`. ADK's module is not imported for this, since LiteLLM may not be installed."""
    module = sys.modules.get(_ADK_MODULE)
    return module is not None and isinstance(model, module.LiteLlm)


def describe_litellm(
    model: LiteLlm, name: str, config: types.GenerateContentConfig, asked: Changes
) -> JsonObject:
    """Returns the name and settings that the model is going to send."""
    keywords = model._additional_args
    settings = {key: keywords[key] for key in sorted(_SETTINGS) if _is_json(keywords.get(key))}
    from_config = _config_settings(config, name)
    if "max_completion_tokens" in from_config:
        settings.pop("max_tokens", None)
    if name != asked.model_name:
        name = name.removeprefix(_route(name))
    return {"name": name, **settings, **from_config}


def litellm_api(model: LiteLlm) -> Api | None:
    """Returns the API that the model's name chooses, or None if LiteLLM decides."""
    return _APIS.get(_route(model.model))


def serve_litellm(model: LiteLlm, request: LlmRequest, changes: Changes) -> LiteLlm:
    """Returns a copy of the model with the changed name and settings, and takes those settings out of the request."""
    settings = translate_settings(changes.settings, "chat")
    for key in sorted(settings.keys() - _SETTINGS):
        warn_once(f"The pinned instructions have a setting {key} that ADK does not have. It is left out.")
        del settings[key]
    name = request.model or model.model
    if changes.model_name:
        name = _full_name(model, changes.model_name)
    replaced = changes.unset_settings | canonical_settings(settings).keys()
    keywords = {
        key: value for key, value in model._additional_args.items() if _canonical_name(key) not in replaced
    }
    if unlisted := _unlisted_settings(model, name, settings):
        keywords["allowed_openai_params"] = [*(keywords.get("allowed_openai_params") or ()), *unlisted]
    served = model.model_copy(update={"model": name})
    served._additional_args = keywords | settings
    request.model = name
    _clear_config(request.config, replaced)
    return served


def without_tool_settings(model: LiteLlm) -> LiteLlm:
    """Returns a copy of the model without the keywords that an API refuses in a request that has no tools."""
    served = model.model_copy()
    served._additional_args = {
        key: value
        for key, value in model._additional_args.items()
        if key not in ("tool_choice", "parallel_tool_calls")
    }
    return served


def _litellm() -> Any:
    """Returns LiteLLM. ADK must be the first to import it, and sets it up not to read a `.env` file."""
    import_module(_ADK_MODULE)._ensure_litellm_imported()
    return import_module("litellm")


def _is_json(value: object) -> bool:
    """Whether a keyword's value could be in a pin. A `response_format` may be a class."""
    return isinstance(value, str | int | float | list | dict)


def _canonical_name(keyword: str) -> str:
    return next(iter(canonical_settings({keyword: None})), keyword)


def _config_settings(config: types.GenerateContentConfig, name: str) -> JsonObject:
    given = config.model_dump(mode="json", include=set(_CONFIG_KEYWORDS), exclude_none=True)
    settings = {_CONFIG_KEYWORDS[field]: value for field, value in given.items()}
    level = config.thinking_config and config.thinking_config.thinking_level
    if level and _litellm().supports_reasoning(name):
        settings["reasoning_effort"] = level.value.lower()
    calling = config.tool_config and config.tool_config.function_calling_config
    if config.tools and calling and calling.mode in _TOOL_CHOICES:
        settings["tool_choice"] = _TOOL_CHOICES[calling.mode]
    return settings


def _clear_config(config: types.GenerateContentConfig, settings: frozenset[str]) -> None:
    for field in _CONFIG_KEYWORDS:
        if _canonical_name(field) in settings:
            setattr(config, field, None)
    if settings & {"reasoning_effort", "thinking"}:
        config.thinking_config = None
    if "tool_choice" in settings:
        config.tool_config = None


def _unlisted_settings(model: LiteLlm, name: str, settings: JsonObject) -> list[str]:
    """Returns the settings that LiteLLM would refuse or drop, as it does for a model that is newer than its tables."""
    provider = model._additional_args.get("custom_llm_provider") or _provider(name) or None
    listed = _litellm().get_supported_openai_params(name.removeprefix(f"{provider}/"), provider) or ()
    return sorted(settings.keys() - {*listed, "top_k"})  # it passes on what is not one of OpenAI's


def _provider(name: str) -> str:
    """Returns the provider that a name starts with, or ""."""
    provider, slash, _ = name.partition("/")
    if slash and provider in _litellm().provider_list:
        return provider
    return ""


def _route(name: str) -> str:
    """Returns the start of a name that LiteLLM does not send, such as `openai/` or `bedrock/converse/`."""
    provider = _provider(name)
    if not provider:
        return ""
    routes = (f"{provider}/{api}" for api in _API_ROUTES)
    return next((route for route in routes if name.startswith(route)), f"{provider}/")


def _full_name(model: LiteLlm, pinned: str) -> str:
    """Returns LiteLLM's name for the pinned model, at the app's provider unless the pin clearly names another."""
    keywords = model._additional_args
    route = _route(model.model)
    if not route and keywords.get("custom_llm_provider"):
        return pinned
    sent_name = model.model.removeprefix(route)
    if "/" in sent_name:  # a gateway, whose names start with their makers'
        if pinned.startswith(route) and "/" in pinned.removeprefix(route):
            return pinned
        return route + pinned
    if not route:
        route = _litellm().get_llm_provider(model.model, api_base=keywords.get("api_base"))[1] + "/"
    own_provider = _provider(route)
    has_own_client = bool(keywords.keys() & {"api_base", "base_url", "api_key", "client"})
    may_leave = own_provider in _MODEL_MAKERS and not has_own_client
    if _provider(pinned) == own_provider or (_provider(pinned) and may_leave):
        return pinned
    return route + pinned
