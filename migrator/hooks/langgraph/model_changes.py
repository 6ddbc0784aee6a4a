"""Makes a copy of a LangChain model that sends a pin's name and settings. It shares the app's client."""

import inspect
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.runnables import RunnableBinding

from migrator.core.model_settings import Api, canonical_settings, translate_settings
from migrator.core.values import JsonObject
from migrator.hooks.agent_changes import Changes
from migrator.hooks.langgraph.models import NAME_FIELDS, SETTING_FIELDS, ModelView, fields_of, json_values

_GEMINI_THINKING_FIELDS = ("thinking_budget", "thinking_level", "include_thoughts")
_SPELLINGS: dict[Api, dict[str, str]] = {
    "responses": {"max_output_tokens": "max_tokens"},
    "gemini": {"stop_sequences": "stop", "candidate_count": "n"},
}
"""The field for each setting that a class does not name as its API does."""


def with_model_changes(view: ModelView, changes: Changes) -> ModelView:
    """Returns a view of the request with the changes made. Raises what the model's class would, if it refuses them."""
    if "settings" in view.fixed or not (changes.model_name or changes.settings or changes.unset_settings):
        return view
    name = None
    if "model" not in view.fixed:
        name = changes.model_name
    # The old model may refuse the new settings, and the new model the old. So both change before either is read.
    return ModelView(_changed_request(view, name, changes))


def _changed_request(view: ModelView, name: str | None, changes: Changes) -> ModelRequest[Any]:
    updates = _updates(view, changes)
    stale = _stale_settings(view, updates, changes)
    model = _model_without(view, stale)
    arguments = _without(view.arguments, stale)
    request = view.request
    if name:
        _rename(view, model, arguments, name)
    if not stale.isdisjoint(("tool_choice", "tool_config")):
        request = request.override(tool_choice=updates.pop("tool_choice", None))
    for key, value in updates.items():
        if value is not None:
            _set(view, model, arguments, key, value)
    return _with_model(request, model, arguments)


def _stale_settings(view: ModelView, updates: JsonObject, changes: Changes) -> set[str]:
    """Names the settings to clear. The app may have given one in any of four places, under any spelling."""
    stale = {*updates, *canonical_settings(updates), *changes.unset_settings}
    if view.api == "anthropic" and "max_tokens" not in updates:
        stale.discard("max_tokens")  # that API requires it
    if view.api == "gemini" and "thinking_config" in stale:
        stale |= {"reasoning_effort", *_GEMINI_THINKING_FIELDS}
    return stale


def _rename(view: ModelView, model: Any, arguments: JsonObject, name: str) -> None:
    fields = fields_of(model, NAME_FIELDS)
    if not fields or "model" in arguments:
        arguments["model"] = name
        return
    setattr(model, fields[0], name)
    if view.api:
        model.profile = model._resolve_model_profile()
    if view.api == "anthropic" and model.max_tokens:
        # By default it asks for as many tokens as the old model allows.
        most = (model.profile or {}).get("max_output_tokens", model.max_tokens)
        model.max_tokens = min(model.max_tokens, most)


def _updates(view: ModelView, changes: Changes) -> JsonObject:
    """Returns the keys of the request's body that must change, with None for one that must go."""
    own = canonical_settings(view.settings)
    wanted = {
        key: value
        for key, value in changes.settings.items()
        if not canonical_settings({key: value}).items() <= own.items()
    }
    if not wanted and not changes.unset_settings:
        return {}
    replaced = changes.unset_settings | canonical_settings(wanted).keys()
    kept = {key: value for key, value in own.items() if key not in replaced}
    if view.api == "gemini" and not replaced.isdisjoint(("reasoning_effort", "thinking_config")):
        # Gemini takes a level or a budget, and never both.
        kept.pop("reasoning_effort", None)
        kept["thinking_config"] = _without(kept.get("thinking_config", {}), {"thinking_budget"})
        kept = {key: value for key, value in kept.items() if value != {}}
    before = translate_settings(own, view.api or "chat")
    after = translate_settings(kept | wanted, view.api or "chat")
    if view.api == "anthropic":
        after.setdefault("max_tokens", before.get("max_tokens"))
    if view.api is None and "max_completion_tokens" in after:
        after["max_tokens"] = after.pop("max_completion_tokens")  # the name that most classes have
    return {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}


def _model_without(view: ModelView, stale: set[str]) -> Any:
    """Returns a copy of the model that has none of the settings."""
    model = view.model
    names = fields_of(model, (*SETTING_FIELDS, *_GEMINI_THINKING_FIELDS))
    fields = {key: getattr(model, key) for key in names if getattr(model, key) is not None}
    update: JsonObject = dict.fromkeys(fields.keys() - _without(fields, stale).keys())
    for group in fields_of(model, ("model_kwargs", "extra_body")):
        if getattr(model, group):
            update[group] = _without(getattr(model, group), stale)
    if view.api == "responses":
        update["use_responses_api"] = True  # it may have been chosen by a setting that is now gone
    return model.model_copy(update=update)


def _set(view: ModelView, model: Any, arguments: JsonObject, key: str, value: Any) -> None:
    """Puts a setting on the model if it can be there. An argument would also reach a later middleware's fallback."""
    field = _SPELLINGS.get(view.api or "chat", {}).get(key, key)
    if field in fields_of(model, SETTING_FIELDS):
        setattr(model, field, value)
    elif view.api in (None, "gemini"):
        arguments[key] = value
    elif _client_takes(view, key):
        model.model_kwargs = {**model.model_kwargs, key: value}
    elif "extra_body" in arguments:
        arguments["extra_body"] = {**(arguments["extra_body"] or {}), key: value}
    else:
        own = model.model_kwargs.get("extra_body") or getattr(model, "extra_body", None) or {}
        model.model_kwargs = {**model.model_kwargs, "extra_body": {**own, key: value}}


def _client_takes(view: ModelView, key: str) -> bool:
    """Whether OpenAI's or Anthropic's client has a parameter for the setting. They raise on any other."""
    match view.api:
        case "chat":
            create = view.model.async_client.create
        case "responses":
            create = view.model.root_async_client.responses.create
        case _:
            create = view.model._client.messages.create
    return key in inspect.signature(create).parameters


def _with_model(request: ModelRequest[Any], model: Any, arguments: JsonObject) -> ModelRequest[Any]:
    if isinstance(request.model, RunnableBinding):
        model = request.model.model_copy(update={"bound": model, "kwargs": {}})
    return request.override(model=model, model_settings=arguments)


def _without(settings: JsonObject, stale: set[str]) -> JsonObject:
    """Returns the settings that are not stale under any spelling."""
    kept = {}
    for key, value in settings.items():
        if key == "extra_body" and value:
            kept[key] = _without(value, stale)
        elif stale.isdisjoint({key, *canonical_settings(json_values({key: value}))}):
            kept[key] = value
    return kept
