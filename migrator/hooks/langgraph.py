"""The hook for LangGraph."""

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
from migrator.hooks.framework import Hook, OpenTurn, chosen, warn_once

G = TypeVar("G", bound=Pregel[Any, Any, Any, Any])
Slots = Callable[[Mapping[str, Any]], Mapping[str, Any]]


class _TurnCallbacks(BaseCallbackHandler):
    """Opens a turn when the graph starts and ends it when the graph stops, at an interrupt or an error too.

    A middleware's own `after_agent` is not called then, and its prompt would be read once a model call.
    """

    ignore_llm = ignore_chat_model = ignore_retriever = True

    def __init__(self, hook: Hook, slots: Slots | None) -> None:
        self._hook, self._slots = hook, slots
        self._roots: dict[UUID, OpenTurn | None] = {}
        self.under_way: dict[UUID, OpenTurn | None] = {}
        """By the id of each step that is running."""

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
        if parent_run_id in self.under_way:
            self.under_way[run_id] = self.under_way[parent_run_id]
        elif thread_id := (metadata or {}).get("thread_id"):
            context = self._slots(metadata or {}) if self._slots else None
            self.under_way[run_id] = self._roots[run_id] = self._hook.begin(
                str(thread_id), context, _said(inputs)
            ).result()

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self.under_way.pop(run_id, None)
        if turn := self._roots.pop(run_id, None):
            turn.end().result()

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.on_chain_end(None, run_id=run_id)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **_: Any) -> None:
        self.under_way[run_id] = None  # an agent inside a tool is no turn, and is not pinned

    on_tool_end = on_chain_end  # type: ignore[assignment]
    on_tool_error = on_chain_error


def _said(inputs: Any) -> list[object]:
    given: Any = inputs.get("messages") if isinstance(inputs, Mapping) else []
    try:
        return list(convert_to_messages(given if isinstance(given, list) else [given]))
    except (ValueError, RuntimeError):
        return [None]  # a turn, though not one whose words can be told


class PinMiddleware(AgentMiddleware[Any, Any]):
    """Give it to `create_agent`, and pass the graph through `attach`."""

    def __init__(
        self,
        store: str | None = None,
        *,
        target: str = "default",
        slots: Slots | None = None,
        timeout: float = 2.0,
        spool: str | Path | None = None,
    ) -> None:
        """`slots` is given a run's metadata, and returns the values for the prompt's `{{name}}` slots."""
        hook = Hook(store, target, timeout, spool)
        self._turns, self.close = _TurnCallbacks(hook, slots), hook.close

    def attach(self, graph: G) -> G:
        return graph.with_config(callbacks=[self._turns])

    def instructions(self) -> Instructions | None:
        """For a node of your own. None if the turn has no pin."""
        step = getattr(get_config().get("callbacks"), "parent_run_id", None)
        if step not in self._turns.under_way:
            warn_once("A run has no pin: it needs a thread_id, and a graph that went through `attach`.")
        return turn.instructions if step and (turn := self._turns.under_way.get(step)) else None

    def _pinned(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if (instructions := self.instructions()) is None:
            return request
        settings = {"model" if key == "name" else key: value for key, value in instructions.model.items()}
        stored_prompt = bool(request.messages) and isinstance(request.messages[0], SystemMessage)
        hosted = [tool for tool in request.tools if isinstance(tool, dict)]
        own = (tool for tool in request.tools if not isinstance(tool, dict))
        return request.override(
            system_message=SystemMessage(instructions.prompt),
            messages=request.messages[stored_prompt:],
            tools=[*chosen(own, lambda tool: tool.name, instructions), *hosted],
            model_settings={**request.model_settings, **settings},
        )

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return handler(self._pinned(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        return await handler(self._pinned(request))


def tool_definitions(tools: Iterable[Any]) -> list[JsonObject]:
    """For the `tools` of an instructions file, so that a replay can make the same calls."""
    return list(map(convert_to_openai_tool, tools))
