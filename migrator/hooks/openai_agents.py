"""The hook for the OpenAI Agents SDK."""

import copy
import dataclasses
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from inspect import isawaitable
from pathlib import Path
from typing import Any

from agents import Agent, FunctionTool, ModelSettings, RunConfig, Runner, RunResult, RunState, Session
from agents.run import CallModelData, ModelInputData

from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.hooks.framework import Hook, chosen, warn_once
from migrator.hooks.turn import is_prompt

_SETTINGS = {field.name for field in dataclasses.fields(ModelSettings)}


class PinnedRunner:
    """Use it in place of `agents.Runner`. The pin is read once a turn: a callable prompt would be read once a call."""

    def __init__(
        self,
        store: str | None = None,
        *,
        target: str = "default",
        timeout: float = 2.0,
        spool: str | Path | None = None,
    ) -> None:
        self._hook = Hook(store, target, timeout, spool)
        self.close = self._hook.close

    @asynccontextmanager
    async def turn(
        self, agent: Agent[Any], given: Any, *, session: Session, slots: Mapping[str, Any] | None = None
    ) -> AsyncIterator[Agent[Any]]:
        """A copy of `agent` on the session's pin, to run or stream inside the block. `given` is the run's input."""
        said = (
            [{"role": "user", "content": given}]
            if isinstance(given, str)
            else given
            if isinstance(given, list)
            else []
        )
        if (turn := await self._hook.begun(session.session_id, slots, said)) is None:
            yield agent
            return
        try:
            yield _pinned(agent, turn.instructions)
        finally:
            await turn.ended()

    async def run(
        self,
        agent: Agent[Any],
        given: Any,
        *,
        session: Session,
        slots: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> RunResult:
        """`Runner.run`. To resume after an approval, give the RunState."""
        async with self.turn(agent, given, session=session, slots=slots) as pinned:
            if isinstance(given, RunState):  # it holds the agent that it began with, or was loaded with
                context = given._context.context if given._context else None
                given = await RunState.from_json(
                    pinned, given.to_json(context_serializer=lambda _: {}), context_override=context
                )
            config = options.pop("run_config", None) or RunConfig()
            if pinned is not agent:
                config = dataclasses.replace(
                    config, call_model_input_filter=_without_a_stored_prompt(config.call_model_input_filter)
                )
            return await Runner.run(pinned, given, session=session, run_config=config, **options)


def _pinned(agent: Agent[Any], instructions: Instructions) -> Agent[Any]:
    settings = dict(instructions.model)
    name = settings.pop("name", None)
    functions = chosen(
        (tool for tool in agent.tools if isinstance(tool, FunctionTool)), lambda tool: tool.name, instructions
    )
    return agent.clone(
        instructions=instructions.prompt,
        tools=[
            tool
            for tool in agent.tools
            if not isinstance(tool, FunctionTool) or any(tool is kept for kept in functions)
        ],
        model=_named(agent.model, name) if name else agent.model,
        model_settings=agent.model_settings.resolve(_model_settings(settings)),
    )


def _model_settings(settings: JsonObject) -> ModelSettings:
    match settings.get("tool_choice"):
        case {"function": {"name": str(name)}}:
            settings = settings | {"tool_choice": name}
    taken: JsonObject = {
        "extra_body": {key: value for key, value in settings.items() if key not in _SETTINGS} or None
    }
    for key in _SETTINGS & settings.keys():
        try:
            ModelSettings(**{key: settings[key]})
        except (ValueError, TypeError):
            warn_once(
                f"The pinned instructions have a value for {key} that the SDK does not take. It is left out."
            )
        else:
            taken[key] = settings[key]
    return ModelSettings(**taken)


def _named(model: Any, name: str) -> Any:
    """A model object keeps its client, so that the turn still goes to the app's own server."""
    if not hasattr(model, "model"):
        return name
    renamed = copy.copy(model)
    renamed.model = name
    return renamed


def _without_a_stored_prompt(
    then: Callable[[CallModelData[Any]], Any] | None,
) -> Callable[[CallModelData[Any]], Any]:
    async def filtered(data: CallModelData[Any]) -> ModelInputData:
        if (items := data.model_data.input) and is_prompt(items[0]):
            data.model_data.input = items[1:]
        result = then(data) if then else data.model_data
        return await result if isawaitable(result) else result

    return filtered


def tool_definitions(agent: Agent[Any]) -> list[JsonObject]:
    """For the `tools` of an instructions file, so that a replay can make the same calls."""
    functions = (
        {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
        for tool in agent.tools
        if isinstance(tool, FunctionTool)
    )
    return [{"type": "function", "function": function} for function in functions]
