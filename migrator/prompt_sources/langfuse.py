"""Reads prompts from Langfuse, through version 2 of its public prompts API."""

from urllib.parse import quote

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

_KEY_VARIABLES = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")


class LangfusePrompts:
    """The prompt source for `langfuse:NAME@LABEL`. It takes its settings from the variables that Langfuse's SDK does."""

    def __init__(self, settings: PromptSourceSettings) -> None:
        url = find_url("langfuse", settings, ("LANGFUSE_BASE_URL", "LANGFUSE_HOST"))
        keys = {name: read_variable(name) for name in _KEY_VARIABLES}
        if missing := [name for name, key in keys.items() if not key]:
            raise InputError(f"Langfuse needs a project's keys: set {' and '.join(missing)}")
        headers = {"authorization": basic_authorization(*keys.values())}
        self._registry = HttpRegistry("Langfuse", url, headers, settings.timeout, keys)

    def read(self, name: str) -> PromptVersion:
        return self._fetch(PromptSelector.parse(name, "langfuse:NAME@LABEL"))

    def check_move(self, label: PromptLabel, old: str, new: str) -> None:
        """Any label can name any version."""

    def read_label(self, label: PromptLabel) -> str | None:
        self._registry.require_address_of(label)
        try:
            return self._fetch(PromptSelector(label.prompt, label.name, None)).version
        except RefusedRequestError as error:
            if error.status == 404:
                return None
            raise

    def move_label(self, label: PromptLabel, old: str, new: str) -> None:
        """Langfuse takes no expected version, so the last writer wins. The version keeps its other labels."""
        self._registry.require_address_of(label)
        self._registry.send(
            "PATCH", f"{_path_of(label.prompt)}/versions/{int(new)}", {"newLabels": [label.name]}
        )

    def _fetch(self, selector: PromptSelector) -> PromptVersion:
        query = {"label": selector.label} if selector.label else {"version": selector.version or ""}
        match self._registry.get(_path_of(selector.prompt), query):
            case {"version": int(number), "prompt": str() | list() as content} as found if (
                selector.version
                in (
                    None,
                    str(number),
                )
            ):
                return PromptVersion(
                    prompt=selector.prompt,
                    version=str(number),
                    content=content,
                    address=self._registry.address,
                    label=selector.movable_label,
                    config=_as_mapping(found.get("config")),
                    by_version=f"{selector.prompt}@{number}",  # a prompt that it includes can change
                )
        raise self._registry.unexpected_reply()


def _path_of(prompt: str) -> str:
    return f"/api/public/v2/prompts/{quote(prompt, safe='')}"


def _as_mapping(config: object) -> JsonObject:
    """Returns a prompt's `config`, which may be any JSON, as a mapping."""
    if isinstance(config, dict):
        return config
    return {"config": config} if config else {}
