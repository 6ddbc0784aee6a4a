"""Serves the model calls of one ADK agent in one turn.

A plugin is shown a request before the app's callbacks are, and is told neither which part of its text is the agent's
own nor what is finally sent. So the run is given a stand-in for its agent, which passes everything on to the real one
and sees both.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any, Self, cast

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.models import FallbackModel
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.utils.instructions_utils import inject_session_state

from migrator.core.instructions import Instructions
from migrator.core.turn_reports import Part
from migrator.hooks.adk.litellm import is_litellm, without_tool_settings
from migrator.hooks.adk.models import api_of, describe_model, serve_model
from migrator.hooks.adk.prompts import PromptParts, own_prompt, sent_prompt, serve_prompt
from migrator.hooks.adk.tools import ADK_TOOLS, Renames, offered_tools, serve_tools, tool_definitions
from migrator.hooks.agent_changes import AppAgent, Changes
from migrator.hooks.open_turn import OpenTurn

_FIXED_WHEN_LIVE: dict[Part, str] = dict.fromkeys(
    ("tools", "model", "settings"), "ADK shows a plugin no request before it opens a live connection"
)


class _StandIn:
    """Passes for another object. All that a subclass does not define is read from it, and written to it."""

    _real: Any

    def __init__(self, real: object, **own_attributes: object) -> None:
        vars(self).update(own_attributes, _real=real)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return cast(type, self._real.__class__)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_real"), name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            vars(self)[name] = value
        else:
            setattr(self._real, name, value)

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self._real == other)

    def __hash__(self) -> int:
        return hash(self._real)


class PinnedAgent(_StandIn):
    """Stands in for an `LlmAgent` while it runs."""

    _real: LlmAgent
    _turn: OpenTurn
    _is_main: bool
    _instruction: str
    """The agent's `instruction`, as it was filled for the next call."""
    _is_dynamic: bool
    _call: "_ModelCall | None"

    @classmethod
    def install(cls, context: CallbackContext, turn: OpenTurn, is_main: bool) -> None:
        """Puts a stand-in in the invocation context, which ADK has copied for this one run of the agent."""
        run = context._invocation_context
        stand_in = cls(
            run.agent, _turn=turn, _is_main=is_main, _instruction="", _is_dynamic=False, _call=None
        )
        run.agent = cast(LlmAgent, stand_in)

    @classmethod
    def find(cls, context: CallbackContext, turn: OpenTurn) -> Self | None:
        """Returns the turn's stand-in. The plugin of another target may have put its own in front of it."""
        agent: Any = context._invocation_context.agent
        while type(agent) is cls:
            if agent._turn is turn:
                return agent
            agent = agent._real
        return None

    async def canonical_instruction(self, context: ReadonlyContext) -> tuple[str, bool]:
        """Gives ADK the agent's filled instruction, and keeps it. The app's function is thus called only once."""
        text, is_final = await self._real.canonical_instruction(context)
        filled = text if is_final else await inject_session_state(text, context)
        self._instruction = filled or ""
        self._is_dynamic = filled != self._real.instruction
        if context._invocation_context.live_request_queue is not None:
            with self._turn.guard(self._real.name):
                return await self._serve_live(context), True
        return filled, True

    async def prepare_call(self, context: CallbackContext, request: LlmRequest) -> None:
        """Puts the pinned prompt and model in a request, ahead of the app's own callbacks."""
        self._call = None
        if context._invocation_context.live_request_queue is not None:
            return
        model = await self._real.canonical_model_async(context)
        prompt = own_prompt(self._real, self._instruction, self._turn.is_known_prompt)
        own = Instructions(prompt.text, offered_tools(request), describe_model(model, request))
        agent = replace(self._describe(own), api=api_of(model))
        call = _ModelCall(self._turn, agent, request, model, prompt)
        call.serve_prompt_and_model()
        self._call = call

    async def canonical_model_async(self, context: ReadonlyContext) -> BaseLlm:
        """Gives ADK the model to call. It asks once every callback has had the request."""
        model = await self._real.canonical_model_async(context)
        call = self._call
        self._call = None
        if call is None:
            return model
        return call.finish(model)

    def _describe(self, own: Instructions) -> AppAgent:
        return AppAgent(self._real.name, self._is_main, own, self._is_dynamic, ADK_TOOLS)

    async def _serve_live(self, context: ReadonlyContext) -> str:
        """Returns the instruction for a live connection, which is all of it that the hook can change."""
        tools = await tool_definitions(self._real, context)
        own = Instructions(self._instruction, tools, {"name": self._real.canonical_live_model.model})
        agent = replace(self._describe(own), fixed=_FIXED_WHEN_LIVE)
        prompt = self._turn.changes(agent).prompt or own.prompt
        self._turn.check(agent, replace(own, prompt=prompt))
        return prompt


class _ModelCall:
    """One request on its way to the model.

    The app's callbacks see the pinned prompt and model, and have the last word on them. Tools are changed only after
    the callbacks, which thus know each tool by the app's own name.
    """

    def __init__(
        self, turn: OpenTurn, agent: AppAgent, request: LlmRequest, model: BaseLlm, prompt: PromptParts
    ) -> None:
        self._request = request
        self._turn = turn
        self._agent = agent
        self._own_model = model
        self._model = model
        self._prompt = prompt
        self._changes = Changes()
        self._renames = Renames([])

    def serve_prompt_and_model(self) -> None:
        self._changes = self._turn.changes(self._agent)
        if self._changes.prompt is not None:
            self._prompt = serve_prompt(self._request, self._prompt, self._changes.prompt)
        self._model = serve_model(self._own_model, self._request, self._changes)

    def finish(self, model: BaseLlm) -> BaseLlm:
        """Changes the tools, checks the request, and returns the model to call in place of the agent's `model`."""
        if model is not self._own_model:  # a callback has given the agent another
            self._model = model
        with self._turn.guard(self._agent.name):
            self._serve_tools()
            self._check()
        return cast(BaseLlm, _PinnedModel(self._model, _call=self))

    def _serve_tools(self) -> None:
        own = replace(self._agent.own, tools=offered_tools(self._request))
        withheld = self._agent.own.tool_names - own.tool_names
        self._agent = replace(self._agent, own=own, disabled_tools=ADK_TOOLS | withheld)
        tools = self._turn.changes(self._agent).tools
        if tools is None:
            return
        self._renames = Renames(tools)
        serve_tools(self._request, tools, self._renames)
        if is_litellm(self._model) and not self._request.config.tools:
            self._model = without_tool_settings(self._model)

    def _check(self) -> None:
        agent = self._agent
        model = describe_model(self._model, self._request, self._changes)
        if self._turn.shadow:  # what is to be adopted includes what the app's callbacks set
            agent = replace(agent, own=replace(agent.own, model=model))
        prompt = sent_prompt(self._request, self._prompt)
        self._turn.check(agent, Instructions(prompt, offered_tools(self._request), model))

    def note_fallback(self) -> None:
        """Counts the turn as unhooked if a `FallbackModel` went on from a model that the pin had changed."""
        has_fallen_back = isinstance(self._model, FallbackModel) and self._request.model != self._model.model
        if has_fallen_back and self._changes.model_name:
            self._turn.missed(self._agent.name, f"{self._agent.name} fell back from its pinned model.")

    def with_own_names(self, response: LlmResponse) -> LlmResponse:
        with self._turn.guard(self._agent.name):
            return self._renames.for_app(response)
        return response


class _PinnedModel(_StandIn):
    """Stands in for the model during one call."""

    _real: BaseLlm
    _call: _ModelCall

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        async with aclosing(self._real.generate_content_async(llm_request, stream=stream)) as responses:
            async for response in responses:
                self._call.note_fallback()
                yield self._call.with_own_names(response)
