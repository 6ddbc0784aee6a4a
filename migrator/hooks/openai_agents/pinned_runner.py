"""Defines `PinnedRunner`, which an app uses, and `tool_definitions`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from agents import Agent, FunctionTool, Runner, RunResult, RunResultStreaming, Session

from migrator.core.values import JsonObject
from migrator.hooks.framework import FrameworkHook
from migrator.hooks.open_turn import HookMode
from migrator.hooks.openai_agents.stand_in import own_agent
from migrator.hooks.openai_agents.team import MainAgent, handoffs_of
from migrator.hooks.openai_agents.tools import definition
from migrator.hooks.openai_agents.transcript import new_messages
from migrator.hooks.openai_agents.turn import AgentsTurn
from migrator.hooks.signals import SentSignal


class PinnedRunner:
    """A replacement for `agents.Runner` that runs each turn on its session's pinned instructions.

    It reads the pin once per turn. `agent` is the main agent or its name, for an app in which that is not clear.
    With `shadow` it changes no request, and with `record` it adds each turn's messages to the built-in source.
    """

    def __init__(
        self,
        store: str | None = None,
        *,
        target: str = "default",
        timeout: float = 2.0,
        spool: str | Path | None = None,
        agent: Agent[Any] | str | None = None,
        shadow: bool = False,
        record: bool = False,
    ) -> None:
        mode = HookMode("openai-agents", shadow=shadow, record=record)
        self._hook = FrameworkHook(store, target, timeout, spool, mode)
        self._main = MainAgent(agent.name if isinstance(agent, Agent) else agent)
        self.close = self._hook.close

    def signal(self, session_id: str, name: str, value: float | bool) -> SentSignal:
        """Says how the session's latest turn went, during it or later. The result need not be awaited."""
        return self._hook.signal(session_id, name, value)

    def version(self, session_id: str) -> str | None:
        """Returns the version that the session's latest turn in this process was served, if it has had one."""
        return self._hook.version(session_id)

    @asynccontextmanager
    async def turn(
        self,
        agent: Agent[Any],
        given: Any,
        *,
        session: Session,
        slots: Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> AsyncIterator[Agent[Any]]:
        """Opens a turn, and yields a copy of `agent` whose runs get the session's pinned instructions.

        Run or stream that copy inside the block. `given` is the run's input.
        """
        agent = own_agent(agent)
        opened = await self._hook.begin_async(session.session_id, slots, new_messages(given), attributes)
        if opened is None:
            yield agent
            return
        turn = AgentsTurn(opened, self._main, agent, given)
        failed = True
        try:
            with opened.guard(agent.name):
                # Imported here, so that if a release of the SDK moves what it needs, the turn goes on, unhooked.
                from migrator.hooks.openai_agents.runner import intercept_runs

                intercept_runs()
                agent = turn.stand_in()
            yield agent
            failed = False
        finally:
            await turn.end(failed=failed)

    async def run(
        self,
        agent: Agent[Any],
        given: Any,
        *,
        session: Session,
        slots: Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> RunResult:
        """Runs one turn as `Runner.run` does. To resume after an approval, pass the RunState as `given`."""
        async with self.turn(agent, given, session=session, slots=slots, attributes=attributes) as pinned:
            return await Runner.run(pinned, given, session=session, **options)

    @asynccontextmanager
    async def run_streamed(
        self,
        agent: Agent[Any],
        given: Any,
        *,
        session: Session,
        slots: Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> AsyncIterator[RunResultStreaming]:
        """Streams one turn as `Runner.run_streamed` does. Leaving the block early cancels the run."""
        async with self.turn(agent, given, session=session, slots=slots, attributes=attributes) as pinned:
            result = Runner.run_streamed(pinned, given, session=session, **options)
            try:
                yield result
            finally:
                if not result.is_complete:
                    result.cancel()


def tool_definitions(agent: Agent[Any]) -> list[JsonObject]:
    """Returns the agent's functions and handoffs for the `tools` of an instructions file, so that a replay has them."""
    functions = (tool for tool in agent.tools if isinstance(tool, FunctionTool))
    return [*map(definition, functions), *map(definition, handoffs_of(agent))]
