"""Reads text, YAML and TOML files, and reports each mistake in them with its file and line."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from migrator.config.bounded_yaml import ExpansionError, load_yaml
from migrator.core.errors import InputError

M = TypeVar("M", bound=BaseModel)
KeyPath = Sequence[str | int]
"""The keys and list indexes that lead to a value, such as `["steps", 0]`."""

MAX_BYTES = 10_000_000
_MAX_ERRORS_SHOWN = 10
_NOT_TEXT = "this is not UTF-8 or UTF-16 text; save it as UTF-8"
_SPECIAL_SPACE = re.compile(r"^(?:[^#\n:=]*[:=] ?)?[ \t]*[\u00a0\u2000-\u200b\u3000]", re.MULTILINE)
_TOML_TABLE_OR_KEY = re.compile(r"\s*(?:\[+(?P<table>[^\]]+)\]|(?P<key>[^=#\[]+)=)")


def read_text(path: Path) -> str:
    """Read a UTF-8, UTF-16 or UTF-32 file, and turn every kind of line end into a line feed."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError.at(path, None, f"is larger than {MAX_BYTES // 1_000_000} MB")
    return decode_text(data, path)


def decode_text(data: bytes, path: Path) -> str:
    """Do the same as `read_text`, for a file whose bytes have been read."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError.at(path, line, _NOT_TEXT) from None
    if "\0" in text:
        raise InputError.at(path, None, _NOT_TEXT)
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True, slots=True)
class Document:
    """A parsed YAML or TOML file that can tell on which line each of its values is."""

    path: Path
    data: Any
    line_of: Callable[[KeyPath], int]
    text: str = ""
    """The whole file, if it is YAML and this is not a section of it."""

    def error(self, key_path: KeyPath, cause: str, hint: str = "") -> InputError:
        """Build an error that names this file and the line of the value at `key_path`."""
        return InputError.at(self.path, self.line_of(key_path), cause, hint=hint)

    def section(self, key: str) -> "Document":
        """Return the mapping under `key` as a document whose errors still name the right line of this file."""
        inner = self.data.get(key) if isinstance(self.data, dict) else None
        if not isinstance(inner, dict):
            raise self.error([key], f"`{key}` is missing, or does not contain keys and values")
        return Document(self.path, inner, lambda key_path: self.line_of([key, *key_path]))

    def validate(self, model: type[M]) -> M:
        """Build `model` from the data, or raise an InputError that lists the mistakes by line."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            # A misspelt key also shows up as a missing one, which is no help.
            faults = [fault for fault in error.errors() if fault["type"] != "missing"] or error.errors()
            lines = [str(self._explain(fault, model)) for fault in faults[:_MAX_ERRORS_SHOWN]]
            raise InputError("\n".join(lines)) from None

    def _explain(self, fault: ErrorDetails, model: type[BaseModel]) -> InputError:
        """Reword one of pydantic's errors for the person who wrote the file."""
        key_path = [part for part in fault["loc"] if not str(part).startswith("<")]  # without union tags
        name = ".".join(str(part) for part in key_path if isinstance(part, str))
        match fault["type"]:
            case "extra_forbidden":
                cause = _describe_unknown_key(model, key_path)
            case "unknown_name":
                given = fault["input"]
                if isinstance(given, dict):
                    given = next(iter(given), "")
                cause = _describe_unknown("step", str(given), fault["ctx"]["known"].split(", "))
            case "missing":
                cause = f"`{name}` is missing"
            case "model_type" | "dict_type":
                cause = f"{name or 'the file'} should contain keys and values"
            case _:
                message = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
                cause = f"{name}: {message}" if name else message
        return self.error(key_path, cause)


def _describe_unknown_key(model: type[BaseModel], key_path: KeyPath) -> str:
    """Name the section that a key belongs in, if it is only one level too high, and else the nearest known key."""
    key = str(key_path[-1])
    siblings = _sibling_keys(model, key_path)
    homes = [one for one in siblings if key in _sibling_keys(model, [*key_path[:-1], one, key])]
    if len(homes) == 1:
        return f"unknown key `{key}`; it belongs under `{homes[0]}`"
    return _describe_unknown("key", key, siblings)


def _describe_unknown(what: str, word: str, known: list[str]) -> str:
    cause = f"unknown {what} `{word}`"
    if nearest := get_close_matches(word.lower(), known, 1, cutoff=0):
        cause += f"; the nearest known {what} is `{nearest[0]}`"
    return cause


def _sibling_keys(model: type[BaseModel], key_path: KeyPath) -> list[str]:
    """List the keys that `model` allows in the mapping that contains `key_path`."""
    root = model.model_json_schema()

    def variants(schema: object) -> Iterator[dict[str, Any]]:
        if not isinstance(schema, dict):
            return
        yield schema
        if reference := schema.get("$ref"):
            yield from variants(root["$defs"][reference.rpartition("/")[2]])
        for variant in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from variants(variant)

    schemas = list(variants(root))
    for part in key_path[:-1]:
        inner = (
            s.get("items") or s.get("properties", {}).get(part) or s.get("additionalProperties")
            for s in schemas
        )
        schemas = [variant for schema in inner for variant in variants(schema)]
    return [key for schema in schemas for key in schema.get("properties", ())]


def _special_space_hint(text: str) -> str:
    """Point to a no-break or other special space, the usual cause of an error on a line that looks right."""
    found = _SPECIAL_SPACE.search(text)
    if not found:
        return ""
    line = text.count("\n", 0, found.end()) + 1
    return f"Line {line} has a no-break or other special space. Type an ordinary one in its place."


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Document:
    try:
        tree = load_yaml(text)
        return Document(path, _to_json_values(tree), partial(_yaml_line, tree), text)
    except ExpansionError as error:
        raise InputError.at(path, error.line, str(error)) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else None
        hint = _special_space_hint(text)
        raise InputError.at(path, line, f"not valid YAML: {error.problem}", hint=hint) from None
    except RecursionError:
        raise InputError.at(path, None, "is nested too deeply") from None
    except (YAMLError, ValueError, TypeError, LookupError) as error:
        problem = str(error).partition("\n")[0]
        raise InputError.at(path, None, f"not valid YAML: {problem}") from None


def _to_json_values(node: object) -> Any:
    """Convert ruamel.yaml's own types to plain JSON values."""
    if isinstance(node, dict):
        return {str(key): _to_json_values(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_to_json_values(item) for item in node]
    if isinstance(node, date):
        return node.isoformat()
    for kind in (bool, int, float, str):
        if isinstance(node, kind):
            return kind(node)
    if node is not None:
        raise ValueError("tags are not supported")
    return None


def _yaml_line(node: Any, key_path: KeyPath) -> int:
    """Find the line of the value at `key_path`, or of its nearest parent that exists."""
    line = 0
    for part in key_path:
        try:
            position = node.lc.data[part]
            node = node[part]
            line = position[0]
        except (AttributeError, LookupError, TypeError):
            break
    return line + 1


def read_toml(path: Path) -> Document:
    text = read_text(path)
    try:
        return Document(path, tomllib.loads(text), partial(_toml_line, text))
    except tomllib.TOMLDecodeError as error:
        problem, _, where = str(error).partition(" (at ")
        number = re.search(r"\d+", where)  # there is none in "at end of document"
        line = int(number[0]) if number else len(text.splitlines())
        hint = _special_space_hint(text)
        raise InputError.at(path, line, f"not valid TOML: {problem.lower()}", hint=hint) from None
    except RecursionError:
        raise InputError.at(path, None, "is nested too deeply") from None


def _toml_line(text: str, key_path: KeyPath) -> int:
    """Find the first line whose table and key match the most of `key_path`. tomllib keeps no positions."""
    best_line = 1
    best_length = 0
    table: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        match = _TOML_TABLE_OR_KEY.match(line)
        if not match:
            continue
        keys = [key.strip(" \t\"'") for key in (match["table"] or match["key"]).split(".")]
        if match["table"]:
            table = keys
        else:
            keys = table + keys
        length = min(len(keys), len(key_path))
        if length > best_length and keys[:length] == list(key_path[:length]):
            best_line = number
            best_length = length
    return best_line
