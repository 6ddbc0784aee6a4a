"""Says what follows from renaming a tool, for its arguments and for whether it changes state."""

from collections.abc import Container, Iterable, Iterator, Sequence

from migrator.core.instructions import Instructions, ToolRename, read_only_tools, tool_annotations, tool_name
from migrator.core.values import JsonObject


def argument_names(tool: JsonObject) -> list[str]:
    """Returns the names of the arguments that a tool definition declares."""
    match tool.get("function", tool):
        case {"parameters": {"properties": dict(properties)}}:
            return list(properties)
    return []


def own_name(name: str, renames: Sequence[ToolRename], app_tools: Container[str]) -> str | None:
    """Returns the newest of a tool's names that the app has, or None if it has none of them."""
    names = [name, *(rename.old for rename in _renames_leading_to(name, renames))]
    return next((one for one in names if one in app_tools), None)


def own_argument(
    tool: str, argument: str, renames: Sequence[ToolRename], taken: Container[str]
) -> str | None:
    """Returns the newest of an argument's names that the app's tool takes, or None if it takes none of them."""
    names = [argument]
    for rename in _renames_leading_to(tool, renames):
        names += [old for old, new in rename.arguments.items() if new == names[-1]]
    return next((name for name in names if name in taken), None)


def _renames_leading_to(name: str, renames: Sequence[ToolRename]) -> Iterator[ToolRename]:
    """Yields the renames that gave a tool this name, newest first."""
    for rename in reversed(renames):
        if rename.new == name:
            yield rename
            name = rename.old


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
