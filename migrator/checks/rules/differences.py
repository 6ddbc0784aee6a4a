"""Compares two JSON values field by field, be they a call's arguments or a reply."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from migrator.checks.rules.free_text import only_reworded
from migrator.core.values import JsonObject
from migrator.text import well_formed

ABSENT = object()
"""Stands for a key that one side does not have."""

_A_FILE = re.compile(r"(?:path|file|file_?name)$", re.IGNORECASE)
_FILE_CONTENT = ("content", "contents", "text", "body")
_UUID = re.compile(r"(?:[a-z]+[_-])*[\da-f]{8}(?:-[\da-z]{4}){3}-[\da-z]{12}", re.IGNORECASE)
_LONG_TOKEN = re.compile(r"(?:[A-Za-z]+[_-])*((?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16,128})")
_HEX = re.compile(r"[\da-f]+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_FEWEST_RANDOM_PIECES = 5
"""A random id has this many runs of letters or digits. AcmeHoldings2024 and 20240515T100000Z have fewer."""


@dataclass(frozen=True, slots=True)
class Difference:
    """One innermost value that differs between two JSON values. A side that lacks it has `ABSENT`."""

    key: str
    """The top-level key that it is under, if the whole is an object."""
    field: str
    was: object
    now: object
    schema: JsonObject
    """The schema of the object that has the field."""
    verbatim: bool
    """Whether it is the content of a file, in which every word counts."""

    @property
    def is_optional(self) -> bool:
        required = self.schema.get("required")
        return not (isinstance(required, list) and self.field in required)

    def is_harmless(self, known: Callable[[], str]) -> bool:
        """Return whether both values have the same effect. `known` gives the text that the model had seen."""
        if self.was is ABSENT:
            return self.is_optional and self._is_default(self.now)
        if self.now is ABSENT:
            return self.is_optional and self._is_default(self.was)
        if self.verbatim or not (isinstance(self.was, str) and isinstance(self.now, str)):
            return False
        if _looks_random(self.was) and _looks_random(self.now):
            seen = _normalized(known())
            return _normalized(self.was) not in seen and _normalized(self.now) not in seen
        return only_reworded(self.field, self.was, self.now)

    def _is_default(self, value: object) -> bool:
        default = part_of(self.schema, "properties", self.field).get("default")
        if default is None:
            return value in (None, "", [], {})
        return value is None or not any(differences(default, value))


def differences(was: object, now: object, schema: JsonObject | None = None) -> Iterator[Difference]:
    """Yield each innermost value that differs. It does not recurse, as a model can nest JSON to any depth."""
    names_a_file = isinstance(was, dict) and any(map(_A_FILE.search, was))
    # Each entry has the top-level key, the field, both values, and the schemas of their parent and of themselves.
    stack: list[tuple[str, str, object, object, JsonObject, JsonObject]] = []
    stack.append(("", "", was, now, {}, schema or {}))
    while stack:
        key, field, old, new, outer, own = stack.pop()
        if isinstance(old, dict) and isinstance(new, dict):
            for name in reversed(old | new):
                top = name if old is was else key
                inner = part_of(own, "properties", name)
                stack.append((top, name, old.get(name, ABSENT), new.get(name, ABSENT), own, inner))
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            for old_item, new_item in zip(reversed(old), reversed(new), strict=True):
                stack.append((key, field, old_item, new_item, outer, part_of(own, "items")))
        elif old is not new and (old != new or isinstance(old, bool) != isinstance(new, bool)):
            verbatim = names_a_file and field in _FILE_CONTENT
            yield Difference(well_formed(key), well_formed(field), old, new, outer, verbatim)


def by_key(found: Iterable[Difference]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each top-level key that differs, with a quote of what differs under it on each side."""
    groups: dict[str, list[Difference]] = {}
    for difference in found:
        groups.setdefault(difference.key, []).append(difference)
    for key, group in groups.items():
        original = ", ".join(_quote(each.field, each.was) for each in group)
        candidate = ", ".join(_quote(each.field, each.now) for each in group)
        yield key, {"original": original, "candidate": candidate}


def part_of(schema: JsonObject, *path: str) -> JsonObject:
    """Return the object at a path, or an empty one. A schema comes from the user, and may have any shape."""
    for name in path:
        part = schema.get(name)
        if not isinstance(part, dict):
            return {}
        schema = part
    return schema


def _quote(field: str, value: object) -> str:
    shown = "(not given)" if value is ABSENT else json.dumps(value, ensure_ascii=False)
    if field:
        shown = f"{field}={shown}"
    return well_formed(shown)


def _looks_random(value: str) -> bool:
    if token := _LONG_TOKEN.fullmatch(value):
        return bool(_HEX.fullmatch(token[1])) or len(_PIECE.findall(token[1])) >= _FEWEST_RANDOM_PIECES
    return bool(_UUID.fullmatch(value))


def _normalized(text: str) -> str:
    return text.lower().replace("-", "")
