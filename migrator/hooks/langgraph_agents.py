"""Finds the agents in a graph, and decides which of them is the main one."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langgraph.pregel import Pregel

from migrator.hooks.langgraph_prompts import prompt_text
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
        self._first = next(iter(self.known), None)

    def is_main(self, turn: OpenTurn, name: str, prompt: str) -> bool:
        """Whether the pin's own prompt is for this agent. If the pin does not tell, it is for the graph's first."""
        told = turn.is_main(name, prompt)
        if told is None and any(turn.is_main(other, agent.prompt) for other, agent in self.known.items()):
            return name in self.known and bool(turn.is_main(name, self.known[name].prompt))
        if self._first is None and told is not False:
            self._first = name
        if told is None:
            return name == self._first
        return told


def is_model_node(metadata: Mapping[str, Any]) -> bool:
    """Whether a step is the one in which an agent of `create_agent` calls its model."""
    return _is_in_an_agent(metadata) and metadata.get("langgraph_node") == "model"


def is_side_call(metadata: Mapping[str, Any]) -> bool:
    """Whether a model call is a middleware's own, such as the summariser's."""
    return "lc_source" in metadata or (_is_in_an_agent(metadata) and not is_model_node(metadata))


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
    edges = getattr(getattr(graph, "builder", None), "edges", ())
    for name, subgraph in sorted(graph.get_subgraphs(), key=lambda one: ("__start__", one[0]) not in edges):
        yield from _find_agents(subgraph, name)


def _describe(agent: Any) -> KnownAgent:
    tool_node = getattr(agent.nodes.get("tools"), "bound", None)
    tools = frozenset(getattr(tool_node, "tools_by_name", ()))
    try:  # LangChain keeps the prompt nowhere but in the closure of the model's node
        system_message = inspect.getclosurevars(agent.nodes["model"].bound.func).nonlocals["system_message"]
    except (AttributeError, KeyError, TypeError, ValueError):
        system_message = None
    return KnownAgent(prompt_text(system_message), tools)
