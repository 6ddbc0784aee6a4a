"""Reads the model and the request settings that a trace logged, from its transcript's record."""

from contextlib import suppress
from functools import cache
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, PositiveInt, TypeAdapter

from migrator.core.model_settings import canonical_settings
from migrator.core.request_settings import RecordedSettings
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object, parse_if_json

MODEL_SETTINGS = "model_settings"
"""The key in a record for the settings of a format that logs them apart from the messages."""

_GROUPS = ("config", "generationConfig", "generation_config", "inferenceConfig", MODEL_SETTINGS)
"""Where a record may keep settings, besides its top level."""
_TYPES: dict[str, Any] = {
    "temperature": Annotated[float, Field(ge=0, le=2)],
    "top_p": Annotated[float, Field(ge=0, le=1)],
    "top_k": int,
    "min_p": FiniteFloat,
    "presence_penalty": FiniteFloat,
    "frequency_penalty": FiniteFloat,
    "repetition_penalty": FiniteFloat,
    "logit_bias": dict[str, int],
    "seed": int,
    "max_tokens": PositiveInt,
    "stop": list[str],
    "reasoning_effort": str,
    "verbosity": str,
    "thinking": JsonObject,
    "response_format": JsonObject,
    "parallel_tool_calls": bool,
    "tool_choice": str | JsonObject,
    "n": PositiveInt,
}
"""Only these are read. A record is outside input, and its other keys could tell a gateway where to send a request."""
_AS_IF_UNSET: JsonObject = {"tool_choice": "auto", "n": 1, "parallel_tool_calls": True}


def read_recorded_settings(record: JsonObject) -> RecordedSettings:
    """Return what a transcript's record says of its requests. A value that no API would take is passed over."""
    logged = dict(record)
    for group in _GROUPS:
        logged |= as_object(record.get(group))
    logged = {name: value for name, value in logged.items() if value is not None}
    if "maxTokens" in logged:  # Bedrock's name
        logged.setdefault("max_tokens", logged["maxTokens"])
    if isinstance(listed := parse_if_json(logged.get("stop")), list):  # some tracers log every value as text
        logged["stop"] = listed

    # Whatever else a source keeps is left out first, since it can be large.
    settings = dict(_valid(canonical_settings({key: logged[key] for key in logged if _may_be_setting(key)})))
    if "max_tokens" in settings and "max_tokens" not in logged:
        settings["max_completion_tokens"] = settings.pop("max_tokens")  # newer models refuse the older name
    model = record.get("model")
    if not isinstance(model, str):
        model = ""
    is_logged_request = bool(model) and isinstance(record.get("response"), dict)
    return RecordedSettings(model, settings, is_whole=is_logged_request or bool(settings))


@cache
def _may_be_setting(key: str) -> bool:
    """Return whether a key is some API's name for one of the settings, or for a group of them."""
    groups = (
        "reasoning",
        "text",
        "output_config",
        "thinking_config",
        "response_mime_type",
        "response_json_schema",
    )
    return key in groups or not _TYPES.keys().isdisjoint(canonical_settings({key: None}))


def _valid(settings: JsonObject) -> list[tuple[str, object]]:
    valid = []
    for name, logged in settings.items():
        if name in _TYPES and logged not in ("", [], {}):
            with suppress(ValueError):
                value = _adapter(name).validate_python(logged)
                if value != _AS_IF_UNSET.get(name):
                    valid.append((name, value))
    return valid


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_TYPES[name])
