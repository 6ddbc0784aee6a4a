"""Recognises the tool calls that pass a conversation to another agent."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from migrator.core.history import History, ToolUse
from migrator.core.instructions import Instructions, is_handoff, tool_annotations, tool_name
from migrator.core.messages import ToolCall
from migrator.core.renames import argument_names

_TRANSFER = re.compile(r"transfer_(?:back_)?to_(?P<agent>.+)")
_ADK_TOOL = "transfer_to_agent"
_ADK_ARGUMENT = "agent_name"
_AGENTS_SDK_RESULT = re.compile(r"""\{["']assistant["']: ["'](?P<agent>.+)["']\}""")
_PERSON = re.compile(r"human|person|operator|representative|staff|live_agent")
"""A transfer to a person changes state, and no other agent takes over."""


@dataclass(frozen=True, slots=True)
class Handoffs:
    """The handoff tools of one session, and where each leads."""

    targets: dict[str, str] = field(default_factory=dict)
    """The agent that a tool always leads to, by the tool's name."""
    arguments: dict[str, str] = field(default_factory=dict)
    """The argument that names the agent, by the tool's name."""
    outputs: set[str] = field(default_factory=set)
    """The tools that end an agent's run, with their arguments as its answer. The app chooses any next agent."""

    @classmethod
    def of(cls, recording: History, versions: Sequence[Instructions]) -> Self:
        """Find the handoffs that the instructions mark, and those that go by a framework's usual names."""
        handoffs = cls()
        agents = [name for version in versions for name in (version.name, *version.agents)]
        agents += (message.agent for message in recording.messages)
        tools = [tool for version in versions for tool in version.tools_of_all_agents]
        parameters: dict[str, set[str]] = {}
        for tool in tools:
            name = tool_name(tool)
            parameters.setdefault(name, set()).update(argument_names(tool))
            annotations = tool_annotations(tool)
            if target := annotations.get("handoffTo"):
                handoffs.targets[name] = str(target)
            elif argument := annotations.get("handoffArgument"):
                handoffs.arguments[name] = str(argument)
            elif is_handoff(tool):
                handoffs.outputs.add(name)
        for use in recording.uses:
            if _TRANSFER.fullmatch(use.call.name):
                given = use.call.parsed
                parameters.setdefault(use.call.name, set()).update(given if isinstance(given, dict) else ())
                agents.append(_agent_in_result(use))
        for name in parameters.keys() - handoffs.tool_names:
            if name == _ADK_TOOL and _ADK_ARGUMENT in parameters[name]:
                handoffs.arguments[name] = _ADK_ARGUMENT
            elif target := _target_by_name(name, agents, takes_arguments=bool(parameters[name])):
                handoffs.targets[name] = target
        return handoffs

    @property
    def tool_names(self) -> frozenset[str]:
        return frozenset((*self.targets, *self.arguments, *self.outputs))

    def target(self, call: ToolCall) -> str:
        """Return the agent that a call hands the conversation to, or "" if it is no handoff."""
        if call.name in self.arguments and isinstance(call.parsed, dict):
            return str(call.parsed.get(self.arguments[call.name]) or "")
        return self.targets.get(call.name, "")

    def route(self, calls: Iterable[ToolCall]) -> list[str]:
        """List the agents that these calls hand the conversation to, in order."""
        return list(filter(None, map(self.target, calls)))


def _agent_in_result(use: ToolUse) -> str:
    if use.result and (match := _AGENTS_SDK_RESULT.fullmatch(use.result.text)):
        return match["agent"]
    return ""


def _target_by_name(tool: str, agents: list[str], *, takes_arguments: bool) -> str:
    """Return the agent that an unmarked tool leads to, or "" if it is no handoff.

    The name alone is not enough: `transfer_to_savings(amount)` moves money.
    """
    match = _TRANSFER.fullmatch(tool)
    if not match:
        return ""
    for agent in filter(None, agents):
        if _letters(agent) == _letters(match["agent"]):
            return agent
    if takes_arguments or _PERSON.search(match["agent"]):
        return ""
    return match["agent"]


def _letters(name: str) -> str:
    """Reduce a name to what every framework keeps of it in a tool's name."""
    return re.sub(r"[\W_]", "", name).casefold()
