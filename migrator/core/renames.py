"""Says what follows from renaming a tool, for its arguments and for whether it changes state."""

from collections.abc import Iterable

from migrator.core.instructions import Instructions, read_only_tools, tool_annotations, tool_name
from migrator.core.values import JsonObject


def argument_names(tool: JsonObject) -> list[str]:
    """Returns the names of the arguments that a tool definition declares."""
    match tool.get("function", tool):
        case {"parameters": {"properties": dict(properties)}}:
            return list(properties)
    return []


def read_only_across(old: Instructions, new: Instructions, listed: Iterable[str] = ()) -> frozenset[str]:
    """Returns the tools that change no state, under every name that they have had.

    A renamed tool keeps its status, unless its new definition says `readOnlyHint: false`.
    """
    names = set(read_only_tools(new, old, listed=listed))
    said_to_write = {
        tool_name(tool)
        for tool in new.tools_of_all_agents
        if tool_annotations(tool).get("readOnlyHint") is False
    }
    for rename in new.renames:
        if rename.old in names and rename.new not in said_to_write:
            names.add(rename.new)
    in_use = set(map(tool_name, new.tools_of_all_agents))
    for rename in reversed(new.renames):
        if rename.new in names and rename.old not in in_use:
            names.add(rename.old)
    return frozenset(names)
