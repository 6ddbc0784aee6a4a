"""Wraps a model of the Agents SDK, so that the hook sees each request last and each reply first."""

import copy
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

from agents import Handoff, Model, ModelResponse, ModelSettings, Tool

from migrator.hooks.openai_agents.tools import ToolNames
from migrator.hooks.usage import tokens_of

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


@dataclass(frozen=True)
class SdkRequest:
    """The parts of a model call that a pin can change."""

    model: Model
    prompt: str | None
    input: Any
    settings: ModelSettings
    tools: list[Tool]
    handoffs: list[Handoff[Any, Any]]


@dataclass(frozen=True)
class ServedRequest:
    """The request to send, and what to do with its reply."""

    request: SdkRequest
    names: ToolNames = field(default_factory=ToolNames)
    on_reply: Callable[[list[Any]], None] = lambda items: None
    on_tokens: Callable[[int], None] = lambda tokens: None


class ModelProxy:
    """Passes for the app's model in all but its two calls, which go through `serve`."""

    def __init__(self, model: Model, serve: Callable[[SdkRequest], ServedRequest]) -> None:
        self._model = model
        self._serve = serve

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Returns the model's class, since the SDK treats some kinds of model specially."""
        return type(self._model)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def _reports_dispatch(self, *, stream: bool) -> bool:
        """Answers as any custom model does: the SDK would wait for a report from this very object."""
        return False

    async def get_response(
        self,
        system_instructions: str | None,
        input: Any,  # noqa: A002 - the SDK's name
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: Any,
        handoffs: list[Handoff[Any, Any]],
        **rest: Any,
    ) -> ModelResponse:
        served = self._serve(
            SdkRequest(self._model, system_instructions, input, model_settings, tools, handoffs)
        )
        sent = served.request
        response = await sent.model.get_response(
            system_instructions=sent.prompt,
            input=sent.input,
            model_settings=sent.settings,
            tools=sent.tools,
            output_schema=output_schema,
            handoffs=sent.handoffs,
            **rest,
        )
        if served.names.differ:
            response = copy.copy(response)
            response.output = list(map(served.names.for_app, response.output))
        served.on_tokens(tokens_of(response))
        served.on_reply(response.output)
        return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: Any,  # noqa: A002 - the SDK's name
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: Any,
        handoffs: list[Handoff[Any, Any]],
        *more: Any,
        **rest: Any,
    ) -> AsyncIterator[Any]:
        served = self._serve(
            SdkRequest(self._model, system_instructions, input, model_settings, tools, handoffs)
        )
        sent = served.request
        events = sent.model.stream_response(
            sent.prompt, sent.input, sent.settings, sent.tools, output_schema, sent.handoffs, *more, **rest
        )
        items = []
        try:
            async for from_model in events:
                event: Any = served.names.event_for_app(from_model)
                if event.type == "response.output_item.done":
                    items.append(event.item)
                elif event.type == "response.completed":
                    served.on_reply(event.response.output or items)
                if event.type in _LAST_EVENTS:
                    served.on_tokens(tokens_of(event.response))
                yield event
        finally:
            if close := getattr(events, "aclose", None):
                await close()
