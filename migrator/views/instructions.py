"""Words the parts of instructions other than their prompts, for commands and the console alike."""

from collections.abc import Iterator
from dataclasses import replace

from migrator.core.instructions import Instructions, ToolRename

Fact = tuple[str, str]
"""A label, and the text that goes beside it."""


def agent_facts(agent: Instructions) -> Iterator[Fact]:
    """Yields one agent's tools, and its model if the instructions set one."""
    no_names = "all removed" if agent.no_tools else "none"
    yield "Tools", ", ".join(sorted(agent.tool_names)) or no_names
    if agent.model:
        yield "Model", ", ".join(f"{key}={value}" for key, value in agent.model.items())


def shared_facts(instructions: Instructions) -> Iterator[Fact]:
    """Yields the slot defaults and the renamed tools, which apply to every agent."""
    if instructions.slot_defaults:
        yield "Slots", ", ".join(f"{slot}={value}" for slot, value in instructions.slot_defaults.items())
    if instructions.renames:
        yield "Renamed", ", ".join(map(describe_rename, instructions.renames))


def with_handover(instructions: Instructions, handover: str) -> Instructions:
    """Returns the instructions with a session's handover note after each prompt, and with no slot filled."""
    noted = replace(instructions, slot_defaults={}).served({}, handover)
    return replace(noted, slot_defaults=instructions.slot_defaults)


def describe_rename(rename: ToolRename) -> str:
    """Returns such as "find -> search (q -> query)"."""
    text = rename.old
    if rename.new != rename.old:
        text += f" -> {rename.new}"
    if rename.arguments:
        text += f" ({', '.join(f'{old} -> {new}' for old, new in rename.arguments.items())})"
    return text
