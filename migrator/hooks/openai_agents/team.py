"""Works out which agent of an Agents SDK app is the main one. After a handoff, any of them may open a turn."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from agents import Agent, FunctionTool, Handoff, handoff

from migrator.core.instructions import is_handoff, tool_annotations, tool_name
from migrator.hooks.log_once import warn_once
from migrator.hooks.open_turn import OpenTurn


@dataclass
class MainAgent:
    """What a runner knows about the main agent, across turns."""

    given: str | None = None
    """The name that the app gave."""
    recognized: str | None = None
    """The name of the agent whose prompt was last found in the store."""
    specialists: set[str] = field(default_factory=set)
    """The agents that a pin has shown not to be the main one, or to which the opener of a conversation hands off."""


class Team:
    """The agents that take part in one turn, of which at most one is the main one."""

    def __init__(self, turn: OpenTurn, main: MainAgent, opener: Agent[Any]) -> None:
        self._turn = turn
        self._main = main
        self._opener = opener
        self._decided: dict[str, bool] = {}

    def expects_main(self, agent: Agent[Any]) -> bool:
        """Whether an agent seems to be the main one, before its prompt has been built or the history read."""
        told = self._told(agent, agent.instructions if isinstance(agent.instructions, str) else "")
        if told is not None:
            return told
        return self._main.recognized in (None, agent.name) and not self._is_ruled_out(agent)

    def is_main(self, agent: Agent[Any], prompt: str, history: Iterable[object]) -> bool:
        if agent.name not in self._decided:
            has_main = any(self._decided.values())
            self._decided[agent.name] = not has_main and self._decide(agent, prompt, history)
        return self._decided[agent.name]

    def _decide(self, agent: Agent[Any], prompt: str, history: Iterable[object]) -> bool:
        told = self._told(agent, prompt)
        if told:
            self._main.recognized = agent.name
        elif told is False:
            self._main.specialists.add(agent.name)
        if told is not None:
            return told
        if self._main.recognized:
            return agent.name == self._main.recognized
        is_main = not self._is_ruled_out(agent) and self._opened_conversation(agent, history)
        if not is_main and agent.name == self._opener.name and self._turn.instructions:
            warn_once(
                f"{agent.name} opened a turn, and is taken for a specialist that the pin does not name."
                " To be sure, give PinnedRunner the main agent as `agent`."
            )
        if is_main and self._turn.instructions:
            warn_once(
                f"{agent.name} is taken for the main agent, though its prompt is not stored."
                " To be sure, give PinnedRunner the main agent as `agent`."
            )
        return is_main

    def _told(self, agent: Agent[Any], prompt: str) -> bool | None:
        if self._main.given:
            return agent.name == self._main.given
        return self._turn.is_main(agent.name, prompt)

    def _is_ruled_out(self, agent: Agent[Any]) -> bool:
        """Whether the other agents, or the pin's tools, show that the agent is not the main one."""
        if agent.name in self._main.specialists:
            return True
        for other in _reachable_from(agent):
            if isinstance(other.instructions, str) and self._turn.is_main(other.name, other.instructions):
                return True
        pinned = self._turn.instructions
        if pinned is None:
            return False
        if any(tool_annotations(tool).get("handoffTo") == agent.name for tool in pinned.tools):
            return True
        wanted = {tool_name(tool) for tool in pinned.tools if not is_handoff(tool)}
        has = {tool.name for tool in agent.tools if isinstance(tool, FunctionTool)}
        earlier = {rename.old for rename in pinned.renames}
        return bool(wanted and has and has.isdisjoint(wanted | earlier) and not agent.mcp_servers)

    def _opened_conversation(self, agent: Agent[Any], history: Iterable[object]) -> bool:
        """Whether the agent can be the one that the conversation began with, going by its handoffs."""
        handed_to = [name for item in history if (name := _handed_to(item))]
        is_opener = agent.name == self._opener.name
        if is_opener and not handed_to:
            self._main.specialists.update(other.name for other in _reachable_from(agent))
        if is_opener and agent.name not in handed_to:
            return True
        if not handed_to or handed_to[0] == agent.name:
            return False
        return any(one.agent_name == handed_to[0] for one in handoffs_of(agent))


def handoffs_of(agent: Agent[Any]) -> list[Handoff[Any, Any]]:
    return [one if isinstance(one, Handoff) else handoff(one) for one in agent.handoffs]


def _reachable_from(agent: Agent[Any]) -> list[Agent[Any]]:
    """Returns the other agents that handoffs lead to, apart from those that a custom handoff chooses as it runs."""
    found = {agent.name: agent}
    waiting = [agent]
    while waiting:
        for target in map(_target_of, waiting.pop().handoffs):
            if target is not None and target.name not in found:
                found[target.name] = target
                waiting.append(target)
    return list(found.values())[1:]


def _target_of(one: Agent[Any] | Handoff[Any, Any]) -> Any:
    if not isinstance(one, Handoff):
        return one
    reference = getattr(one, "_agent_ref", None)
    return reference and reference()


def _handed_to(item: object) -> str | None:
    """Returns the agent that an item of the history passed the conversation to, if it is the result of a handoff."""
    match item:
        case {"type": "function_call_output", "output": str(output)} if output.startswith('{"assistant"'):
            try:
                return str(json.loads(output)["assistant"])
            except ValueError:
                return None
    return None
