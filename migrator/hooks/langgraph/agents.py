"""Finds the agents in a graph, and decides which of them is the main one."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langgraph.constants import START
from langgraph.pregel import Pregel

from migrator.hooks.langgraph.prompts import prompt_text
from migrator.hooks.open_turn import OpenTurn

UNNAMED = "agent"
"""The name of an agent that has none of its own, and is not a node of a larger graph."""
_MADE_BY_CREATE_AGENT = "langchain_create_agent"


@dataclass(frozen=True)
class KnownAgent:
    """What a graph says about one of its agents before it runs."""

    prompt: str
    """The `system_prompt` that it was created with."""
    tools: frozenset[str]


class GraphAgents:
    """The agents of `create_agent` in one graph. One that a node creates or looks up as it runs is not among them."""

    def __init__(self, graph: Pregel[Any, Any, Any, Any]) -> None:
        self.known = dict(_find_agents(graph))
        self.destinations = {*self.known, *graph.nodes}
        """The names that a handoff may lead to."""
        self._entry = next((node for node in graph.nodes if _starts_at(graph, node)), None)
        self._main = next(iter(self.known), None)
        """The agent that is taken for the main one when the pin does not tell."""

    def is_main(self, turn: OpenTurn, name: str, prompt: str) -> bool:
        """Whether the pin's own prompt is for this agent. If the pin does not tell, it is for the graph's first."""
        told = turn.is_main(name, prompt)
        if told and not self.known:
            self._main = name
        if told is not None:
            return told
        recognised = [other for other, agent in self.known.items() if turn.is_main(other, agent.prompt)]
        if recognised:
            return name in recognised
        if self._main is None and (name == self._entry or turn.instructions is None):
            self._main = name
        if self._main is None:
            turn.missed(
                name, f"It is not clear whether {name} is the main agent: give the instructions a `name`."
            )
        return name == self._main


def is_model_node(metadata: Mapping[str, Any]) -> bool:
    """Whether a step is the one in which an agent of `create_agent` calls its model."""
    return _is_in_an_agent(metadata) and metadata.get("langgraph_node") == "model"


def is_middleware_node(metadata: Mapping[str, Any]) -> bool:
    """Whether a step is inside an agent of `create_agent`, but is not its model's."""
    return _is_in_an_agent(metadata) and not is_model_node(metadata)


def agent_name(metadata: Mapping[str, Any]) -> str:
    """Returns the name of the agent that a step belongs to, or else that of the node which runs it."""
    nodes = node_names(metadata)
    if _is_in_an_agent(metadata):
        nodes = nodes[:-1]
    return str(metadata.get("lc_agent_name") or next(reversed(nodes), UNNAMED))


def node_names(metadata: Mapping[str, Any]) -> list[str]:
    """Returns the nodes that a step is inside, the outermost first."""
    steps = str(metadata.get("langgraph_checkpoint_ns", "")).split("|")
    return [step.partition(":")[0] for step in steps if ":" in step]


def _is_in_an_agent(metadata: Mapping[str, Any]) -> bool:
    return metadata.get("ls_integration") == _MADE_BY_CREATE_AGENT


def _find_agents(graph: Any, node: str = UNNAMED) -> Iterator[tuple[str, KnownAgent]]:
    """Yields the agents, beginning with the one that the graph always starts at, if it has one."""
    if not isinstance(graph, Pregel):
        return
    metadata = (graph.config or {}).get("metadata") or {}
    if _is_in_an_agent(metadata):
        yield metadata.get("lc_agent_name") or node, _describe(graph)
        return
    for name, subgraph in sorted(graph.get_subgraphs(), key=lambda one: not _starts_at(graph, one[0])):
        yield from _find_agents(subgraph, name)


def _starts_at(graph: Any, node: str) -> bool:
    return (START, node) in getattr(getattr(graph, "builder", None), "edges", ())


def _describe(agent: Any) -> KnownAgent:
    tool_node = getattr(agent.nodes.get("tools"), "bound", None)
    tools = frozenset(getattr(tool_node, "tools_by_name", ()))
    try:  # LangChain keeps the prompt nowhere but in the closure of the model's node
        system_message = inspect.getclosurevars(agent.nodes["model"].bound.func).nonlocals["system_message"]
    except (AttributeError, KeyError, TypeError, ValueError):
        system_message = None
    return KnownAgent(prompt_text(system_message), tools)
