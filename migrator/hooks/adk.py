"""The hook for Google's Agent Development Kit."""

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

from migrator.core.values import JsonObject
from migrator.formats.codecs.adk import session_id_of
from migrator.formats.codecs.tools import decode_tools
from migrator.hooks.framework import Hook, OpenTurn, chosen, warn_once

_RENAMED = {
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "stop": "stop_sequences",
}
_ADKS_OWN = ("transfer_to_agent", "set_model_response")


class PinPlugin(BasePlugin):
    """Give it to the `App`. It takes over `agent`'s instruction, and keeps that for a turn with no pin."""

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
        """`slots` is given the session's state, and returns the values for the prompt's `{{name}}` slots."""
        super().__init__(name=f"migrator-{target}")
        self._hook, self._slots = Hook(store, target, timeout, spool), slots
        self._agent_name, self._own = agent.name, agent.instruction
        # By the session object, which each run loads afresh. Its invocation id can change part-way.
        self._turns: dict[int, OpenTurn | None] = {}
        agent.instruction = self._instruction  # as a string, any {word} in it would be looked up in the state

    async def close(self) -> None:
        await asyncio.to_thread(self._hook.close)

    async def _instruction(self, context: ReadonlyContext) -> str:
        if turn := self._turns.get(id(context.session)):
            return turn.instructions.prompt
        own = inject_session_state(self._own, context) if isinstance(self._own, str) else self._own(context)
        return await own if isawaitable(own) else own

    async def _begin(self, run: InvocationContext, message: types.Content | None) -> None:
        session, root = run.session, getattr(run.agent, "root_agent", None)
        # An AgentTool runs another agent with the same plugins, in a session that is thrown away.
        if id(session) in self._turns or (root and not root.find_agent(self._agent_name)):
            return
        said = [message.model_dump(mode="json", exclude_none=True) | {"role": "user"}] if message else []
        context = self._slots(session.state) if self._slots else None
        turn = await self._hook.begun(
            session_id_of(session.app_name, session.user_id, session.id), context, said
        )
        self._turns[id(session)] = turn
        weakref.finalize(session, self._turns.pop, id(session), None)
        if turn and (task := asyncio.current_task()):  # ADK tells a plugin nothing of a cancelled run

            def end_if_cancelled(done: asyncio.Task[Any]) -> None:
                if done.cancelled():
                    turn.end()

            task.add_done_callback(end_if_cancelled)
            weakref.finalize(session, task.remove_done_callback, end_if_cancelled)

    async def _end(self, run: InvocationContext) -> None:
        if turn := self._turns.pop(id(run.session), None):
            await turn.ended()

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
        turn, config = self._turns.get(id(callback_context.session)), llm_request.config
        if turn is None or callback_context.agent_name != self._agent_name:
            return
        for key, value in turn.instructions.model.items():
            if key == "name":
                llm_request.model = value
            elif (name := _RENAMED.get(key, key)) in type(config).model_fields:
                setattr(config, name, value)
            else:
                warn_once(f"The pinned instructions have a setting {key}, which ADK does not.")
        groups = [
            tool for tool in config.tools or () if isinstance(tool, types.Tool) and tool.function_declarations
        ]
        declared = [one for group in groups for one in group.function_declarations or ()]
        kept = {one.name for one in chosen(declared, lambda one: one.name, turn.instructions)}.union(
            _ADKS_OWN
        )
        for group in groups:
            group.function_declarations = [
                one for one in group.function_declarations or () if one.name in kept
            ]
        config.tools = [
            tool for tool in config.tools or () if getattr(tool, "function_declarations", None) != []
        ] or None


async def tool_definitions(agent: LlmAgent) -> list[JsonObject]:
    """For the `tools` of an instructions file, so that a replay can make the same calls."""
    declared = filter(None, (tool._get_declaration() for tool in await agent.canonical_tools()))
    schemas = ((one, one.parameters.json_schema if one.parameters else None) for one in declared)
    return decode_tools(
        [
            {
                "name": one.name,
                "description": one.description,
                "parameters": schema.model_dump(mode="json", exclude_none=True)
                if schema
                else one.parameters_json_schema,
            }
            for one, schema in schemas
        ]
    )
