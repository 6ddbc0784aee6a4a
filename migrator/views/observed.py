"""Views of what an app's hooks have reported, and of the instructions that shadow mode observed."""

from dataclasses import dataclass

from migrator.core.instructions import Instructions
from migrator.core.turn_reports import TurnReport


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

    @property
    def shadow(self) -> bool:
        return self.reports[0].shadow

    @property
    def differences(self) -> list[str]:
        """How its requests differed from the pin, such as "model temperature of refunds"."""
        return sorted(
            {
                f"{difference} of {agent.name or 'the main agent'}"
                for report in self.reports
                for agent in report.agents
                for difference in agent.differences
            }
        )


@dataclass(frozen=True, slots=True)
class ObservedView:
    """What `migrator observed` shows."""

    hosts: list[HostView]
    default: Instructions | None
    observed: ObservedInstructions | None
    problem: str = ""
    """Why no instructions could be worked out, if none could."""
