"""Reads prompts from MLflow's registry, where a prompt is a registered model and a label is an alias."""

import json
from typing import Any

from migrator.core.errors import InputError
from migrator.core.labels import PromptLabel
from migrator.core.prompt_sources import PromptSourceSettings, PromptVersion
from migrator.core.values import JsonObject
from migrator.prompt_sources.http_registry import (
    HttpRegistry,
    PromptSelector,
    RefusedRequestError,
    basic_authorization,
    find_url,
    read_variable,
)

_ALIAS = "/api/2.0/mlflow/registered-models/alias"
_VERSION = "/api/2.0/mlflow/model-versions/get"
_KEY_VARIABLES = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")


class MlflowPrompts:
    """The prompt source for `mlflow:NAME@ALIAS`. It takes its settings from the variables that MLflow's client does."""

    def __init__(self, settings: PromptSourceSettings) -> None:
        url = find_url("mlflow", settings, ("MLFLOW_REGISTRY_URI", "MLFLOW_TRACKING_URI"))
        keys = {name: read_variable(name) for name in _KEY_VARIABLES}
        headers = _authorization(*keys.values())
        if workspace := read_variable("MLFLOW_WORKSPACE"):
            headers["x-mlflow-workspace"] = workspace
        self._registry = HttpRegistry("MLflow", url, headers, settings.timeout, keys, workspace)

    def read(self, name: str) -> PromptVersion:
        selector = PromptSelector.parse(name, "mlflow:NAME@ALIAS")
        version, tags = self._fetch(selector)
        if "mlflow.prompt.text" not in tags:
            raise InputError("it is a registered model, and not a prompt")
        content: str | list[JsonObject] = tags["mlflow.prompt.text"]
        if tags.get("_mlflow_prompt_type") == "chat":
            content = _parse_tag(tags, "mlflow.prompt.text", list)
        return PromptVersion(
            prompt=selector.prompt,
            version=version,
            content=content,
            address=self._registry.address,
            label=selector.movable_label,
            config=_model_config(tags),
            by_version=f"{selector.prompt}@{version}",
        )

    def check_move(self, label: PromptLabel, old: str, new: str) -> None:
        """Any alias can name any version."""

    def read_label(self, label: PromptLabel) -> str | None:
        self._registry.require_address_of(label)
        try:
            version, _ = self._fetch(PromptSelector(label.prompt, label.name, None))
        except RefusedRequestError as error:
            # A missing prompt is a 404, and a missing alias is a 400.
            if error.status in (400, 404) and "not found" in error.reason:
                return None
            raise
        return version

    def move_label(self, label: PromptLabel, old: str, new: str) -> None:
        """MLflow takes no expected version, so the last writer wins."""
        self._registry.require_address_of(label)
        self._registry.send("POST", _ALIAS, {"name": label.prompt, "alias": label.name, "version": new})

    def _fetch(self, selector: PromptSelector) -> tuple[str, dict[str, str]]:
        """Returns the number and the tags of the selected version."""
        if selector.label:
            reply = self._registry.get(_ALIAS, {"name": selector.prompt, "alias": selector.label})
        else:
            reply = self._registry.get(_VERSION, {"name": selector.prompt, "version": selector.version or ""})
        match reply:
            case {"model_version": {"version": str(version)} as found} if selector.version in (None, version):
                return version, {tag["key"]: tag.get("value", "") for tag in found.get("tags", [])}
        raise self._registry.unexpected_reply()


def _authorization(user: str, password: str, token: str) -> dict[str, str]:
    if user and password:
        return {"authorization": basic_authorization(user, password)}
    if not token.isascii():
        raise InputError("MLFLOW_TRACKING_TOKEN contains no valid token")
    if token:
        return {"authorization": f"Bearer {token}"}
    return {}


def _model_config(tags: dict[str, str]) -> JsonObject:
    config: JsonObject = {}
    if "_mlflow_prompt_model_config" in tags:
        config = _parse_tag(tags, "_mlflow_prompt_model_config", dict)
    if response_format := tags.get("_mlflow_prompt_response_format"):
        config["response_format"] = response_format
    return config


def _parse_tag(tags: dict[str, str], key: str, kind: type) -> Any:
    try:
        value = json.loads(tags[key])
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise InputError(f"its tag `{key}` does not contain the JSON that MLflow writes there")
    return value
