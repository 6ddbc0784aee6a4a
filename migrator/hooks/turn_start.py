"""Defines what the hook knows when a turn begins."""

import copy
from dataclasses import dataclass

from migrator.core.instructions import Instructions
from migrator.core.templates import starts_with_template
from migrator.store.tables.turns import TurnRecord


@dataclass(frozen=True, slots=True)
class TurnStart:
    """A turn that has begun. Its instructions are shared with other turns, so they must not be edited."""

    turn: TurnRecord
    pinned: Instructions | None
    """The pin's instructions or else the fallback, with their slots unfilled. None if there is neither."""
    handover: str
    known: tuple[Instructions, ...]
    """The instructions that the app or the session may have had, the pinned ones first."""
    before_default: bool = False
    """Whether the store answered that the session has no pin, and its target no default."""

    def served(self) -> Instructions:
        """Returns the instructions with their slots filled, as a copy that the app may edit."""
        return copy.deepcopy(self.pinned or Instructions("")).served(self.turn.context, self.handover)

    @property
    def known_prompts(self) -> list[str]:
        """Returns every agent's prompt in the known instructions."""
        agents = (agent for known in self.known for agent in (known, *known.agents.values()))
        return [agent.prompt for agent in agents if agent.prompt]

    def is_copy_of_prompt(self, text: str) -> bool:
        """Whether the text is a known prompt, with or without notes after it."""
        return any(starts_with_template(prompt, text) for prompt in self.known_prompts)
