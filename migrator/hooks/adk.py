"""Provides the hook for Google's Agent Development Kit (ADK)."""

import asyncio
import weakref
from collections.abc import Callable, Mapping
from inspect import isawaitable
from pathlib import Path
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.utils.instructions_utils import inject_session_state
from google.genai import types

from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.formats.codecs.adk import join_session_id
from migrator.formats.codecs.tools import decode_tools
from migrator.hooks.framework import FrameworkHook, OpenTurn, select_tools, warn_once
from migrator.hooks.open_turn import HookMode

_ADK_SETTING_NAMES = {
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "stop": "stop_sequences",
}
_ADK_BUILTIN_TOOLS = ("transfer_to_agent", "set_model_response")


class PinPlugin(BasePlugin):
    """An ADK plugin that runs each turn of `agent` on its session's pinned instructions.

    Give it to the `App`. It replaces the agent's instruction, and uses the original for a turn with no pin.
    """

    def __init__(
        self,
        agent: LlmAgent,
        store: str | None = None,
        *,
        target: str = "default",
        slots: Callable[[Mapping[str, Any]], Mapping[str, Any]] | None = None,
        timeout: float = 2.0,
        spool: str | Path | None = None,
    ) -> None:
        """Connects to the store.

        `slots` is given the session's state, and returns the values for the prompt's `{{name}}` slots.
        """
        super().__init__(name=f"migrator-{target}")
        self._hook = FrameworkHook(store, target, timeout, spool, HookMode("adk"))
        self._slots = slots
        self._agent_name = agent.name
        self._own_instruction = agent.instruction
        # The key is the `id` of the session object, which each run loads afresh. An invocation id can change mid-run.
        self._turns: dict[int, OpenTurn | None] = {}
        # This is a callable because ADK would look up any {word} of a string in the session's state.
        agent.instruction = self._instruction

    async def close(self) -> None:
        await asyncio.to_thread(self._hook.close)

    async def _instruction(self, context: ReadonlyContext) -> str:
        if turn := self._turns.get(id(context.session)):
            return turn.instructions.prompt
        if isinstance(self._own_instruction, str):
            return await inject_session_state(self._own_instruction, context)
        own = self._own_instruction(context)
        return await own if isawaitable(own) else own

    async def _begin(self, run: InvocationContext, message: types.Content | None) -> None:
        """Begins a turn for the run, unless it has one already or does not include our agent."""
        session = run.session
        root = getattr(run.agent, "root_agent", None)
        # An AgentTool runs another agent with the same plugins, in a session that is thrown away.
        if id(session) in self._turns or (root and not root.find_agent(self._agent_name)):
            return
        run_input = []
        if message:
            run_input.append(message.model_dump(mode="json", exclude_none=True) | {"role": "user"})
        context = self._slots(session.state) if self._slots else None
        session_id = join_session_id(session.app_name, session.user_id, session.id)
        turn = await self._hook.begin_async(session_id, context, run_input)
        self._turns[id(session)] = turn
        weakref.finalize(session, self._turns.pop, id(session), None)
        if turn:
            _end_when_cancelled(turn, session)

    async def _end(self, run: InvocationContext) -> None:
        if turn := self._turns.pop(id(run.session), None):
            await turn.end_async()

    async def on_user_message_callback(
        self, *, invocation_context: InvocationContext, user_message: types.Content
    ) -> None:
        await self._begin(invocation_context, user_message)  # before ADK stores the message

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        await self._begin(invocation_context, None)

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        await self._end(invocation_context)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        await self._end(invocation_context)

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        turn = self._turns.get(id(callback_context.session))
        if turn is None or callback_context.agent_name != self._agent_name:
            return
        _apply_model_settings(llm_request, turn.instructions)
        _limit_tools(llm_request.config, turn.instructions)


def _end_when_cancelled(turn: OpenTurn, session: object) -> None:
    """Ends the turn if the current task is cancelled. ADK tells a plugin nothing of a cancelled run."""
    task = asyncio.current_task()
    if task is None:
        return

    def end_if_cancelled(done: asyncio.Task[Any]) -> None:
        if done.cancelled():
            turn.end()

    task.add_done_callback(end_if_cancelled)
    weakref.finalize(session, task.remove_done_callback, end_if_cancelled)


def _apply_model_settings(request: LlmRequest, instructions: Instructions) -> None:
    config = request.config
    for key, value in instructions.model.items():
        adk_name = _ADK_SETTING_NAMES.get(key, key)
        if key == "name":
            request.model = value
        elif adk_name in type(config).model_fields:
            setattr(config, adk_name, value)
        else:
            warn_once(f"The pinned instructions have a setting {key} that ADK does not have. It is left out.")


def _limit_tools(config: types.GenerateContentConfig, instructions: Instructions) -> None:
    """Removes the functions that the instructions do not name, apart from ADK's own."""
    tools = config.tools or []
    groups = [tool for tool in tools if isinstance(tool, types.Tool) and tool.function_declarations]
    declared = [function for group in groups for function in group.function_declarations or ()]
    selected = select_tools(declared, lambda function: function.name, instructions)
    kept = {function.name for function in selected}.union(_ADK_BUILTIN_TOOLS)
    for group in groups:
        functions = group.function_declarations or ()
        group.function_declarations = [function for function in functions if function.name in kept]
    not_emptied = [tool for tool in tools if getattr(tool, "function_declarations", None) != []]
    config.tools = not_emptied or None


async def tool_definitions(agent: LlmAgent) -> list[JsonObject]:
    """Returns the agent's tools for the `tools` of an instructions file, so that a replay can make the same calls."""
    definitions = []
    for tool in await agent.canonical_tools():
        if function := tool._get_declaration():
            parameters = _parameters_schema(function)
            definitions.append(
                {"name": function.name, "description": function.description, "parameters": parameters}
            )
    return decode_tools(definitions)


def _parameters_schema(function: types.FunctionDeclaration) -> Any:
    if function.parameters:
        return function.parameters.json_schema.model_dump(mode="json", exclude_none=True)
    return function.parameters_json_schema
