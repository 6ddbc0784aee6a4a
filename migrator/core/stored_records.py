"""Reads records that migrator itself has stored, ignoring unknown fields since a later release may have added them.

Files that a person writes are not read this way: there, an unknown key is a mistake.
"""

import json
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from migrator.core.values import JsonObject

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

M = TypeVar("M", bound=BaseModel)
D = TypeVar("D", bound="DataclassInstance")


def read_stored_model(kind: type[M], data: object) -> M:
    """Validates a stored record, ignoring unknown fields at any depth."""
    return kind.model_validate(data, extra="ignore")


def read_stored_json(kind: type[M], text: str) -> M:
    """Parses and validates a stored record. Python's parser is used, since it accepts half a surrogate pair."""
    return read_stored_model(kind, json.loads(text))


def read_stored_dataclass(kind: type[D], data: JsonObject) -> D:
    """Builds a dataclass from a stored record, ignoring unknown fields."""
    return kind(**{name: data[name] for name in field_names(kind) if name in data})


def fields_of(record: "DataclassInstance") -> JsonObject:
    """Returns a dataclass's fields by name, to be stored. Unlike `asdict`, it does not copy their values."""
    return {name: getattr(record, name) for name in field_names(record.__class__)}


@cache
def field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind))
