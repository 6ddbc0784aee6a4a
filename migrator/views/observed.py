"""Views of what an app's hooks have reported, and of the instructions that shadow mode observed."""

from collections.abc import Iterable
from dataclasses import dataclass

from migrator.core.instructions import Instructions
from migrator.core.turn_reports import GATEWAY, AgentReport, TurnReport


@dataclass(frozen=True, slots=True)
class ObservedInstructions:
    """The instructions that explain the requests which shadow mode observed."""

    instructions: Instructions
    sessions: int
    """How many sessions they were worked out from."""
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class HostView:
    """What the hook on one host has reported lately."""

    host: str
    turns: int
    last_at: float
    reports: list[TurnReport]
    """Its distinct reports since it last entered or left shadow mode, newest first."""
    agents: list[AgentReport]
    """What it saw of the app's agents in either mode, newest first."""

    @property
    def shadow(self) -> bool:
        return self.reports[0].shadow

    @property
    def is_gateway(self) -> bool:
        return self.reports[0].framework == GATEWAY

    @property
    def differences(self) -> list[str]:
        return describe_differences(self.reports)

    def reports_on(self, name: str | None) -> list[AgentReport]:
        """Returns what it saw of an agent, or with None of the main agent, newest first."""
        seen = [agent for agent in self.agents if not _was_missed(agent)]
        if name is None:
            return [agent for agent in seen if agent.is_main]
        return [agent for agent in seen if agent.name == name and not agent.is_main]


def shadow_switch(hosts: Iterable[HostView]) -> str:
    """Names what keeps those of the hosts that are in shadow mode there."""
    switches = {"`--shadow`" if host.is_gateway else "`shadow=True`" for host in hosts if host.shadow}
    return " and ".join(sorted(switches))


def _is_sentence(difference: str) -> bool:
    """Whether a difference says why the hook missed a request, and does not name a part of one."""
    return difference.endswith(".")


def _was_missed(agent: AgentReport) -> bool:
    return not agent.tools and bool(agent.differences) and all(map(_is_sentence, agent.differences))


def describe_differences(reports: Iterable[TurnReport]) -> list[str]:
    """Lists how requests differed from the pin, such as "model temperature of refunds"."""
    found = set()
    for agent in (agent for report in reports for agent in report.agents):
        for difference in agent.differences:
            if _is_sentence(difference):
                found.add(difference.removesuffix("."))
            else:
                found.add(f"{difference} of {agent.name or 'the main agent'}")
    return sorted(found)


@dataclass(frozen=True, slots=True)
class ObservedView:
    """What `migrator observed` shows."""

    hosts: list[HostView]
    default: Instructions | None
    observed: ObservedInstructions | None
    problem: str = ""
    """Why no instructions could be worked out, if none could."""
