"""Finds the agents and tools that a runbook names and no session uses, which is how a misspelt name shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from migrator.checks.agents import SessionAgents, of_agent, speakers
from migrator.core.history import History
from migrator.core.instructions import Instructions, tool_name
from migrator.core.migration import Migration


@dataclass(frozen=True, slots=True)
class NamesInUse:
    """The agents that spoke in a cohort's sessions, and the tools that they called."""

    agents: set[str] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)

    def add(self, history: History, old: Instructions, new: Instructions) -> None:
        self.tools.update(use.call.name for use in history.uses)
        if new.agents:
            self.agents.update(speakers(SessionAgents.of(history, old, new).label(history).messages))

    def notes(
        self, migration: Migration, changes: Sequence[tuple[Instructions, Instructions]]
    ) -> Iterator[str]:
        """Yields a note for each changed agent that never spoke, and each fixture or live tool that nothing offers."""
        for name in migration.new.agents:
            changed = any(of_agent(old, name) != of_agent(new, name) for old, new in changes)
            is_main = any(new.name == name for _, new in changes)
            if changed and not is_main and self.agents and name not in self.agents:
                yield (
                    f"No agent `{name}` spoke in these sessions, so no replay is likely to test its change."
                    + _nearest(name, self.agents)
                )
        policy = migration.runbook.tools
        offered = self.tools.union(rename.new for rename in policy.renames)
        offered.update(
            tool_name(tool) for change in changes for side in change for tool in side.tools_of_all_agents
        )
        named = {fixture.tool for fixture in policy.fixtures}.union(*(server.tools for server in policy.live))
        for name in sorted(named - offered):
            if changes:
                yield (
                    f"`{name}` has a fixture or is live, but no instructions list it and no session called it,"
                    f" so no replay will use it.{_nearest(name, offered)}"
                )


def _nearest(name: str, known: set[str]) -> str:
    if matches := get_close_matches(name, known, 1):
        return f" The nearest name in use is `{matches[0]}`."
    return ""
