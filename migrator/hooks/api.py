"""Provides `connect` and `connect_sync`, through which an agent asks for its instructions once per turn."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from migrator.core.instructions import Instructions
from migrator.core.turn_reports import CONNECT, Observation, TurnNotes, TurnReport
from migrator.formats.app_messages import json_copy
from migrator.hooks.client_thread import HookRunner
from migrator.hooks.signals import SentSignal, read_attributes
from migrator.hooks.transactions import TurnOutcome
from migrator.hooks.turn import Turn, new_turn
from migrator.hooks.turn_start import TurnStart


class Pins:
    """A connection to the store for an async app, made by `connect`. Share one among all of a process's tasks."""

    def __init__(self, runner: HookRunner) -> None:
        self._runner = runner

    @asynccontextmanager
    async def turn(
        self,
        session_id: str,
        *,
        context: Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> AsyncIterator[Turn]:
        """Opens a turn, and keeps the session busy until the block ends.

        `context` fills the prompt's `{{name}}` slots. `attributes` are short facts about the session, such as its
        tenant, by which a runbook can choose it.
        """
        begun = _begin(self._runner, session_id, context, attributes)
        try:
            start = await asyncio.wrap_future(begun)
        except BaseException:
            self._runner.abandon(begun)
            raise
        turn = _turn_for_app(self._runner, start)
        failed = True
        try:
            yield turn
            failed = False
        finally:
            await asyncio.wrap_future(self._runner.end(start.turn, _outcome(start, turn, failed=failed)))

    def signal(self, session_id: str, name: str, value: float | bool) -> SentSignal:
        """Says how the session's latest turn went, as when its user gives a rating.

        It is sent whether or not the result is awaited. Await it to know that it is stored or spooled.
        """
        return self._runner.signal(session_id, name, value)


class SyncPins:
    """A connection to the store for a sync app, made by `connect_sync`.

    Share one among all of a process's threads.
    """

    def __init__(self, runner: HookRunner) -> None:
        self._runner = runner

    @contextmanager
    def turn(
        self,
        session_id: str,
        *,
        context: Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> Iterator[Turn]:
        """Opens a turn, and keeps the session busy until the block ends.

        `context` fills the prompt's `{{name}}` slots. `attributes` are short facts about the session, such as its
        tenant, by which a runbook can choose it.
        """
        begun = _begin(self._runner, session_id, context, attributes)
        try:
            start = begun.result()
        except BaseException:
            self._runner.abandon(begun)
            raise
        turn = _turn_for_app(self._runner, start)
        failed = True
        try:
            yield turn
            failed = False
        finally:
            self._runner.end(start.turn, _outcome(start, turn, failed=failed)).result()

    def signal(self, session_id: str, name: str, value: float | bool) -> None:
        """Says how the session's latest turn went, and returns once that is stored or spooled."""
        self._runner.signal(session_id, name, value).wait()


def _begin(
    runner: HookRunner, session_id: str, context: Mapping[str, Any] | None, attributes: object
) -> Future[TurnStart]:
    return runner.begin(
        new_turn(runner.target, session_id, context, read_attributes(attributes, runner.warn))
    )


def _turn_for_app(runner: HookRunner, start: TurnStart) -> Turn:
    record = start.turn
    return Turn(
        record.session_id,
        runner.serve(start),
        start.is_copy_of_prompt,
        digest=record.digest,
        signals=runner.signals_of(record),
    )


def _outcome(start: TurnStart, turn: Turn, *, failed: bool) -> TurnOutcome:
    """Ends the app's turn. Until there is a default, the fallback is noted as shadow mode notes what an app sends."""
    outcome = turn._end(failed=failed)
    if start.before_default:
        with suppress(TypeError, ValueError):  # a fallback that is not JSON must not cost the turn
            sent = json_copy(start.served().to_data())
            observation = Observation(agent="", is_main=True, sent=sent, slots=start.turn.context)
            report = TurnReport(framework=CONNECT, shadow=True)
            return replace(outcome, notes=TurnNotes(report=report, observations=[observation]))
    return outcome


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
    It is also served, and observed, until the target has a default.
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
