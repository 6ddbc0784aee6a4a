"""Reads the model settings in a request, and changes them in the spelling of its API."""

from migrator.core.model_settings import Api, canonical_settings, translate_settings
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import without_keys
from migrator.hooks.agent_changes import Changes

_SHARED = frozenset(
    {"temperature", "top_p", "top_k", "min_p", "seed", "n", "logit_bias", "logprobs", "top_logprobs"}
    | {"frequency_penalty", "presence_penalty", "repetition_penalty", "stop", "stop_sequences"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens", "max_tool_calls", "parallel_tool_calls"}
    | {"reasoning", "reasoning_effort", "thinking", "verbosity", "response_format", "text", "output_config"}
    | {"service_tier", "store", "truncation", "include"}
)
"""The settings that belong in instructions. Those are stored, and any other field may hold a key or name a user."""
_NOT_SETTINGS = frozenset(
    {"model", "messages", "input", "system", "instructions", "tools", "stream", "stream_options"}
    | {"previous_response_id", "conversation", "background"}
)


def own_model(body: JsonObject) -> JsonObject:
    """Returns the model's name, and the settings that belong in instructions."""
    return _with_name(body, {key: value for key, value in _settings(body).items() if key in _SHARED})


def change_model(body: JsonObject, changes: Changes, api: Api) -> JsonObject:
    """Makes the changes to the model, and returns its name and settings as they now are.

    A setting that already has the wanted value stays as the app spelled it.
    """
    if changes.model_name:
        body["model"] = changes.model_name
    own = canonical_settings(_settings(body))
    if not changes.settings and not changes.unset_settings:
        return _with_name(body, own)
    asked = _settings(changes.settings)
    wanted = canonical_settings(asked)
    differing = {key: value for key, value in wanted.items() if own.get(key) != value}
    needs_new_limit = "max_tokens" in wanted and "max_tokens" not in asked
    keeps_old_limit = not needs_new_limit and "max_completion_tokens" not in body
    if api == "chat" and needs_new_limit and "max_tokens" in body:
        differing["max_tokens"] = wanted["max_tokens"]  # a reasoning model refuses the older name

    replaced = _take_fields(body, differing, changes.unset_settings, api)
    merged = without_keys(canonical_settings(replaced), changes.unset_settings) | differing
    if "max_tokens" in merged and not keeps_old_limit:
        merged["max_completion_tokens"] = merged.pop("max_tokens")
    body.update(translate_settings(merged, api))
    if api == "anthropic" and "max_tokens" in replaced:
        body.setdefault("max_tokens", replaced["max_tokens"])  # the API requires one
    return _with_name(body, without_keys(own, changes.unset_settings) | wanted)


def _take_fields(body: JsonObject, differing: JsonObject, unset: frozenset[str], api: Api) -> JsonObject:
    """Removes and returns the fields that a change touches. One field may hold several settings."""
    touched = differing.keys() | unset
    written = translate_settings(differing, api)
    fields = {
        key: value
        for key, value in _settings(body).items()
        if key in written or not touched.isdisjoint(canonical_settings({key: value}))
    }
    for key in fields:
        del body[key]
    return fields


def _settings(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if key not in _NOT_SETTINGS and value is not None}


def _with_name(body: JsonObject, settings: JsonObject) -> JsonObject:
    if body.get("model"):
        return {"name": body["model"], **settings}
    return settings
