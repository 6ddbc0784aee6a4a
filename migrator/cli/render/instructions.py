"""Formats a set of instructions, agent by agent."""

from collections.abc import Iterator

from migrator.cli.render.layout import labelled
from migrator.core.instructions import Instructions
from migrator.views.instructions import agent_facts, shared_facts


def render_instructions(instructions: Instructions) -> Iterator[str]:
    """Yields the main agent's tools, model and prompt, and then each other agent's."""
    for label, text in shared_facts(instructions):
        yield from labelled(label, text)
    yield from _agent(instructions.name, instructions)
    for name, agent in instructions.agents.items():
        yield ""
        yield from _agent(name, agent)


def _agent(name: str, agent: Instructions) -> Iterator[str]:
    if name:
        yield from labelled("Agent", name)
    for label, text in agent_facts(agent):
        yield from labelled(label, text)
    yield from labelled("Prompt", agent.prompt or "the app's own")
