"""Reads the name and settings that a LangChain model would send.

The classes for OpenAI, Anthropic and Gemini drop or respell settings, depending on the model. So their settings are
read from a request that they build and do not send. Any other class is read from its fields.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableBinding

from migrator.core.model_settings import Api
from migrator.core.turn_reports import Part
from migrator.core.values import JsonObject

NAME_FIELDS = ("model_name", "model", "model_id")
SETTING_FIELDS = (
    *("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed", "n", "logit_bias"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "stop", "stop_sequences"),
    *("reasoning", "reasoning_effort", "verbosity", "thinking", "thinking_config", "output_config"),
    *("logprobs", "top_logprobs", "service_tier", "store", "truncation", "include"),
)
_NOT_SETTINGS = frozenset(
    {"model", "messages", "input", "system", "system_instruction", "tools", "stream", "stream_options"}
    | {"extra_body", "extra_headers", "extra_query", "http_options", "timeout", "mcp_servers"}
)
_PER_CALL_SETTINGS = frozenset(
    {"tool_choice", "tool_config", "cache_control", "cached_content", "container", "betas", "labels"}
    | {"user", "user_profile_id", "metadata", "safety_identifier", "prompt_cache_key", "previous_response_id"}
)
"""Settings that are about one user or one call, and so must not be adopted for everyone."""


class ModelView:
    """The model of one request, and the name and settings that it would send."""

    def __init__(self, request: ModelRequest[Any]) -> None:
        self.request = request
        self.model: Any = request.model
        self.arguments: JsonObject = dict(request.model_settings)
        if isinstance(self.model, RunnableBinding):
            if not request.tools:  # binding tools forgets what was bound before
                self.arguments = {**self.model.kwargs, **self.arguments}
            self.model = self.model.bound
        self.api: Api | None = None
        body = self._read_body()
        self.name: str | None = body.get("model") or self.deployment
        body |= body.get("extra_body") or {}
        self.settings = json_values({key: body[key] for key in body if key not in _NOT_SETTINGS})

    @property
    def deployment(self) -> str | None:
        """Returns the Azure deployment in the client's URL. It decides the model, whatever a request names."""
        client = getattr(self.model, "root_async_client", None)
        if self.api == "responses" and getattr(self.model, "deployment_name", None):
            return None  # Azure's client leaves it out of the URL for this API
        path = str(getattr(client, "base_url", "")).partition("/deployments/")[2]
        return path.partition("/")[0] or None

    @property
    def fixed(self) -> dict[Part, str]:
        if not isinstance(self.model, BaseChatModel):
            reason = f"the app wraps its model in a {type(self.model).__name__}"
            return {"model": reason, "settings": reason}
        if self.deployment:
            return {"model": "the Azure deployment is part of the client's URL"}
        return {}

    def as_sent(self) -> JsonObject:
        return _with_name(self.name, self.settings)

    def as_own(self) -> JsonObject:
        """Returns the name, and those of the settings that belong in instructions."""
        shared = {key: value for key, value in self.settings.items() if key not in _PER_CALL_SETTINGS}
        return _with_name(self.name, shared)

    def _read_body(self) -> JsonObject:
        model = self.model
        classes = {one.__name__ for one in type(model).__mro__}  # the vendors' packages are optional
        greeting = [HumanMessage("Hello.")]
        if "ChatGoogleGenerativeAI" in classes:
            self.api = "gemini"
            built = model._prepare_request(greeting, **self._bound_arguments())
            config = built["config"].model_dump(mode="json", exclude_none=True, exclude=_NOT_SETTINGS)
            return {"model": built["model"], **config}
        if classes & {"ChatAnthropic", "BaseChatOpenAI"}:
            body: JsonObject = model._get_request_payload(greeting, **self._bound_arguments())
            self.api = "chat"
            if "ChatAnthropic" in classes:
                self.api = "anthropic"
            elif "input" in body:
                self.api = "responses"
            return body
        fields = {key: getattr(model, key) for key in fields_of(model, SETTING_FIELDS)}
        name = next((getattr(model, key) for key in fields_of(model, NAME_FIELDS)), None)
        return {"model": name, **fields, **self.arguments}

    def _bound_arguments(self) -> JsonObject:
        request = self.request
        if not request.tools:
            return self.arguments
        bound = self.model.bind_tools(request.tools, tool_choice=request.tool_choice, **self.arguments)
        return dict(bound.kwargs)


def model_from_callback(parameters: Mapping[str, Any]) -> JsonObject:
    """Returns the name and settings in the `invocation_params` of a call whose model object is out of reach."""
    name = next((parameters[key] for key in ("model", *NAME_FIELDS) if parameters.get(key)), None)
    return _with_name(name, json_values({key: parameters.get(key) for key in SETTING_FIELDS}))


def fields_of(model: Any, names: Iterable[str]) -> list[str]:
    fields = getattr(type(model), "model_fields", {})
    return [name for name in names if name in fields]


def _with_name(name: str | None, settings: JsonObject) -> JsonObject:
    if not name:
        return dict(settings)
    return {"name": name, **settings}


def json_values(settings: JsonObject) -> JsonObject:
    """Returns the settings that have a value which instructions could hold. A Pydantic class is not one."""
    plain = {}
    for key, value in settings.items():
        try:
            plain[key] = json.loads(json.dumps(value))
        except (TypeError, ValueError):
            continue
    return {key: value for key, value in plain.items() if value is not None}
