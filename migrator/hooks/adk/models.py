"""Describes and changes the model name and settings of an ADK request. The app's model object is never edited."""

import weakref
from dataclasses import replace
from typing import Any

from google.adk.models import FallbackModel, Gemini
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.genai import types
from pydantic import ValidationError

from migrator.core.model_settings import Api, canonical_settings, translate_settings
from migrator.core.values import JsonObject
from migrator.hooks.adk.litellm import describe_litellm, is_litellm, litellm_api, serve_litellm
from migrator.hooks.agent_changes import Changes
from migrator.hooks.log_once import warn_once

_SETTINGS = {
    "temperature",
    "top_p",
    "top_k",
    "max_output_tokens",
    "stop_sequences",
    "seed",
    "presence_penalty",
    "frequency_penalty",
    "candidate_count",
    "thinking_config",
    "tool_config",
    "response_mime_type",
    "response_json_schema",
}
"""The fields of a request's config that are adopted. A pin may set others too."""
_NOT_SETTINGS = {"system_instruction", "tools", "http_options"}
_NO_CHANGES = Changes()
_renamed_models: dict[tuple[int, str], BaseLlm] = {}
"""The copies of each living model object, by its `id` and their name. Each may open a client, so they are reused."""


def describe_model(model: BaseLlm, request: LlmRequest, asked: Changes = _NO_CHANGES) -> JsonObject:
    """Returns the name and settings that the model is going to send, spelled as in `asked` where that has them."""
    if isinstance(model, FallbackModel):
        first = _first_choice(model)
        return describe_model(first, request.model_copy(update={"model": first.model}), asked)
    name = request.model or model.model
    if is_litellm(model):
        return describe_litellm(model, name, request.config, asked)
    if name != asked.model_name:
        name = name.removeprefix(_route(name))
    return {"name": name, **_read_config(request.config, asked)}


def api_of(model: BaseLlm) -> Api | None:
    """Returns the API that the model calls, or None if that is not known."""
    if isinstance(model, FallbackModel):
        return api_of(_first_choice(model))
    if is_litellm(model):
        return litellm_api(model)
    if isinstance(model, Gemini):
        return "gemini"
    return None


def serve_model(model: BaseLlm, request: LlmRequest, changes: Changes) -> BaseLlm:
    """Puts the changed name and settings in the request, and returns the model to send it with."""
    if not (changes.model_name or changes.settings or changes.unset_settings):
        return model
    if isinstance(model, FallbackModel):
        first = serve_model(_first_choice(model), request, changes)
        return model.model_copy(update={"model": first.model, "models": [first, *model.models[1:]]})
    if is_litellm(model):
        return serve_litellm(model, request, changes)
    _write_config(request.config, changes)
    name = changes.model_name
    if name is None:
        return model
    if not _route(name):
        name = _route(model.model) + name
    request.model = name
    if isinstance(model, Gemini):
        return model
    return _renamed(model, name)  # some classes take the name from themselves, and not from the request


def _first_choice(model: FallbackModel) -> BaseLlm:
    return model._delegate(model.models[0])


def _route(name: str) -> str:
    """Returns the part of a Gemini model's name that says where it is served, such as a Vertex AI path."""
    path, slash, _ = name.rpartition("/")
    if name.startswith("apigee/") or path == "models" or path.endswith("/models"):
        return path + slash
    return ""


def _renamed(model: BaseLlm, name: str) -> BaseLlm:
    key = (id(model), name)
    if key not in _renamed_models:
        _renamed_models[key] = model.model_copy(update={"model": name})
        weakref.finalize(model, _renamed_models.pop, key, None)
    return _renamed_models[key]


def _read_config(config: types.GenerateContentConfig, asked: Changes) -> JsonObject:
    fields = _SETTINGS | (translate_settings(asked.settings, "gemini").keys() - _NOT_SETTINGS)
    if config.response_schema:  # the agent's `output_schema`, which stays the app's
        fields -= {"response_mime_type"}
    return canonical_settings(config.model_dump(mode="json", include=fields, exclude_none=True))


def _write_config(config: types.GenerateContentConfig, changes: Changes) -> None:
    """Sets the fields that change. Settings that share a field, as the thinking ones do, are merged first."""
    own = _read_config(config, replace(changes, settings={}))
    wanted = {key: value for key, value in own.items() if key not in changes.unset_settings}
    changed = canonical_settings(changes.settings)
    old = translate_settings(own, "gemini")
    new = translate_settings(wanted | changed, "gemini")
    thinking = new.get("thinking_config")
    if "reasoning_effort" in changed and isinstance(thinking, dict) and "thinking_level" in thinking:
        thinking.pop("thinking_budget", None)  # Gemini refuses a request that has both
    for field in old.keys() | new.keys():
        if old.get(field) != new.get(field):
            _set_field(config, field, new.get(field))


def _set_field(config: types.GenerateContentConfig, field: str, value: Any) -> None:
    if field in _NOT_SETTINGS or field not in type(config).model_fields:
        warn_once(f"The pinned instructions have a setting {field} that ADK does not have. It is left out.")
        return
    try:
        checked = types.GenerateContentConfig.model_validate({field: value})
    except ValidationError:
        warn_once(f"ADK does not take the pinned value of the setting {field}. It is left out.")
    else:
        setattr(config, field, getattr(checked, field))
