"""Provides `connect` and `connect_sync`, through which an agent asks for its instructions once per turn."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from migrator.core.instructions import Instructions
from migrator.hooks.client_thread import HookRunner
from migrator.hooks.transactions import TurnOutcome
from migrator.hooks.turn import Turn, new_turn


class Pins:
    """A connection to the store for an async app, made by `connect`. Share one among all of a process's tasks."""

    def __init__(self, runner: HookRunner) -> None:
        self._runner = runner

    @asynccontextmanager
    async def turn(self, session_id: str, *, context: Mapping[str, Any] | None = None) -> AsyncIterator[Turn]:
        """Opens a turn, and keeps the session busy until the block ends.

        `context` fills the prompt's `{{name}}` slots.
        """
        begun = self._runner.begin(new_turn(self._runner.target, session_id, context))
        try:
            start = await asyncio.wrap_future(begun)
        except BaseException:
            self._runner.abandon(begun)
            raise
        turn = Turn(session_id, self._runner.serve(start), start.is_copy_of_prompt)
        failed = True
        try:
            yield turn
            failed = False
        finally:
            await asyncio.wrap_future(self._runner.end(start.turn, TurnOutcome(turn._end(), failed)))


class SyncPins:
    """A connection to the store for a sync app, made by `connect_sync`.

    Share one among all of a process's threads.
    """

    def __init__(self, runner: HookRunner) -> None:
        self._runner = runner

    @contextmanager
    def turn(self, session_id: str, *, context: Mapping[str, Any] | None = None) -> Iterator[Turn]:
        """Opens a turn, and keeps the session busy until the block ends.

        `context` fills the prompt's `{{name}}` slots.
        """
        begun = self._runner.begin(new_turn(self._runner.target, session_id, context))
        try:
            start = begun.result()
        except BaseException:
            self._runner.abandon(begun)
            raise
        turn = Turn(session_id, self._runner.serve(start), start.is_copy_of_prompt)
        failed = True
        try:
            yield turn
            failed = False
        finally:
            self._runner.end(start.turn, TurnOutcome(turn._end(), failed)).result()


@asynccontextmanager
async def connect(
    store: str | None = None,
    *,
    target: str = "default",
    fallback: Instructions | str | None = None,
    timeout: float = 2.0,
    spool: str | Path | None = None,
) -> AsyncIterator[Pins]:
    """Connects to `store`, or to MIGRATOR_STORE, and raises StoreError if there is none at that address.

    `fallback` is served when the store is down and no pin is known, and lets the app start while it is down.
    `timeout` is the most seconds to wait for the store when a turn begins, and again when it ends.
    `spool` is the folder for turns that the store could not take.
    """
    runner = HookRunner(store, target, fallback, timeout, spool)
    await asyncio.to_thread(runner.open, even_in_an_outage=fallback is not None)
    try:
        yield Pins(runner)
    finally:
        await asyncio.to_thread(runner.close)


@contextmanager
def connect_sync(
    store: str | None = None,
    *,
    target: str = "default",
    fallback: Instructions | str | None = None,
    timeout: float = 2.0,
    spool: str | Path | None = None,
) -> Iterator[SyncPins]:
    """Connects as `connect` does, for an app that does not use `async`."""
    runner = HookRunner(store, target, fallback, timeout, spool)
    runner.open(even_in_an_outage=fallback is not None)
    try:
        yield SyncPins(runner)
    finally:
        runner.close()
