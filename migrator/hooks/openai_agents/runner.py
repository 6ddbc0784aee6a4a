"""Connects the hook to the Agents SDK at two points: where a run starts, and where it looks up its model.

The SDK has no middleware, and copying agents is not enough: a RunConfig overrides their models, and an app compares
them by identity. So the app's own agents run, and each request is changed on its way to the model. A run that
belongs to no turn passes through both points untouched.
"""

# ruff: noqa: A002 - `input` is the SDK's name for the argument

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agents import Agent, Model, RunConfig, RunResult, RunResultStreaming
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner
from agents.run_internal import run_loop

from migrator.hooks.openai_agents.run import ServedRun
from migrator.hooks.openai_agents.stand_in import stand_in_of

_FILTER = "call_model_input_filter"
_SERVER_HISTORY = ("conversation_id", "previous_response_id", "auto_previous_response_id")
_lock = threading.Lock()


def intercept_runs() -> None:
    """Puts the hook in front of the SDK's runner and its model lookup, unless it is there already."""
    with _lock:
        lookup = vars(run_loop)["get_model"]
        if not isinstance(lookup, _ModelLookup):
            vars(run_loop)["get_model"] = _ModelLookup(lookup)
        runner = get_default_agent_runner()
        if not isinstance(runner, _Runner):
            set_default_agent_runner(_Runner(runner))


class _ModelLookup:
    """Looks up an agent's model as the SDK does, and lets a run that is being served wrap it."""

    def __init__(self, own: Callable[..., Model]) -> None:
        self._own = own

    def __call__(self, *arguments: Any, **options: Any) -> Model:
        model = self._own(*arguments, **options)
        match arguments:  # whatever else a release passes, its lookup still works
            case (Agent() as agent, RunConfig(call_model_input_filter=ServedRun() as run) as config, *_):
                return run.wrap_model(model, agent, config)
        return model


class _Runner(AgentRunner):
    """Starts each run with the runner that the SDK had before, adding the hook to those that belong to a turn."""

    def __init__(self, own: AgentRunner) -> None:
        self._own = own

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        agent, run = self._prepare(starting_agent, input, options)
        if run is None:
            return await self._own.run(agent, input, **options)
        with run.noting_failure():
            return run.note_result(await self._own.run(agent, input, **options))

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        agent, run = self._prepare(starting_agent, input, options)
        if run is None:
            return self._own.run_sync(agent, input, **options)
        with run.noting_failure():
            return run.note_result(self._own.run_sync(agent, input, **options))

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResultStreaming:
        agent, run = self._prepare(starting_agent, input, options)
        if run is None:
            return self._own.run_streamed(agent, input, **options)
        with run.noting_failure():
            return run.note_result(self._own.run_streamed(agent, input, **options))

    def _prepare(
        self, agent: Agent[Any], given: Any, options: dict[str, Any]
    ) -> tuple[Agent[Any], ServedRun | None]:
        """Returns the agent to run, and the hook's part in the run if it has one. Updates `options` to match."""
        if get_default_agent_runner() is not self:
            return (
                agent,
                None,
            )  # another runner has been put in front, and a newer one of these in front of that
        config = options.get("run_config")
        own_filter = _setting(config, _FILTER)
        outer = own_filter if isinstance(own_filter, ServedRun) else None
        if outer:  # an agent that is used as a tool inherits the RunConfig
            own_filter = outer.own_filter
            options["run_config"] = _with_filter(config, own_filter)

        run = None
        if stand_in := stand_in_of(agent):
            agent = stand_in.agent_to_run()
            run = stand_in.start_run(given, own_filter)
        elif outer:
            run = outer.nested(own_filter)
        if run is None:
            return agent, None

        if _setting(config, "run_handoff_input_guardrails") and any(map(options.get, _SERVER_HISTORY)):
            run.miss(
                agent, "The SDK allows no hook with handoff guardrails and history that the server keeps."
            )
        else:
            options["run_config"] = _with_filter(config, run)
        return agent, run


def _setting(config: object, name: str) -> Any:
    if isinstance(config, dict):
        return config.get(name)
    return getattr(config, name, None)


def _with_filter(config: Any, input_filter: Any) -> Any:
    if isinstance(config, RunConfig):
        return replace(config, call_model_input_filter=input_filter)
    # Given no RunConfig, the SDK makes a model provider, and closes it after the run. A dictionary keeps that so.
    return {**(config or {}), _FILTER: input_filter}
