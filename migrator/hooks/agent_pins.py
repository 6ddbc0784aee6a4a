"""Finds each agent's part of a turn's pin, and fills its slots with values recovered from the app's own prompts."""

import threading
from dataclasses import replace

from migrator.core.instructions import Instructions
from migrator.core.templates import AmbiguousSlotsError, fits, recover_slots, slot_names
from migrator.core.values import JsonObject
from migrator.hooks.agent_changes import AppAgent
from migrator.hooks.log_once import warn_once
from migrator.hooks.turn_start import TurnStart


class AgentPins:
    """What one turn's pin holds for each agent. Any thread may use it."""

    def __init__(self, start: TurnStart) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._recovered: JsonObject = {}

    @property
    def recovered_slots(self) -> JsonObject:
        """Returns the slots that have been recovered so far, without those that the app gave."""
        with self._lock:
            return {
                name: value for name, value in self._recovered.items() if name not in self._start.turn.context
            }

    def add_recovered(self, slots: JsonObject) -> None:
        """Takes in the slots that another process recovered earlier in the turn."""
        with self._lock:
            self._recovered |= slots

    def template_for(self, agent: AppAgent) -> Instructions | None:
        """Returns the agent's pinned instructions with their slots unfilled, or None if the pin does not name it."""
        pinned = self._start.pinned
        part = pinned and _part_of(pinned, agent)
        if pinned is None or part is None:
            return None
        return replace(part, agents={}, slot_defaults=pinned.slot_defaults, renames=pinned.renames)

    def served_to(self, agent: AppAgent) -> Instructions | None:
        """Returns the agent's pinned instructions with their slots filled, or None if the pin does not name it."""
        template = self.template_for(agent)
        if template is None or not template.prompt:
            return template
        values = self._slot_values(agent)
        if template.slots - values.keys() and fits(template.prompt, agent.own.prompt):
            # The app has filled this very template. Its text is now data, and must not be filled again.
            template = replace(template, prompt=agent.own.prompt, slot_defaults={})
            values = {}
        return template.served(values, self._start.handover)

    def unfilled_slots(self, agent: AppAgent) -> frozenset[str]:
        """Returns the slots that have no value, if the agent has a prompt of its own to fall back on."""
        if self._start.pinned is None or not self._start.pinned.slots:
            return frozenset()
        template = self.template_for(agent)
        if template is None or not agent.own.prompt or fits(template.prompt, agent.own.prompt):
            return frozenset()
        return template.required_slots.difference(self._slot_values(agent))

    def _slot_values(self, agent: AppAgent) -> JsonObject:
        """Returns the slots that the app gave, and those that can be recovered from the agent's own prompt."""
        recovered = self._recover_slots(agent)
        with self._lock:
            self._recovered |= recovered
            return self._recovered | self._start.turn.context

    def _recover_slots(self, agent: AppAgent) -> dict[str, str]:
        parts = (_part_of(known, agent) for known in self._start.known)
        # A stored prompt that the app had filled fits too, but has no slots to give.
        templates = sorted(filter(None, parts), key=lambda known: not slot_names(known.prompt))
        problem = "it fits no prompt that the store has"
        for known in templates:
            try:
                recovered = recover_slots(known.prompt, agent.own.prompt)
            except AmbiguousSlotsError as error:
                problem = str(error)
                continue
            if recovered is not None:
                return recovered
        if agent.is_dynamic and not self._start.turn.context:
            warn_once(
                f"The app builds the prompt of {agent.name} for each turn, but its slots cannot be recovered:"
                f" {problem}. Adopt a template that fits it, or give the hook `slots`."
            )
        return {}


def _part_of(instructions: Instructions, agent: AppAgent) -> Instructions | None:
    if agent.is_main:
        return instructions
    return instructions.agents.get(agent.name)
