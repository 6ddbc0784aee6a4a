"""A settings file whose mistakes can be pointed to by line."""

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
Place = Sequence[str | int]

MAX_BYTES = 10_000_000
_NOT_TEXT = "this is not UTF-8 or UTF-16 text; save it as UTF-8"


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError.at(path, None, f"is larger than {MAX_BYTES // 1_000_000} MB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError.at(path, data.count(b"\n", 0, error.start) + 1, _NOT_TEXT) from None
    if "\0" in text:
        raise InputError.at(path, None, _NOT_TEXT)
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True, slots=True)
class Document:
    path: Path
    data: Any
    line_of: Callable[[Place], int]

    def error(self, place: Place, cause: str, hint: str = "") -> InputError:
        return InputError.at(self.path, self.line_of(place), cause, hint=hint)

    def part(self, key: str) -> "Document":
        """What is under `key`, with its mistakes still pointed to in this file."""
        if not isinstance(self.data, dict) or not isinstance(inner := self.data.get(key), dict):
            raise self.error([key], f"`{key}` is missing, or does not hold keys and values")
        return Document(self.path, inner, lambda place: self.line_of([key, *place]))

    def validate(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            # A misspelt key also shows up as a missing one, which is no help.
            faults = [fault for fault in error.errors() if fault["type"] != "missing"] or error.errors()
            raise InputError("\n".join(str(self._explain(fault, model)) for fault in faults[:10])) from None

    def _explain(self, fault: ErrorDetails, model: type[BaseModel]) -> InputError:
        place = [part for part in fault["loc"] if not str(part).startswith("<")]  # without union tags
        name = ".".join(str(part) for part in place if isinstance(part, str))
        match fault["type"]:
            case "extra_forbidden":
                cause = _unknown("key", str(place[-1]), _keys_beside(model, place))
            case "unknown_name":
                given = fault["input"]
                word = str(next(iter(given), "") if isinstance(given, dict) else given)
                cause = _unknown("step", word, fault["ctx"]["known"].split(", "))
            case "missing":
                cause = f"`{name}` is missing"
            case "model_type" | "dict_type":
                cause = f"{name or 'the file'} should hold keys and values"
            case _:
                message = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
                cause = f"{name}: {message}" if name else message
        return self.error(place, cause)


def _unknown(what: str, word: str, known: list[str]) -> str:
    nearest = get_close_matches(word.lower(), known, 1, cutoff=0)
    return f"unknown {what} `{word}`" + (f"; the nearest known {what} is `{nearest[0]}`" if nearest else "")


def _keys_beside(model: type[BaseModel], place: Place) -> list[str]:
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
    for part in place[:-1]:
        inner = (
            s.get("items") or s.get("properties", {}).get(part) or s.get("additionalProperties")
            for s in schemas
        )
        schemas = [variant for schema in inner for variant in variants(schema)]
    return [key for schema in schemas for key in schema.get("properties", ())]


def _unseen(text: str) -> str:
    """The usual cause of an error on a line that looks right."""
    if found := re.search(r"^(?:[^#\n:=]*[:=] ?)?[ \t]*[\u00a0\u2000-\u200b\u3000]", text, re.MULTILINE):
        line = text.count("\n", 0, found.end()) + 1
        return f"Line {line} has a no-break or other special space. Type an ordinary one in its place."
    return ""


def read_yaml(path: Path) -> Document:
    text = read_text(path)
    try:
        tree = load_yaml(text)
        return Document(path, _plain(tree), partial(_yaml_line, tree))
    except ExpansionError as error:
        raise InputError.at(path, error.line, str(error)) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise InputError.at(
            path, mark.line + 1 if mark else None, f"not valid YAML: {error.problem}", hint=_unseen(text)
        ) from None
    except RecursionError:
        raise InputError.at(path, None, "is nested too deeply") from None
    except (YAMLError, ValueError, TypeError, LookupError) as error:
        raise InputError.at(path, None, f"not valid YAML: {str(error).partition(chr(10))[0]}") from None


def _plain(node: object) -> Any:
    """The parser's own types, which remember their lines, as plain JSON values."""
    if isinstance(node, dict):
        return {str(key): _plain(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_plain(item) for item in node]
    if isinstance(node, date):
        return node.isoformat()
    for kind in (bool, int, float, str):
        if isinstance(node, kind):
            return kind(node)
    if node is not None:
        raise ValueError("tags are not supported")
    return None


def _yaml_line(node: Any, place: Place) -> int:
    line = 0
    for part in place:
        try:
            line, node = node.lc.data[part][0], node[part]
        except (AttributeError, LookupError, TypeError):
            break
    return line + 1


def read_toml(path: Path) -> Document:
    text = read_text(path)
    try:
        return Document(path, tomllib.loads(text), partial(_toml_line, text))
    except tomllib.TOMLDecodeError as error:
        problem, _, where = str(error).partition(" (at ")
        line = int(found[0]) if (found := re.search(r"\d+", where)) else len(text.splitlines())
        raise InputError.at(path, line, f"not valid TOML: {problem.lower()}", hint=_unseen(text)) from None
    except RecursionError:
        raise InputError.at(path, None, "is nested too deeply") from None


def _toml_line(text: str, place: Place) -> int:
    """tomllib keeps no positions, so this finds the line that spells the most of `place`."""
    best = (0, -1)
    table: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not (match := re.match(r"\s*(?:\[+([^\]]+)\]|([^=#\[]+)=)", line)):
            continue
        keys = [key.strip(" \t\"'") for key in (match[1] or match[2]).split(".")]
        spelled = keys if match[1] else table + keys
        table = keys if match[1] else table
        if all(ours == theirs for ours, theirs in zip(spelled, place, strict=False)):
            best = max(best, (min(len(spelled), len(place)), -number))
    return -best[1]
