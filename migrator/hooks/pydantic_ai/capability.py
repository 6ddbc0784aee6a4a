"""Defines `PinCapability`, which an app uses, and `tool_definitions`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic_ai import Agent, FunctionToolset, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering

from migrator.core.values import JsonObject
from migrator.hooks.framework import FrameworkHook
from migrator.hooks.open_turn import HookMode
from migrator.hooks.pydantic_ai.runs import PinnedRun
from migrator.hooks.pydantic_ai.tools import definition_of
from migrator.hooks.pydantic_ai.turns import SharedTurn, Turns
from migrator.hooks.signals import SentSignal


class PinCapability(AbstractCapability[Any]):
    """A capability that runs each turn on its session's pinned instructions.

    Give the same one to each of the app's agents. A run is a turn of the session that its `conversation_id` names,
    unless it starts inside another run or in a `turn` block.
    """

    def __init__(
        self,
        store: str | None = None,
        *,
        target: str = "default",
        slots: Callable[[RunContext[Any]], Mapping[str, Any]] | None = None,
        timeout: float = 2.0,
        spool: str | Path | None = None,
        shadow: bool = False,
        record: bool = False,
        attributes: Callable[[RunContext[Any]], Mapping[str, Any]] | None = None,
    ) -> None:
        mode = HookMode("pydantic-ai", shadow=shadow, record=record)
        self._hook = FrameworkHook(store, target, timeout, spool, mode)
        self._turns = Turns(self._hook, slots, attributes)

    def turn(self, session_id: str) -> SharedTurn:
        """Returns a block, for `with` or `async with`, whose runs are all one turn of this session."""
        return SharedTurn(self._turns, session_id)

    def signal(self, session_id: str, name: str, value: float | bool) -> SentSignal:
        """Says how the session's latest turn went, during it or later. The result need not be awaited."""
        return self._hook.signal(session_id, name, value)

    def version(self, session_id: str) -> str | None:
        """Returns the version that the session's latest turn in this process was served, if it has had one."""
        return self._hook.version(session_id)

    def close(self) -> None:
        self._hook.close()

    @classmethod
    def get_serialization_name(cls) -> None:
        """Keeps it out of agent specs, since it holds a connection."""

    def get_ordering(self) -> CapabilityOrdering:
        return PinnedRun.ORDERING

    async def for_run(self, ctx: RunContext[Any]) -> PinnedRun:
        return PinnedRun(self._turns)


def tool_definitions(agent: Agent[Any, Any]) -> list[JsonObject]:
    """Returns the agent's function tools and output tools, for the `tools` of an instructions file.

    Tools that only a run can list or prepare, such as those of an MCP server, are seen by shadow mode.
    """
    toolsets = (toolset for toolset in agent.toolsets if isinstance(toolset, FunctionToolset))
    tools = [tool.tool_def for toolset in toolsets for tool in toolset.tools.values()]
    if output_tools := agent._output_toolset:  # the framework has no public list of them
        tools += output_tools._tool_defs
    return [definition_of(tool) for tool in tools if not tool.defer_loading]
