"""Parses the durations, shares and counts in a runbook, such as `10m`, `5%` and `20`."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,6})?"
_DURATION_PART = rf"({_NUMBER}) *(ms|s|m|h|d|w) *"
_PERCENT = rf"({_NUMBER}) *%"
_MAX_SECONDS = 100 * 365 * 86400


@dataclass(frozen=True, slots=True)
class Share:
    """A percentage. It is kept as the digits that were written, so that arithmetic on it is exact."""

    percent: str

    @property
    def fraction(self) -> Fraction:
        return _fraction_of(self.percent)

    def of(self, total: int) -> int:
        """Returns this share of `total`, rounded up so that a share above zero is at least one session."""
        fraction = self.fraction
        return -(-total * fraction.numerator // fraction.denominator)

    def __str__(self) -> str:
        return f"{self.percent}%"


@lru_cache(maxsize=64)
def _fraction_of(percent: str) -> Fraction:
    """Parses a percentage. A run asks for the same one several times for each session."""
    return Fraction(percent) / 100


def parse_duration(value: object) -> float:
    """Returns the seconds in a duration such as `30s` or `1h 30m`."""
    if not isinstance(value, str) or not re.fullmatch(f"(?:{_DURATION_PART})+", value):
        raise ValueError("expected a duration such as 30s, 10m, 2h or 30d")
    seconds = sum(
        float(number) * _SECONDS_PER_UNIT[unit] for number, unit in re.findall(_DURATION_PART, value)
    )
    if seconds > _MAX_SECONDS:
        raise ValueError("a duration is at most 100 years")
    return round(seconds, 3)


def parse_share(value: object) -> Share:
    match = re.fullmatch(_PERCENT, str(value))
    if not match or float(match[1]) > 100:
        raise ValueError("expected a share from 0% to 100%")
    return Share(match[1])


def parse_sample(value: object) -> Share | Literal["auto"]:
    """Reads how many sessions to replay, which is a share or `auto`."""
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        return parse_share(value)
    except ValueError:
        raise ValueError("expected a share from 0% to 100%, or auto") from None


def parse_amount(value: object) -> int | Share:
    """Reads the size of a wave or a rehearsal, which is a count or a share above zero."""
    if type(value) is int and value > 0:
        return value
    if str(value).endswith("%"):
        share = parse_share(value)
        if share.fraction:
            return share
    raise ValueError("expected a count such as 20 or a share such as 5%, above zero")


_PERCENT_SCHEMA = {"type": "string", "pattern": f"^{_PERCENT}$"}

# Types for pydantic fields. Each reads the form that a runbook uses, and writes it back.
Duration = Annotated[
    float,
    PlainValidator(parse_duration),
    PlainSerializer(lambda seconds: f"{seconds:.3f}s"),
    WithJsonSchema({"type": "string", "pattern": f"^(?:{_DURATION_PART})+$"}),
]
Percent = Annotated[Share, PlainValidator(parse_share), PlainSerializer(str), WithJsonSchema(_PERCENT_SCHEMA)]
Sample = Annotated[
    Share | Literal["auto"],
    PlainValidator(parse_sample),
    PlainSerializer(str),
    WithJsonSchema({"anyOf": [_PERCENT_SCHEMA, {"const": "auto"}]}),
]
Amount = Annotated[
    int | Share,
    PlainValidator(parse_amount),
    PlainSerializer(lambda amount: amount if isinstance(amount, int) else str(amount)),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 1}, _PERCENT_SCHEMA]}),
]
