"""Judges the model calls of a run that do not pass through the middleware."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from migrator.core.instructions import Instructions
from migrator.core.templates import fits, normalize_prompt
from migrator.core.turn_reports import Part
from migrator.hooks.agent_changes import AppAgent
from migrator.hooks.langgraph.agents import (
    GraphAgents,
    agent_name,
    is_middleware_node,
    is_model_node,
    node_names,
)
from migrator.hooks.langgraph.recording import Recorder
from migrator.hooks.open_turn import OpenTurn

GRAPH = "graph"
"""Stands for the name of an agent in a report that is about the whole graph."""
_EVERY_PART: tuple[Part, ...] = ("prompt", "tools", "model", "settings")


class GraphRun:
    """One run of a graph, which is one turn."""

    def __init__(self, turn: OpenTurn, agents: GraphAgents) -> None:
        self.turn = turn
        self.agents = agents
        self.recorder = Recorder(turn)
        self.readers: set[str] = set()
        """The nodes that have asked for the instructions."""
        self._node_calls: list[tuple[str, Instructions]] = []
        self.served_agents: set[str] = set()
        """The agents that have the middleware. Their other model calls are those of other middleware."""
        self._agent_calls: dict[str, Instructions] = {}
        self.counted_calls: set[UUID] = set()
        """The model calls whose tokens the turn has."""

    def model_called(self, metadata: Mapping[str, Any], sent: Instructions) -> None:
        name = agent_name(metadata)
        if is_middleware_node(metadata):
            return
        # A node may read the instructions, and create an agent from them.
        if is_model_node(metadata) and self.readers.isdisjoint((name, *node_names(metadata))):
            self._agent_calls[name] = sent
        else:
            self._node_calls.append((name, sent))

    def check(self, hook_is_used: bool) -> None:
        """Reports the calls when the run ends. Only then is it known which of them were side calls."""
        if not (hook_is_used or self.agents.known):
            self.turn.missed(
                GRAPH, "The graph is attached, but uses neither PinMiddleware nor `instructions()`."
            )
        main_is_served = self._check_own_nodes()
        for name, sent in self._agent_calls.items():
            if name not in self.served_agents:
                is_main = not main_is_served and self.agents.is_main(self.turn, name, sent.prompt)
                self._agent_lacks_middleware(name, is_main, sent)

    def _agent_lacks_middleware(self, name: str, is_main: bool, sent: Instructions) -> None:
        fixed = dict.fromkeys(_EVERY_PART, "the agent has no PinMiddleware")
        self.turn.check(AppAgent(name, is_main, sent, fixed=fixed), sent)
        pinned = self.turn.instructions
        if is_main or (pinned and name in pinned.agents):
            self.turn.missed(
                name, f"The graph is attached, but {name} has no PinMiddleware in its middleware."
            )

    def _check_own_nodes(self) -> bool:
        """Checks the calls of the app's own nodes, and returns whether any carried a pinned prompt.

        If one did, the others are side calls, such as a router's.
        """
        calls = [(name, sent) for name, sent in self._node_calls if name not in self.served_agents]
        if not self.readers - self.served_agents or not calls:
            return False
        pinned = self.turn.instructions
        if pinned is None:
            self._observe_own_nodes()
            return False
        served = [self._check_node(pinned, name, sent) for name, sent in calls]
        if not any(served):
            self.turn.missed(
                min(self.readers), "A node read `instructions()`, but no model call had their prompt."
            )
        return any(served)

    def _observe_own_nodes(self) -> None:
        last_calls = {name: sent for name, sent in self._node_calls if name in self.readers}
        for name, sent in last_calls.items():
            self.turn.check(AppAgent(name, self.agents.is_main(self.turn, name, sent.prompt), sent), sent)

    def _check_node(self, pinned: Instructions, node: str, sent: Instructions) -> bool:
        """Checks a call against the agent whose prompt it carries. Returns False if it carries none."""
        for name, agent in (*pinned.agents.items(), (pinned.name or node, pinned)):
            prompt = normalize_prompt(agent.prompt)
            if not prompt and node not in (name, *self.readers):
                continue
            if prompt in normalize_prompt(sent.prompt):
                own = replace(sent, prompt=prompt)
            elif fits(prompt, sent.prompt):
                own = sent
            else:
                continue
            self.turn.check(AppAgent(name, agent is pinned, own), sent)
            return True
        return False
