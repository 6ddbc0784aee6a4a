"""Provides the hook for LangGraph."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import SystemMessage, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.pregel import Pregel

from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.hooks.framework import FrameworkHook, OpenTurn, select_tools, warn_once
from migrator.hooks.open_turn import HookMode

G = TypeVar("G", bound=Pregel[Any, Any, Any, Any])
Slots = Callable[[Mapping[str, Any]], Mapping[str, Any]]


class _TurnCallbacks(BaseCallbackHandler):
    """Opens a turn when the graph starts and ends it when the graph stops, at an interrupt or an error too.

    A middleware alone cannot do this. Its `after_agent` is not called at an interrupt or an error, and it would read
    the pin at every model call.
    """

    ignore_llm = ignore_chat_model = ignore_retriever = True

    def __init__(self, hook: FrameworkHook, slots: Slots | None) -> None:
        self._hook = hook
        self._slots = slots
        self._turn_of_graph: dict[UUID, OpenTurn | None] = {}
        self.turn_of_step: dict[UUID, OpenTurn | None] = {}
        """The turn that each running step belongs to, by the step's run id."""

    def on_chain_start(
        self,
        serialized: Any,
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        if parent_run_id in self.turn_of_step:
            self.turn_of_step[run_id] = self.turn_of_step[parent_run_id]
        elif metadata and (thread_id := metadata.get("thread_id")):
            context = self._slots(metadata) if self._slots else None
            turn = self._hook.begin(str(thread_id), context, _input_messages(inputs)).result()
            self.turn_of_step[run_id] = turn
            self._turn_of_graph[run_id] = turn

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self.turn_of_step.pop(run_id, None)
        if turn := self._turn_of_graph.pop(run_id, None):
            turn.end().result()

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.on_chain_end(None, run_id=run_id)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **_: Any) -> None:
        self.turn_of_step[run_id] = None  # an agent that runs inside a tool gets no turn and no pin

    on_tool_end = on_chain_end  # type: ignore[assignment]
    on_tool_error = on_chain_error


def _input_messages(inputs: Any) -> list[object]:
    if not isinstance(inputs, Mapping):
        return []
    messages: Any = inputs.get("messages")
    if not isinstance(messages, list):
        messages = [messages]
    try:
        return list(convert_to_messages(messages))
    except (ValueError, RuntimeError):
        return [None]  # this still counts as a new turn, though its text is unknown


class PinMiddleware(AgentMiddleware[Any, Any]):
    """A middleware that runs each turn on its session's pinned instructions.

    Give it to `create_agent`, and pass the graph through `attach`.
    """

    def __init__(
        self,
        store: str | None = None,
        *,
        target: str = "default",
        slots: Slots | None = None,
        timeout: float = 2.0,
        spool: str | Path | None = None,
    ) -> None:
        """Connects to the store.

        `slots` is given a run's metadata, and returns the values for the prompt's `{{name}}` slots.
        """
        hook = FrameworkHook(store, target, timeout, spool, HookMode("langgraph"))
        self._turns = _TurnCallbacks(hook, slots)
        self.close = hook.close

    def attach(self, graph: G) -> G:
        """Returns a copy of the graph that begins and ends a turn with each run."""
        return graph.with_config(callbacks=[self._turns])

    def instructions(self) -> Instructions | None:
        """Returns the current turn's instructions, for use in a node of your own, or None if it has no pin."""
        step = getattr(get_config().get("callbacks"), "parent_run_id", None)
        if step not in self._turns.turn_of_step:
            warn_once("A run has no pin: it needs a thread_id, and a graph that went through `attach`.")
        if step and (turn := self._turns.turn_of_step.get(step)):
            return turn.instructions
        return None

    def _with_pinned_instructions(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        instructions = self.instructions()
        if instructions is None:
            return request
        settings = {"model" if key == "name" else key: value for key, value in instructions.model.items()}
        messages = list(request.messages)
        if messages and isinstance(messages[0], SystemMessage):
            del messages[0]  # a prompt that was stored with the thread
        hosted_tools = [tool for tool in request.tools if isinstance(tool, dict)]
        own_tools = (tool for tool in request.tools if not isinstance(tool, dict))
        return request.override(
            system_message=SystemMessage(instructions.prompt),
            messages=messages,
            tools=[*select_tools(own_tools, lambda tool: tool.name, instructions), *hosted_tools],
            model_settings={**request.model_settings, **settings},
        )

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return handler(self._with_pinned_instructions(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        return await handler(self._with_pinned_instructions(request))


def tool_definitions(tools: Iterable[Any]) -> list[JsonObject]:
    """Returns the tools for the `tools` of an instructions file, so that a replay can make the same calls."""
    return list(map(convert_to_openai_tool, tools))
