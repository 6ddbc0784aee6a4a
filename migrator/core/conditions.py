"""Parses and evaluates a condition on a number, such as `< 0.01`."""

import math
import operator
import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_NUMBER = r"-?(?:[0-9]{1,30}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"
_CONDITION = rf" *({'|'.join(_COMPARISONS)}) *({_NUMBER}|true|false) *"


@dataclass(frozen=True, slots=True)
class Condition:
    """A comparison with a fixed number, which is kept as it was written."""

    comparison: str
    written: str

    @property
    def threshold(self) -> float:
        if self.written in _TRUTH_VALUES:
            return _TRUTH_VALUES[self.written]
        return float(self.written)

    def is_met_by(self, value: float) -> bool:
        return bool(_COMPARISONS[self.comparison](value, self.threshold))

    def overlaps(self, other: "Condition") -> bool:
        """Whether any value meets both conditions. If one does, so does a threshold or a value next to it."""
        thresholds = (self.threshold, other.threshold)
        neighbours = [math.nextafter(one, towards) for one in thresholds for towards in (-math.inf, math.inf)]
        return any(self.is_met_by(value) and other.is_met_by(value) for value in (*thresholds, *neighbours))

    def __str__(self) -> str:
        return f"{self.comparison} {self.written}"


def parse_condition(value: object) -> Condition:
    match = re.fullmatch(_CONDITION, str(value))
    if not match:
        raise ValueError('expected <, <=, >, >=, == or != and then a number, in quotes, such as "< 0.01"')
    return Condition(match[1], match[2])


WrittenCondition = Annotated[
    Condition,
    PlainValidator(parse_condition),
    PlainSerializer(str),
    WithJsonSchema({"type": "string", "pattern": f"^{_CONDITION}$"}),
]
"""The type of a pydantic field that reads a condition as a runbook writes it, and writes it back."""
