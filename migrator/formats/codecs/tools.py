"""Converts tool definitions from any vendor's format to OpenAI's chat format."""

from collections.abc import Iterator

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_list, as_object, first_present, parse_if_json

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")


def decode_tools(raw: object) -> list[JsonObject]:
    """Convert a list of tool definitions. Raises ValueError.

    Tools that the vendor runs itself, such as a web search, do not exist in the chat format and are left out.
    """
    definitions = parse_if_json(raw)
    if not isinstance(definitions, list):
        raise ValueError("`tools` must be a list")
    tools: list[JsonObject] = []
    for number, definition in enumerate(definitions, 1):
        tools += _decode_tool(number, as_object(definition))
    return tools


def _decode_tool(number: int, tool: JsonObject) -> Iterator[JsonObject]:
    schema = first_present(tool, *_SCHEMA_KEYS)
    match tool:
        case {"function": {"name": str()}}:
            yield tool
        case {"function_declarations": declared} | {"functionDeclarations": declared}:
            yield from decode_tools(as_list(declared))
        case {"toolSpec": dict(spec)}:
            yield from _decode_tool(
                number, {**spec, "inputSchema": as_object(spec.get("inputSchema")).get("json")}
            )
        case {"name": str()} if schema or tool.get("type") in (None, "function", "custom"):
            function = {
                key: tool[key] for key in ("name", "description", "strict") if tool.get(key) is not None
            }
            if schema:
                function["parameters"] = parse_if_json(schema)
            decoded = {"type": "function", "function": function}
            if "annotations" in tool:
                decoded["annotations"] = tool["annotations"]
            yield decoded
        case _ if not tool or "function" in tool or tool.get("type") == "function":
            raise ValueError(f"tool {number} needs `function.name`")
