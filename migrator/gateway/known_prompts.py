"""Knows the prompts of one target, and which agent each belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass

from migrator.core.instructions import Instructions
from migrator.core.sessions import Pin
from migrator.hooks.first_pins import default_history
from migrator.store import Tx
from migrator.store.tables.run_instructions import RunInstructionsTable


@dataclass(frozen=True, slots=True)
class PromptOwner:
    """The agent that has some prompt."""

    name: str | None
    """The agent's name, or None for the main agent."""
    instructions: Instructions
    """The instructions, of all the agents, in which the prompt was found."""

    def part_of(self, instructions: Instructions) -> Instructions:
        """Returns what some instructions hold for this agent."""
        if self.name is None:
            return instructions
        return instructions.agents.get(self.name, Instructions(""))


def agents_by_prompt(known: Iterable[Instructions]) -> dict[str, PromptOwner]:
    """Returns the agent of each prompt. Where several have the same, a main agent and then the earliest counts."""
    main: dict[str, PromptOwner] = {}
    others: dict[str, PromptOwner] = {}
    for instructions in known:
        main.setdefault(instructions.prompt, PromptOwner(None, instructions))
        for name, agent in instructions.agents.items():
            others.setdefault(agent.prompt, PromptOwner(name, instructions))
    return {prompt: agent for prompt, agent in (others | main).items() if prompt}


class KnownPrompts:
    """The prompts of a target's defaults and runs, as they were when they were last read.

    Other instructions in the store do not count. They may be another target's, whose requests must not get this
    one's pin.
    """

    def __init__(self, target: str) -> None:
        self.agents: dict[str, PromptOwner] = {}
        self.defaults: list[tuple[Pin, Instructions]] = []
        """The target's default and those that it replaced, newest first."""
        self._target = target
        self._read_at: tuple[Pin | None, int] | None = None

    @property
    def were_read(self) -> bool:
        """Whether the store has been read. It has not if this replica started in an outage that still lasts."""
        return self._read_at is not None

    @property
    def nothing_is_adopted(self) -> bool:
        """Whether the store has been read, and the target has no default."""
        return self.were_read and not self.defaults

    def refresh(self, tx: Tx) -> None:
        """Reads the prompts again if they may have changed."""
        of_runs = RunInstructionsTable(tx.sql)
        version = tx.pins.default(self._target), of_runs.count()
        if version == self._read_at:
            return
        defaults = [(pin, tx.instructions.get(pin.digest)) for pin, _ in default_history(tx, self._target)]
        self.agents = agents_by_prompt([*(one for _, one in defaults), *of_runs.of_target(self._target)])
        self.defaults = defaults
        self._read_at = version

    def adopted_tools(self, agent: PromptOwner) -> set[str]:
        """Returns the names of the tools that the app had for an agent before any run."""
        if not self.defaults:
            return set()
        _, adopted = self.defaults[-1]
        return agent.part_of(adopted).tool_names

    def latest_default_with(self, prompt: str) -> Pin | None:
        """Returns the latest default in which some agent has this prompt."""
        return next((pin for pin, one in self.defaults if prompt in agents_by_prompt([one])), None)
