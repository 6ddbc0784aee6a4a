"""Reads secrets from the environment. The config only ever names the variables."""

import os

from migrator.core.errors import InputError


def read_secret(setting: str, variable: str | None) -> str | None:
    """Returns the value of the environment variable that a setting names, or None if it names none."""
    if not variable:
        return None
    value = os.environ.get(variable, "").strip()
    if not value:
        problem = "is not set"
    elif not (value.isascii() and value.isprintable()):
        problem = "contains no valid key"
    else:
        return value
    key = setting.rpartition(".")[2]
    hint = f"Export {variable}, or leave `{key}` out if none is needed."
    raise InputError(f"{setting} names {variable}, which {problem}.", hint=hint)
