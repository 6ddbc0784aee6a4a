"""Tool definitions, from any vendor's shape to OpenAI's chat shape."""

from collections.abc import Iterator

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import first
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import parse_if_json

_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")


def decode_tools(raw: object) -> list[JsonObject]:
    """Those that the vendor runs itself, such as a web search, have no chat shape and are left out."""
    if not isinstance(listed := parse_if_json(raw), list):
        raise ValueError("`tools` must be a list")
    return [decoded for number, tool in enumerate(listed, 1) for decoded in _decode(number, fields(tool))]


def _decode(number: int, tool: JsonObject) -> Iterator[JsonObject]:
    schema = first(tool, *_SCHEMAS)
    match tool:
        case {"function": {"name": str()}}:
            yield tool
        case {"function_declarations": declared} | {"functionDeclarations": declared}:
            yield from decode_tools(items(declared))
        case {"toolSpec": dict(spec)}:
            yield from _decode(number, {**spec, "inputSchema": fields(spec.get("inputSchema")).get("json")})
        case {"name": str()} if schema or tool.get("type") in (None, "function", "custom"):
            function = {
                key: tool[key] for key in ("name", "description", "strict") if tool.get(key) is not None
            }
            function |= {"parameters": parse_if_json(schema)} if schema else {}
            annotations = {"annotations": tool["annotations"]} if "annotations" in tool else {}
            yield {"type": "function", "function": function, **annotations}
        case _ if not tool or "function" in tool or tool.get("type") == "function":
            raise ValueError(f"tool {number} needs `function.name`")
