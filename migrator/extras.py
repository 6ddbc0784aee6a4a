"""Heavy dependencies are extras, imported when they are first needed."""

from collections.abc import Iterator
from contextlib import contextmanager

from migrator.core.errors import InputError


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        hint = f'In migrator\'s checkout: pip install ".[{extra}]"'
        raise InputError(
            f"{what} needs the `{extra}` extra: {error.name} is not installed.", hint=hint
        ) from None
