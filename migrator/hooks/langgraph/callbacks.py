"""Follows each run of a graph through its callbacks, which begin and end the turn and see every model call."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langgraph.errors import GraphBubbleUp, ParentCommand

from migrator.core.instructions import Instructions
from migrator.hooks.framework import FrameworkHook, ask_for_attributes
from migrator.hooks.langgraph.agents import GraphAgents, agent_name
from migrator.hooks.langgraph.calls import AgentCall, system_text
from migrator.hooks.langgraph.models import model_from_callback
from migrator.hooks.langgraph.recording import messages_in
from migrator.hooks.langgraph.runs import GRAPH, GraphRun
from migrator.hooks.langgraph.tools import definitions_of
from migrator.hooks.log_once import warn_once
from migrator.hooks.open_turn import OpenTurn

Slots = Callable[[Mapping[str, Any]], Mapping[str, Any]]
current_call: ContextVar[AgentCall | None] = ContextVar("current_call", default=None)
"""The call that the middleware is passing on to the model."""


@dataclass
class Step:
    """A running part of a graph."""

    run: GraphRun | None
    """None inside a tool, and in a turn with nothing to serve."""
    is_root: bool = False
    is_node: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)
    first_model: object = None
    """The model that the step's agent tried first. Any other is a fallback."""
    outer_run: GraphRun | None = None
    """Inside a tool, the run that called the tool."""


@dataclass
class Steps:
    """What one middleware knows of all the graphs that are attached to it."""

    hook: FrameworkHook
    slots: Slots | None
    attributes: Slots | None = None
    running: dict[UUID | None, Step] = field(default_factory=dict)
    hook_is_used: bool = False
    """Whether any run has reached the middleware, or asked for the instructions."""


class TurnCallbacks(BaseCallbackHandler):
    """Opens a turn when the graph starts and ends it when the graph stops, at an interrupt or an error too.

    A middleware alone cannot do this. Its `after_agent` is not called at an interrupt or an error, and it would read
    the pin at every model call.
    """

    ignore_llm = ignore_retriever = True

    def __init__(self, steps: Steps, agents: GraphAgents) -> None:
        self._steps = steps
        self._agents = agents

    @property
    def on_chain_start(self) -> Callable[..., Any]:
        """Returns a coroutine function in an event loop.

        LangGraph reports no end of a run that is cancelled while it starts, and only a coroutine sees that happen.
        """
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return self._start
        return self._start_async

    def _start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        if root := self._add_step(inputs, run_id, **details):
            turn = self._steps.hook.begin(*self._turn_arguments(inputs, details["metadata"])).result()
            root.run = self._new_run(turn, inputs)

    async def _start_async(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        if root := self._add_step(inputs, run_id, **details):
            try:
                # The app's `slots` function may block.
                arguments = await asyncio.to_thread(self._turn_arguments, inputs, details["metadata"])
                turn = await self._steps.hook.begin_async(*arguments)
            except asyncio.CancelledError:
                del self._steps.running[run_id]
                raise
            root.run = self._new_run(turn, inputs)

    def _add_step(
        self,
        inputs: Any,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        **_: Any,
    ) -> Step | None:
        """Notes a step that is starting, and returns it if it begins a turn."""
        if run_id in self._steps.running:
            return None  # a graph inside an attached graph may be attached too
        if parent := self._steps.running.get(parent_run_id):
            is_node = any(tag.startswith("graph:step:") for tag in tags or ())
            step = self._steps.running[run_id] = Step(parent.run, is_node=is_node, metadata=metadata or {})
            step.outer_run = parent.outer_run
            if is_node and step.run and step.run.turn.records:
                with step.run.turn.guard(GRAPH):
                    step.run.recorder.node_started(inputs)
        elif metadata and metadata.get("thread_id"):
            return self._steps.running.setdefault(run_id, Step(None, is_root=True))
        return None

    def _turn_arguments(
        self, inputs: Any, metadata: Mapping[str, Any]
    ) -> tuple[str, Mapping[str, Any] | None, list[object], object]:
        context = None
        try:
            context = self._steps.slots and self._steps.slots(metadata)
        except Exception as error:  # noqa: BLE001 - the turn must still be seen, or it could be moved half-way
            warn_once(f"The app's `slots` function raised {type(error).__name__}, so the turn has no slots.")
        attributes = ask_for_attributes(self._steps.attributes, metadata)
        return str(metadata["thread_id"]), context, _input_messages(inputs), attributes

    def _new_run(self, turn: OpenTurn | None, inputs: Any) -> GraphRun | None:
        if turn is None:
            return None
        run = GraphRun(turn, self._agents)
        if turn.records:
            with turn.guard(GRAPH):
                run.recorder.run_started(inputs)
        return run

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, outputs, failed=False)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if isinstance(error, ParentCommand):  # a handoff
            self._end(run_id, error.args[0], failed=False)
        else:
            self._end(run_id, None, failed=not isinstance(error, GraphBubbleUp))

    def _end(self, run_id: UUID, outputs: Any, failed: bool) -> None:
        step = self._steps.running.pop(run_id, None)
        if step is None or step.run is None:
            return
        run = step.run
        with run.turn.guard(GRAPH):
            if step.is_node and run.turn.records:
                runs_tools = step.metadata.get("langgraph_node") == "tools"
                run.recorder.node_ended(outputs, agent_name(step.metadata), runs_tools)
            if step.is_root:
                run.check(self._steps.hook_is_used or failed)
        if step.is_root:
            run.turn.end(failed=failed).result()

    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, parent_run_id: UUID | None = None, **_: Any
    ) -> None:
        caller = self._steps.running.get(parent_run_id) or Step(None)
        # An agent that runs inside a tool gets no turn and no pin.
        self._steps.running[run_id] = Step(None, outer_run=caller.run or caller.outer_run)

    on_tool_end = on_chain_end  # type: ignore[assignment]
    on_tool_error = on_chain_error

    def on_chat_model_start(
        self,
        serialized: Any,
        messages: Sequence[Sequence[BaseMessage]],
        *,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        **details: Any,
    ) -> None:
        parameters = details.get("invocation_params") or {}
        if "lc_source" in (metadata or {}):
            return  # the summariser's, or that of another of LangChain's own middleware
        if call := current_call.get():
            call.check(messages[0], parameters)
            return
        step = self._steps.running.get(parent_run_id)
        if step and step.run:
            with step.run.turn.guard(agent_name(step.metadata)):
                tools = definitions_of(parameters.get("tools") or ())
                sent = Instructions(system_text(messages[0]), tools, model_from_callback(parameters))
                step.run.model_called(step.metadata, sent)


def _input_messages(inputs: Any) -> list[object]:
    try:
        return list(messages_in(inputs))
    except (ValueError, RuntimeError):
        return [None]  # this still counts as a new turn, though its text is unknown
