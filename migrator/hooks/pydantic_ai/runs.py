"""Serves the pin to one run of a Pydantic AI agent.

Only the outgoing request is changed. The agent, its tools and the history stay as the app has them.
"""

from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    DeferredToolRequests,
    ModelMessage,
    ModelResponse,
    ModelRetry,
    RunContext,
    ToolCallPart,
    ToolDefinition,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    RawToolArgs,
    ValidatedToolArgs,
    WrapModelRequestHandler,
    WrapRunHandler,
    WrapToolExecuteHandler,
)
from pydantic_ai.models import Model, ModelRequestContext

from migrator.core.instructions import Instructions
from migrator.hooks.agent_changes import AppAgent
from migrator.hooks.open_turn import OpenTurn
from migrator.hooks.pydantic_ai.models import api_of, describe_model, fixed_parts, with_model_changes
from migrator.hooks.pydantic_ai.prompts import OwnPrompt
from migrator.hooks.pydantic_ai.tools import ToolChanges, offered_tools, tools_not_offered
from migrator.hooks.pydantic_ai.turns import RunMessages, SharedTurn, Turns
from migrator.hooks.pydantic_ai.wrapper import ServedModel, Serving

_calling_turn: ContextVar[SharedTurn | None] = ContextVar("migrator_calling_turn", default=None)
"""The turn whose tool is running. An agent that a tool runs answers that tool, and not the user."""


class PinnedRun(AbstractCapability[Any]):
    """The capability that stands for the hook in one run."""

    ORDERING = CapabilityOrdering(position="innermost")
    """It sees each request after the app's other capabilities have had their say."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._shared: SharedTurn | None = None
        self._turn: OpenTurn | None = None
        self._name = "agent"
        self._opens_turn = False
        self._is_first_turn = False
        self._messages = RunMessages(self._name)
        self._history: list[ModelMessage] = []
        """The list that the framework adds to. It is not the one that the run starts with."""
        self._first_model: Model | None = None
        self._serving: Serving | None = None
        self._tools = ToolChanges()

    def get_ordering(self) -> CapabilityOrdering:
        return self.ORDERING

    # The turn

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if shared := self._turns.running():
            return await self._run_in(shared, ctx, handler)
        shared = SharedTurn(self._turns, ctx.conversation_id or "")
        async with shared:
            return await self._run_in(shared, ctx, handler)

    async def _run_in(
        self, shared: SharedTurn, ctx: RunContext[Any], handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        self._shared = shared
        self._name = (ctx.agent and ctx.agent.name) or self._name
        self._messages = RunMessages(self._name)
        if _calling_turn.get() is not shared:
            self._opens_turn = not shared.runs
            shared.runs.append(self._messages)
        self._is_first_turn = not any(isinstance(message, ModelResponse) for message in ctx.messages)
        self._turn = await shared.join(ctx)
        self._history = ctx.messages
        gave_output = False
        try:
            result = await handler()
            self._history = result.all_messages()
            gave_output = not isinstance(result.output, DeferredToolRequests)
            return result
        finally:
            self._note_messages(ctx)
            self._messages.answer_last_calls(gave_output=gave_output)

    def _note_messages(self, ctx: RunContext[Any]) -> None:
        if self._turn and self._turn.records:
            with self._turn.guard(self._name):
                added = [message for message in self._history if message.run_id == ctx.run_id]
                self._messages.update(self._tools.as_served(added))

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        token = _calling_turn.set(self._shared)
        try:
            result = await handler(args)
        finally:
            _calling_turn.reset(token)
        self._messages.note_result(call.tool_call_id, result)
        return result

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: RawToolArgs
    ) -> RawToolArgs:
        """Refuses a tool that the pin removed. A call that waited from an earlier turn comes before any request."""
        if call.tool_name in self._tools.removed:
            raise ModelRetry(f"Unknown tool name: {call.tool_name!r}.")
        return args

    # Each request

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        self._history = ctx.messages
        self._note_messages(ctx)  # before any history processor trims them
        return await handler(request_context)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._serving = None
        if self._turn:
            with self._turn.guard(self._name):
                return self._with_pin(self._turn, ctx, request_context)
        return request_context

    def _with_pin(
        self, turn: OpenTurn, ctx: RunContext[Any], request: ModelRequestContext
    ) -> ModelRequestContext:
        prompt = OwnPrompt.of(ctx.agent, request)
        tools = offered_tools(request.model_request_parameters)
        agent = AppAgent(
            self._name,
            is_main=False,
            own=Instructions(prompt.text, tools, describe_model(request.model, request.model_settings)),
            is_dynamic=prompt.is_dynamic,
            disabled_tools=tools_not_offered(ctx.agent, tools),
            fixed=fixed_parts(request.model),
            api=api_of(request.model),
        )
        agent = replace(agent, is_main=self._is_main(turn, agent))
        changes = turn.changes(agent)
        if request.attempt == 1:
            self._first_model = request.model
        is_fallback = request.model is not self._first_model
        # The main agent's stored prompt is part of what another agent is sent, for as long as that one is unchanged.
        if agent.is_main or changes.prompt is not None:
            request = prompt.served(request, changes.prompt, lambda text: turn.is_stored_prompt(text, agent))
        if not is_fallback:
            request = with_model_changes(request, changes)
        self._tools = ToolChanges.of(tools, changes.tools)
        outputs = self._tools.in_parameters(request.model_request_parameters).output_tools
        self._messages.output_tools = {tool.name for tool in outputs}
        self._serving = Serving(turn, agent, self._tools)
        return request

    def _is_main(self, turn: OpenTurn, agent: AppAgent) -> bool:
        return self._turns.main_agent.matches(
            turn, agent, opens_turn=self._opens_turn, is_first_turn=self._is_first_turn
        )

    def get_wrapper_model(self, model: Model) -> Model | None:
        if self._serving is None:
            return None
        return ServedModel(model, self._serving)
