"""Explains how to install an optional dependency when importing it fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from migrator.core.errors import InputError


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Turns an ImportError inside the block into an InputError that says that `what` needs this extra."""
    try:
        yield
    except ImportError as error:
        hint = f'In migrator\'s checkout: pip install ".[{extra}]"'
        raise InputError(
            f"{what} needs the `{extra}` extra: {error.name} is not installed.", hint=hint
        ) from None
