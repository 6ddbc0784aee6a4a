"""Wraps a Pydantic AI model, as the last point that a request passes on its way out."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import (
    ModelMessage,
    ModelResponse,
    ModelSettings,
    RunContext,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from migrator.core.instructions import Instructions
from migrator.hooks.agent_changes import AppAgent
from migrator.hooks.open_turn import OpenTurn
from migrator.hooks.pydantic_ai.models import describe_model
from migrator.hooks.pydantic_ai.prompts import OwnPrompt
from migrator.hooks.pydantic_ai.tools import ToolChanges, offered_tools
from migrator.hooks.usage import tokens_of


@dataclass(frozen=True)
class Serving:
    """What is known of the request that is on its way to the model."""

    turn: OpenTurn
    agent: AppAgent
    tools: ToolChanges


_Arguments = tuple[list[ModelMessage], ModelSettings | None, ModelRequestParameters]


class ServedModel(WrapperModel):
    """The last point before the model. It offers the pinned tools, and checks what is sent.

    Tools change here so that the framework, with its approvals and its history, only ever sees the app's own names.
    """

    def __init__(self, wrapped: Model, serving: Serving) -> None:
        super().__init__(wrapped)
        self._serving = serving
        self._sent: Instructions | None = None

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        outgoing = self._outgoing(messages, model_settings, model_request_parameters)
        response = await self.wrapped.request(*outgoing)
        self._check_fallback(response)
        self._serving.turn.signals.count_tokens(tokens_of(response))
        return self._serving.tools.as_own(response)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        outgoing = self._outgoing(messages, model_settings, model_request_parameters)
        async with self.wrapped.request_stream(*outgoing, run_context) as stream:
            self._check_fallback(stream)
            try:
                yield self._serving.tools.stream_as_own(stream)
            finally:
                self._serving.turn.signals.count_tokens(tokens_of(stream))

    def _outgoing(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> _Arguments:
        serving = self._serving
        with serving.turn.guard(serving.agent.name):
            messages = serving.tools.as_served(messages)
            parameters = serving.tools.in_parameters(parameters)
            self._sent = Instructions(
                OwnPrompt.sent(messages, parameters),
                offered_tools(parameters),
                describe_model(self.wrapped, settings),
            )
            serving.turn.check(serving.agent, self._sent)
            settings = serving.tools.in_settings(settings)
        return messages, settings, parameters

    def _check_fallback(self, reply: ModelResponse | StreamedResponse) -> None:
        """Notes that another model has answered, if a `FallbackModel` went past its first."""
        if reply.failed_attempts and self._sent:
            model = self._sent.model | {"name": reply.model_name}
            self._serving.turn.check(self._serving.agent, replace(self._sent, model=model))
