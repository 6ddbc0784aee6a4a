"""Provides the hook for the OpenAI Agents SDK."""

import copy
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from inspect import isawaitable
from pathlib import Path
from typing import Any

from agents import Agent, FunctionTool, ModelSettings, RunConfig, Runner, RunResult, RunState, Session
from agents.run import CallModelData, ModelInputData

from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.hooks.framework import FrameworkHook, select_tools, warn_once
from migrator.hooks.open_turn import HookMode
from migrator.hooks.turn import is_prompt

_SDK_SETTINGS = {field.name for field in dataclasses.fields(ModelSettings)}


class PinnedRunner:
    """A replacement for `agents.Runner` that runs each turn on its session's pinned instructions.

    It reads the pin once per turn. A callable prompt would read it at every model call.
    """

    def __init__(
        self,
        store: str | None = None,
        *,
        target: str = "default",
        timeout: float = 2.0,
        spool: str | Path | None = None,
    ) -> None:
        self._hook = FrameworkHook(store, target, timeout, spool, HookMode("openai-agents"))
        self.close = self._hook.close

    @asynccontextmanager
    async def turn(
        self, agent: Agent[Any], given: Any, *, session: Session, slots: Mapping[str, Any] | None = None
    ) -> AsyncIterator[Agent[Any]]:
        """Opens a turn, and yields a copy of `agent` with the session's pinned instructions.

        Run or stream that copy inside the block. `given` is the run's input.
        """
        turn = await self._hook.begin_async(session.session_id, slots, _input_messages(given))
        if turn is None:
            yield agent
            return
        try:
            yield _with_instructions(agent, turn.instructions)
        finally:
            await turn.end_async()

    async def run(
        self,
        agent: Agent[Any],
        given: Any,
        *,
        session: Session,
        slots: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> RunResult:
        """Runs one turn as `Runner.run` does. To resume after an approval, pass the RunState as `given`."""
        async with self.turn(agent, given, session=session, slots=slots) as pinned:
            if isinstance(given, RunState):  # it refers to the agent that it began with, or was loaded with
                context = given._context.context if given._context else None
                state = given.to_json(context_serializer=lambda _: {})
                given = await RunState.from_json(pinned, state, context_override=context)
            config = options.pop("run_config", None) or RunConfig()
            if pinned is not agent:
                config = dataclasses.replace(
                    config, call_model_input_filter=_without_a_stored_prompt(config.call_model_input_filter)
                )
            return await Runner.run(pinned, given, session=session, run_config=config, **options)


def _input_messages(given: Any) -> list[Any]:
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    if isinstance(given, list):
        return given
    return []


def _with_instructions(agent: Agent[Any], instructions: Instructions) -> Agent[Any]:
    settings = dict(instructions.model)
    name = settings.pop("name", None)
    functions = (tool for tool in agent.tools if isinstance(tool, FunctionTool))
    selected = select_tools(functions, lambda tool: tool.name, instructions)

    def is_kept(tool: object) -> bool:
        return not isinstance(tool, FunctionTool) or any(tool is function for function in selected)

    return agent.clone(
        instructions=instructions.prompt,
        tools=list(filter(is_kept, agent.tools)),
        model=_model_named(agent.model, name) if name else agent.model,
        model_settings=agent.model_settings.resolve(_model_settings(settings)),
    )


def _model_settings(settings: JsonObject) -> ModelSettings:
    """Converts the pinned model settings to the SDK's. Those that it has no field for go in `extra_body`."""
    match settings.get("tool_choice"):
        case {"function": {"name": str(name)}}:
            settings = settings | {"tool_choice": name}
    unknown = {key: value for key, value in settings.items() if key not in _SDK_SETTINGS}
    taken: JsonObject = {"extra_body": unknown or None}
    for key in _SDK_SETTINGS & settings.keys():
        try:
            ModelSettings(**{key: settings[key]})
        except (ValueError, TypeError):
            warn_once(
                f"The pinned instructions have a value for {key} that the SDK does not take. It is left out."
            )
        else:
            taken[key] = settings[key]
    return ModelSettings(**taken)


def _model_named(model: Any, name: str) -> Any:
    """Returns the model with another name.

    A model object keeps its client, so that the turn still goes to the app's own server.
    """
    if not hasattr(model, "model"):
        return name
    renamed = copy.copy(model)
    renamed.model = name
    return renamed


def _without_a_stored_prompt(
    own_filter: Callable[[CallModelData[Any]], Any] | None,
) -> Callable[[CallModelData[Any]], Any]:
    """Returns an input filter that drops a prompt stored at the start of the session, then calls the app's own."""

    async def filtered(data: CallModelData[Any]) -> ModelInputData:
        items = data.model_data.input
        if items and is_prompt(items[0]):
            data.model_data.input = items[1:]
        if not own_filter:
            return data.model_data
        result: ModelInputData | Awaitable[ModelInputData] = own_filter(data)
        return await result if isawaitable(result) else result

    return filtered


def tool_definitions(agent: Agent[Any]) -> list[JsonObject]:
    """Returns the agent's tools for the `tools` of an instructions file, so that a replay can make the same calls."""
    functions = (
        {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
        for tool in agent.tools
        if isinstance(tool, FunctionTool)
    )
    return [{"type": "function", "function": function} for function in functions]
