"""Gets the result of a call to a plug-in's function, whether that is plain, async or a generator."""

import asyncio
import inspect
from collections.abc import Iterator
from typing import Any


class WrongResultError(Exception):
    """A plug-in returned something that it should not. The message says what, such as "returned str, not a list"."""


def result_of(returned: Any, runner: asyncio.Runner) -> Any:
    """Await what a function returned if it needs that, and turn an iterator into a list.

    The loop runs only meanwhile, since some plain code, such as Django's, refuses to be called inside one.
    """
    if inspect.isawaitable(returned) or inspect.isasyncgen(returned):
        returned = runner.run(_awaited(returned))
    if isinstance(returned, Iterator):
        return list(returned)
    return returned


async def _awaited(returned: Any) -> Any:
    if inspect.isasyncgen(returned):
        return [item async for item in returned]
    return await returned
