"""Compares a change of instructions with what an app's hooks say that the app can send."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from migrator.core.instructions import Instructions, ToolRename, normalize_prompt, tool_name
from migrator.core.renames import argument_names, own_argument, own_name
from migrator.core.turn_reports import AgentReport, Part
from migrator.core.values import JsonObject
from migrator.views.observed import HostView

_PART_NAMES: dict[Part, str] = {
    "prompt": "prompt",
    "tools": "tools",
    "model": "model",
    "settings": "model settings",
}


@dataclass(frozen=True, slots=True)
class AgentChange:
    """What one agent is told before a change, and after it."""

    name: str | None
    """None for the main agent."""
    before: Instructions
    after: Instructions
    renames: Sequence[ToolRename]
    """The renames that a hook knows of after the change."""

    @property
    def who(self) -> str:
        return "the main agent" if self.name is None else f"agent `{self.name}`"

    def changed_parts(self) -> set[Part]:
        before = self.before
        after = self.after
        differs: dict[Part, bool] = {
            "prompt": normalize_prompt(before.prompt) != normalize_prompt(after.prompt),
            "tools": _sent_tools(before) != _sent_tools(after) or before.no_tools != after.no_tools,
            "model": before.model.get("name") != after.model.get("name"),
            "settings": before.model | {"name": None} != after.model | {"name": None},
        }
        return {part for part, changed in differs.items() if changed}


def _sent_tools(agent: Instructions) -> dict[str, JsonObject]:
    return {tool_name(tool): tool.get("function", tool) | {"annotations": None} for tool in agent.tools}


def agent_changes(before: Instructions, after: Instructions) -> Iterator[AgentChange]:
    """Yields the change of the main agent, and of each other agent that either side names."""
    yield AgentChange(None, before, after, after.renames)
    unnamed = Instructions("")
    for name in before.agents | after.agents:
        yield AgentChange(
            name, before.agents.get(name, unnamed), after.agents.get(name, unnamed), after.renames
        )


Finder = Callable[[AgentChange, list[AgentReport]], Iterable[str]]
"""Describes each problem of a change, given one host's reports on its agent, newest first."""


def problems_by_host(
    find: Finder, pairs: Iterable[tuple[Instructions, Instructions]], hosts: Sequence[HostView]
) -> dict[str, set[str]]:
    """Returns each distinct problem in going from the first of a pair to the second, with the hosts that have it."""
    problems = defaultdict(set)
    for before, after in pairs:
        for change in agent_changes(before, after):
            for host in hosts:
                if reports := host.reports_on(change.name):
                    for problem in find(change, reports):
                        problems[problem].add(host.host)
    return problems


def fixed_parts(parts: set[Part], who: str, report: AgentReport) -> Iterator[str]:
    """Describes those of the parts that the hook cannot change."""
    for part, reason in report.fixed.items():
        if part in parts:
            yield f"cannot change the {_PART_NAMES[part]} of {who} ({reason.rstrip('.')})"


def unknown_arguments(
    tool: JsonObject, renames: Sequence[ToolRename], reports: list[AgentReport]
) -> list[str]:
    """Returns the tool's arguments that the app's tool does not take, under their names or under earlier ones."""
    name = tool_name(tool)
    for report in reports:
        if own := own_name(name, renames, report.arguments):
            taken = report.arguments[own]
            return [one for one in argument_names(tool) if not own_argument(name, one, renames, taken)]
    return []
