"""Follows a request through the middleware that come after the hook."""

from dataclasses import fields
from typing import Any, Protocol, Self

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import SystemMessage


class RequestWatcher(Protocol):
    """What is told about a request and its copies."""

    def derived(self, request: ModelRequest[Any]) -> None: ...

    def prompt_replaced(self, system_message: SystemMessage | None) -> dict[str, Any]: ...


class WatchedRequest(ModelRequest[Any]):
    """A request that tells its watcher of each copy that `override` makes.

    A middleware that sets a prompt without reading the one before, as most `@dynamic_prompt` functions do, is giving
    the app's own prompt. One that reads it first is adding to the pin's, and is left to do so.
    """

    _watcher: RequestWatcher | None = None
    _prompt_was_read = False

    @classmethod
    def of(cls, request: ModelRequest[Any], watcher: RequestWatcher) -> Self:
        watched = cls(**{field.name: vars(request)[field.name] for field in fields(request)})
        vars(watched)["_watcher"] = watcher  # LangChain warns of any attribute that is assigned
        watcher.derived(watched)
        return watched

    def __getattribute__(self, name: str) -> Any:
        if name == "system_message":
            vars(self)["_prompt_was_read"] = True
        return super().__getattribute__(name)

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        was_read = self._prompt_was_read
        changed = super().override(**overrides)
        vars(self)["_prompt_was_read"] = was_read
        if self._watcher is None:
            return changed
        if not was_read and not overrides.keys().isdisjoint(("system_message", "system_prompt")):
            changed = changed.override(**self._watcher.prompt_replaced(changed.system_message))
        return self.of(changed, self._watcher)
