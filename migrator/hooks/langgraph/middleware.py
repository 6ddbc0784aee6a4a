"""Defines `PinMiddleware`, which an app uses, and `tool_definitions`."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langgraph.config import get_config
from langgraph.pregel import Pregel

from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.hooks.framework import FrameworkHook
from migrator.hooks.langgraph.agents import GraphAgents, agent_name
from migrator.hooks.langgraph.callbacks import Slots, Step, Steps, TurnCallbacks, current_call
from migrator.hooks.langgraph.calls import AgentCall
from migrator.hooks.langgraph.tokens import TokenCallbacks
from migrator.hooks.langgraph.tools import definition_of
from migrator.hooks.log_once import warn_once
from migrator.hooks.open_turn import HookMode
from migrator.hooks.signals import SentSignal

G = TypeVar("G", bound=Pregel[Any, Any, Any, Any])


class PinMiddleware(AgentMiddleware[Any, Any]):
    """A middleware that runs each turn on its session's pinned instructions.

    Give it to each `create_agent`, and pass the whole graph through `attach`.
    """

    def __init__(
        self,
        store: str | None = None,
        *,
        target: str = "default",
        slots: Slots | None = None,
        timeout: float = 2.0,
        spool: str | Path | None = None,
        shadow: bool = False,
        record: bool = False,
        attributes: Slots | None = None,
    ) -> None:
        """Connects to the store.

        `slots` is given a run's metadata, and returns the values for the prompt's `{{name}}` slots. With `shadow`
        the hook only observes. With `record` it adds each turn's messages to the built-in source.
        `attributes` is given the metadata too, and returns short facts about the session.
        """
        self._hook = hook = FrameworkHook(
            store, target, timeout, spool, HookMode("langgraph", shadow, record)
        )
        self._steps = Steps(hook, slots, attributes)
        self.close = hook.close

    def attach(self, graph: G) -> G:
        """Returns a copy of the graph that begins and ends a turn with each run."""
        return graph.with_config(
            callbacks=[TurnCallbacks(self._steps, GraphAgents(graph)), TokenCallbacks(self._steps)]
        )

    def signal(self, thread_id: object, name: str, value: float | bool) -> SentSignal:
        """Says how the thread's latest turn went, during it or later. The result need not be awaited."""
        return self._hook.signal(str(thread_id), name, value)

    def version(self, thread_id: object) -> str | None:
        """Returns the version that the thread's latest turn in this process was served, if it has had one."""
        return self._hook.version(str(thread_id))

    def instructions(self) -> Instructions | None:
        """Returns the current turn's instructions, for use in a node of your own, or None if it is to use its own."""
        run = self._current_step().run
        if run is None:
            return None
        run.readers.add(agent_name(get_config().get("metadata", {})))
        return run.turn.instructions

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        with self._serving(request) as call:
            if call is None:
                return handler(request)
            return call.finish(handler(call.request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        with self._serving(request) as call:
            if call is None:
                return await handler(request)
            return call.finish(await handler(call.request))

    def _current_step(self) -> Step:
        self._steps.hook_is_used = True
        step = self._steps.running.get(getattr(get_config().get("callbacks"), "parent_run_id", None))
        if step is None:
            warn_once("A run has no pin: it needs a thread_id, and a graph that went through `attach`.")
        return step or Step(None)

    @contextmanager
    def _serving(self, request: ModelRequest[Any]) -> Iterator[AgentCall | None]:
        call = self._new_call(request)
        token = current_call.set(call)
        try:
            yield call
        finally:
            current_call.reset(token)

    def _new_call(self, request: ModelRequest[Any]) -> AgentCall | None:
        step = self._current_step()
        if step.run is None:
            return None
        name = agent_name(get_config().get("metadata", {}))
        step.run.served_agents.add(name)
        if step.first_model is None:
            step.first_model = request.model
        is_fallback = request.model is not step.first_model
        with step.run.turn.guard(name):
            return AgentCall(step.run.turn, step.run.agents, name, request, is_fallback)
        return None


def tool_definitions(tools: Iterable[Any], *, agents: Collection[str] = ()) -> list[JsonObject]:
    """Returns the tools for the `tools` of an instructions file, so that a replay can make the same calls.

    A tool named `transfer_to_<name>` is marked as a handoff if that name is among `agents`.
    """
    return [definition_of(tool, agents) for tool in tools]
