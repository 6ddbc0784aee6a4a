"""Translates tool calls between the names that a tool has had."""

from migrator.core.values import JsonObject


def argument_names(tool: JsonObject) -> list[str]:
    """Returns the names of the arguments that a tool definition declares."""
    match tool.get("function", tool):
        case {"parameters": {"properties": dict(properties)}}:
            return list(properties)
    return []
