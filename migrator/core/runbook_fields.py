"""Defines the kinds of value that several keys of a runbook take."""

from typing import Annotated

from pydantic import (
    Field,
    StringConstraints,
)

NonBlankText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
CauseId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, to_lower=True)]
Score = Annotated[float, Field(ge=0, le=1, strict=True)]
Count = Annotated[int, Field(ge=1, strict=True)]


def as_text_list(value: object) -> object:
    """Wraps a single item in a list, and turns whole numbers into text, since YAML reads `30` as a number."""
    items = value if isinstance(value, list) else [value]
    return [str(item) if type(item) is int else item for item in items]
