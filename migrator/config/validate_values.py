"""Refuses slot defaults and fixtures that would reach the model as something other than what was written."""

import json
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML

from migrator.config.document import Document, KeyPath
from migrator.core.instructions import Instructions, tool_name
from migrator.core.renames import argument_names
from migrator.core.tool_policy import Fixture
from migrator.core.values import JsonObject

_QUOTE_IT = "Put it in quotes."


def validate_slot_defaults(document: Document, defaults: JsonObject) -> None:
    """Raise InputError for a default that is left blank, or is a number that a prompt would spell another way."""
    for name, value in defaults.items():
        if value is None:
            raise document.error(["slots", name], f"the slot `{name}` has no value", 'For no text, write "".')
    if defaults:
        _check_numbers(document, ["slots"], (int, float))


def validate_fixtures(document: Document, fixtures: list[Fixture], instructions: Instructions) -> None:
    """Raise InputError for a fixture that no call to its tool could fit, or with an id that YAML reads as a number."""
    if fixtures:
        _check_numbers(document, ["tools", "fixtures"], (int,))  # as JSON, 1.10 and 1.1 are the same
    for index, fixture in enumerate(fixtures):
        tools = [tool for tool in instructions.tools_of_all_agents if tool_name(tool) == fixture.tool]
        if not tools or not all(map(argument_names, tools)):
            continue
        known = {name for tool in tools for name in argument_names(tool)}
        for name, value in fixture.arguments.items():
            key_path: KeyPath = ["tools", "fixtures", index, "arguments", name]
            if name not in known:
                hint = f"Its arguments are: {', '.join(sorted(known))}."
                raise document.error(key_path, f"`{fixture.tool}` has no argument `{name}`", hint)
            if isinstance(value, int | float) and all(_takes_text(tool, name) for tool in tools):
                cause = f"`{name}` of `{fixture.tool}` is text, so no call would fit {json.dumps(value)}"
                raise document.error(key_path, cause, _QUOTE_IT)


def _takes_text(tool: JsonObject, argument: str) -> bool:
    schema = tool["function"]["parameters"]["properties"].get(argument)
    return isinstance(schema, dict) and schema.get("type") == "string"


def _check_numbers(document: Document, under: KeyPath, kinds: tuple[type, ...]) -> None:
    """Refuse a number of these kinds that loses its spelling, as 007 does. `document` must be a whole file."""
    as_text = YAML(typ="base").load(document.text)
    for key_path, value, written in _scalars(document.data, as_text, ()):
        is_meant = list(key_path[: len(under)]) == list(under) and type(value) in kinds
        if is_meant and json.dumps(value) != written:
            cause = f"{written} would be read as {json.dumps(value)}"
            raise document.error(key_path, cause, _QUOTE_IT)


def _scalars(value: Any, written: Any, key_path: KeyPath) -> Iterator[tuple[KeyPath, object, str]]:
    """Yield each single value, with the text that the file has in its place."""
    match value, written:
        case dict(), dict():
            for key in filter(written.__contains__, value):
                yield from _scalars(value[key], written[key], (*key_path, key))
        case list(), list():
            for index, (item, text) in enumerate(zip(value, written, strict=False)):
                yield from _scalars(item, text, (*key_path, index))
        case _, str():
            yield key_path, value, written
