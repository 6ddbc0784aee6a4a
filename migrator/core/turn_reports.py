"""Defines what a ready-made hook reports about a turn: what the app can do, and what it really sent."""

from operator import not_
from typing import Literal

from pydantic import Field

from migrator.core.instructions import Instructions
from migrator.core.values import Frozen, JsonObject

GATEWAY = "gateway"
"""The `framework` in the gateway's reports."""
CONNECT = "connect"
"""The `framework` in the reports of `connect`, which reports only the turns that precede a target's first default."""
Part = Literal["prompt", "tools", "model", "settings"]
"""A part of an agent's instructions. `model` is the model's name, and `settings` are those of its requests."""


class AgentReport(Frozen):
    """What the hook saw of one agent that called the model in a turn. It holds no conversation text."""

    name: str
    is_main: bool
    tools: list[str] = []
    """The names of the tools that the app has for this agent, handoffs included."""
    arguments: dict[str, list[str]] = {}
    """The names of the arguments that each of those tools takes, where the hook saw them."""
    fixed: dict[Part, str] = {}
    """The parts that the hook cannot change in this app, each with the reason."""
    api: str = ""
    """The API that it calls, as `model_settings.Api` names them, or "" if the hook cannot tell."""
    differences: list[str] = []
    """How what was sent differed from the pin, such as "prompt", "tool refund" or "model temperature"."""


class TurnReport(Frozen):
    """What the hook saw of one turn. It holds no conversation text, so the turns of one app have few distinct reports."""

    framework: str
    shadow: bool = False
    agents: list[AgentReport] = []

    @property
    def differs(self) -> bool:
        """Whether any request differed from the pin."""
        return any(agent.differences for agent in self.agents)


class Observation(Frozen):
    """The prompt, tools and model settings that one agent of the app sent, as a hook in shadow mode saw them."""

    agent: str
    is_main: bool
    sent: JsonObject
    """The data of `Instructions`. The prompt is as the app filled it, and so may be about one user."""
    slots: JsonObject = {}
    """The values that the app gave the hook for the turn's slots."""
    weight: list[int] = Field(default=[], exclude_if=not_)
    """Set if the gateway only guessed that this is the main agent. Of a session's guesses, the heaviest counts."""

    @property
    def instructions(self) -> Instructions:
        return Instructions.from_data(self.sent)


class TurnNotes(Frozen):
    """All that a ready-made hook stores with a turn when it ends."""

    report: TurnReport
    unhooked: bool = False
    slots: JsonObject = {}
    """The slots that were recovered from the app's own prompts."""
    observations: list[Observation] = []
