"""Chooses among the functions in a request, and redefines them. Tools that the vendor defines stay as they are."""

from collections.abc import Iterator, Sequence

from migrator.core.instructions import tool_name
from migrator.core.values import JsonObject
from migrator.formats.codecs.tools import decode_tools
from migrator.gateway.wire.shapes import RequestShape, objects_in
from migrator.gateway.wire.tool_names import RenamedTools
from migrator.hooks.agent_changes import ServedTool


def serve_tools(shape: RequestShape, served: Sequence[ServedTool]) -> list[JsonObject]:
    """Leaves the request with the served functions only, and returns the definitions that it removed."""
    by_own_name = {tool.own_name: tool for tool in served}
    kept: list[JsonObject] = []
    removed = []
    for tool in objects_in(shape.body.get("tools")):
        is_function = bool(decode_tools([tool]))
        if is_function and tool_name(tool) not in by_own_name:
            removed.append(tool)
            if kept and "cache_control" in tool and not kept[-1].get("defer_loading"):
                kept[-1].setdefault("cache_control", tool["cache_control"])
            continue
        if is_function and by_own_name[tool_name(tool)].is_changed:
            _redefine(tool.get("function", tool), by_own_name[tool_name(tool)], shape.schema_key)
        kept.append(tool)
    if removed:
        shape.body["tools"] = kept
    return removed


def _redefine(function: JsonObject, served: ServedTool, schema_key: str) -> None:
    function.update({key: served.function[key] for key in ("name", "description") if key in served.function})
    schema = served.function.get("parameters")
    if not schema or schema == function.get(schema_key):
        return
    function[schema_key] = schema
    if function.get("strict") and not _is_strict(schema, all_required=schema_key == "parameters"):
        function["strict"] = False
    if served.own_arguments:
        for_model = {own: name for name, own in served.own_arguments.items()}
        for example in objects_in(function.get("input_examples")):
            renamed = {for_model.get(key, key): value for key, value in example.items()}
            example.clear()
            example.update(renamed)


def _is_strict(schema: JsonObject, *, all_required: bool) -> bool:
    """Whether strict mode takes the schema: every object is closed and, for OpenAI, requires all its properties."""
    if schema.get("type") == "object" or "properties" in schema:
        optional = set(schema.get("properties", ())).difference(schema.get("required", ()))
        if schema.get("additionalProperties") is not False or (all_required and optional):
            return False
    return all(_is_strict(inner, all_required=all_required) for inner in _inner_schemas(schema))


def _inner_schemas(schema: JsonObject) -> Iterator[JsonObject]:
    yield from objects_in([schema.get("items")])
    for key in ("anyOf", "oneOf", "allOf"):
        yield from objects_in(schema.get(key))
    for key in ("properties", "$defs", "definitions"):
        yield from objects_in(list(schema.get(key, {}).values()))


def rename_choice(body: JsonObject, names: RenamedTools) -> None:
    """Renames the tools that `tool_choice` forces or allows."""
    for choice in objects_in([body.get("tool_choice")]):
        for named in (choice, *objects_in(choice.get("allowed_tools", choice).get("tools"))):
            names.rename_tool(named.get("function", named))


def free_choice(body: JsonObject, removed: list[JsonObject]) -> None:
    """Takes the removed tools out of `tool_choice`. If it named no other, the model chooses."""
    choice = body.get("tool_choice")
    if not isinstance(choice, dict):
        return
    gone = set(map(tool_name, removed)).difference(map(tool_name, objects_in(body.get("tools"))))
    if choice.get("type") == "allowed_tools":
        allowed = choice.get("allowed_tools", choice)
        allowed["tools"] = [tool for tool in objects_in(allowed.get("tools")) if tool_name(tool) not in gone]
        if not allowed["tools"]:
            body["tool_choice"] = "none"  # the app allowed none of those that are left
    elif tool_name(choice) in gone and choice.get("type") == "tool":
        del choice["name"]
        choice["type"] = "auto"
    elif tool_name(choice) in gone:
        body["tool_choice"] = "auto"
