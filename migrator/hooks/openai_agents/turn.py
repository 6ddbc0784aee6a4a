"""Defines one turn of an Agents SDK app, from the copy of the agent that it yields to its end."""

from dataclasses import replace
from typing import Any

from agents import Agent

from migrator.core.instructions import Instructions
from migrator.hooks.open_turn import OpenTurn
from migrator.hooks.openai_agents.run import InputFilter, ServedRun
from migrator.hooks.openai_agents.stand_in import AgentStandIn, pinned_fields
from migrator.hooks.openai_agents.team import MainAgent, Team
from migrator.hooks.openai_agents.transcript import TurnMessages


class AgentsTurn:
    """A turn that has begun. The app may start several runs in it, as when it tries again after an error."""

    def __init__(self, turn: OpenTurn, main: MainAgent, agent: Agent[Any], given: Any) -> None:
        self._turn = turn
        self._agent = agent
        self._team = Team(turn, main, agent)
        self._messages = TurnMessages(given)
        self._runs: list[ServedRun] = []

    def stand_in(self) -> Agent[Any]:
        pinned = self._expected_part()
        shown = pinned_fields(self._agent, pinned) if pinned else {}
        return AgentStandIn(self._agent, shown, self._start_run).agent

    def _expected_part(self) -> Instructions | None:
        """Returns the pin's part for the agent that opens the turn, as far as that can be told before the run."""
        pinned = self._turn.instructions
        if pinned is None:
            return None
        if self._agent.name in pinned.agents:
            return replace(pinned.agents[self._agent.name], renames=pinned.renames)
        if self._team.expects_main(self._agent):
            return pinned
        return None

    def _start_run(self, given: Any, own_filter: InputFilter | None) -> ServedRun:
        run = ServedRun(self._turn, self._team, self._messages, given, own_filter)
        self._runs.append(run)
        return run

    async def end(self, *, failed: bool) -> None:
        with self._turn.guard(self._agent.name):
            if not self._runs and not failed:
                self._turn.missed(
                    self._agent.name, "The agent that `turn` yields was not run inside its block."
                )
            for run in self._runs:
                run.finish()
            failed = failed or any(run.failed for run in self._runs[-1:])
            if self._turn.records:
                self._messages.record_in(self._turn)
        await self._turn.end_async(failed=failed)
