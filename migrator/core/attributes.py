"""Attributes are short facts about a session, such as its tenant or plan, by which a runbook chooses its cohort.

They are compared as text, so that `true` is the same from Python, YAML, a trace and the command line.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from uuid import UUID

MOST_ATTRIBUTES = 32
LONGEST_VALUE = 256
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")

Conditions = Mapping[str, Sequence[str]]
"""For each attribute, the values of which a session may have any."""


def check_name(name: object) -> str:
    """Returns the name of an attribute or a signal, or raises ValueError if it is not one."""
    if isinstance(name, str) and _NAME.fullmatch(name):
        return str.__str__(name)  # the value of an enum's member, and not its name
    raise ValueError("a name has up to 64 letters, digits, `_`, `.` and `-`, and starts with a letter or `_`")


def attribute_text(value: object) -> str:
    """Returns a value as it is stored and compared. Raises ValueError, which never quotes it, if it cannot be one."""
    match value:
        case str() if value.lower() in ("true", "false"):
            text = value.lower()
        case str():
            text = str.__str__(value)  # the value of an enum's member, and not its name
        case float() if value.is_integer():
            text = str(int(value))
        case bool() | int() | float() if isinstance(value, int) or math.isfinite(value):
            text = json.dumps(value)
        case UUID():
            text = str(value)
        case _:
            raise ValueError("a value is text, a number, true or false")
    if len(text) > LONGEST_VALUE or not text.isprintable():
        raise ValueError(f"a value has up to {LONGEST_VALUE} printable characters")
    return text


def first_unmet(where: Conditions, attributes: Mapping[str, str]) -> str | None:
    """Returns the first attribute in `where` whose condition the session does not meet, or None if it meets all."""
    return next((name for name, values in where.items() if attributes.get(name) not in values), None)


def first_met(exclude: Conditions, attributes: Mapping[str, str]) -> str | None:
    """Returns the first attribute in `exclude` whose condition the session meets, or None if it meets none."""
    return next((name for name, values in exclude.items() if attributes.get(name) in values), None)
