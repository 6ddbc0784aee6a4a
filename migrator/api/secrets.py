"""Secrets are only ever named in the config. This reads them."""

import os

from migrator.core.errors import InputError


def secret(setting: str, variable: str | None) -> str | None:
    if not variable:
        return None
    value = os.environ.get(variable, "").strip()
    if not value or not (value.isascii() and value.isprintable()):
        raise InputError(
            f"{setting} names {variable}, which {'holds no valid key' if value else 'is not set'}.",
            hint=f"Export {variable}, or leave `{setting.rpartition('.')[2]}` out if none is needed.",
        )
    return value
