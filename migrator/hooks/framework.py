"""Provides the connection that every ready-made hook begins its turns on."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from migrator.core.errors import InputError, MigratorError
from migrator.core.sessions import hash_user_text
from migrator.core.versions import version_of
from migrator.hooks.client_thread import HookRunner
from migrator.hooks.log_once import warn_once
from migrator.hooks.open_turn import HookMode, OpenTurn
from migrator.hooks.signals import SentSignal, read_attributes
from migrator.hooks.turn import new_turn, parse_for_transcript
from migrator.hooks.turn_start import TurnStart
from migrator.store.tables.turns import TurnRecord
from migrator.threads import uncancellable_future

T = TypeVar("T")
_MOST_VERSIONS_REMEMBERED = 10_000
_LONGEST_TURN_SECONDS = 3600.0
"""After this long a turn stops keeping its session busy, since a framework does not report every end of a run."""


class FrameworkHook:
    """A connection to the store that lasts as long as the process, and never makes a turn fail."""

    def __init__(
        self, store: str | None, target: str, timeout: float, spool: str | Path | None, mode: HookMode
    ) -> None:
        self._mode = mode
        needs_pin = not (mode.shadow or mode.record)
        self._new_runner = partial(HookRunner, store, target, None, timeout, spool, needs_pin=needs_pin)
        self._lock = threading.Lock()
        self._versions: OrderedDict[str, str] = OrderedDict()
        self._versions_lock = threading.Lock()
        self._runner = self._connect()

    def _connect(self) -> HookRunner:
        runner = self._new_runner()
        runner.open(even_in_an_outage=True)  # the app's own instructions are its fallback
        return runner

    def _runner_of_this_process(self) -> HookRunner:
        """Returns the runner, and connects again after a fork.

        A server may import the app and then fork its workers.
        """
        with self._lock:
            if self._runner.forked:
                self._runner = self._connect()
            return self._runner

    def close(self) -> None:
        self._runner.close()

    def signal(self, session_id: str, name: str, value: float | bool) -> SentSignal:
        """Sends a signal about the session's latest turn, which may still be running."""
        try:
            runner = self._runner_of_this_process()
        except MigratorError:
            runner = self._runner  # the parent process's, which spools it
        return runner.signal(session_id, name, value)

    def version(self, session_id: str) -> str | None:
        """Returns the version of the session's latest turn in this process, or None if it has had none lately."""
        return self._versions.get(session_id)

    def _remember_version(self, session_id: str, digest: str | None) -> None:
        with self._versions_lock:
            self._versions[session_id] = version_of(digest)
            self._versions.move_to_end(session_id)
            if len(self._versions) > _MOST_VERSIONS_REMEMBERED:
                self._versions.popitem(last=False)

    def begin(
        self,
        session_id: str,
        context: Mapping[str, Any] | None,
        run_input: Iterable[object],
        attributes: object = None,
    ) -> Future[OpenTurn | None]:
        """Begins a turn. The result is None if there is nothing to serve, observe or record."""
        opened: Future[OpenTurn | None] = uncancellable_future()

        def after_beginning(done: Future[TurnStart]) -> None:
            try:
                start = done.result()
            except Exception as error:  # noqa: BLE001 - the user gets an answer, whatever has gone wrong
                problem = error if isinstance(error, MigratorError) else type(error)
                warn_once(f"{problem} Turns get the app's own instructions.")
                self._remember_version(str(session_id), None)
                opened.set_result(None)
            else:
                self._remember_version(session_id, start.turn.digest)
                opened.set_result(OpenTurn(start, self._mode, runner.end, runner.signals_of(start.turn)))

        try:
            runner = self._runner_of_this_process()
            turn = new_turn(runner.target, session_id, context, read_attributes(attributes, runner.warn))
            begun = runner.begin(_with_user_message(turn, run_input))
        except MigratorError as error:
            begun = Future()
            begun.set_exception(error)
        begun.add_done_callback(after_beginning)
        return opened

    async def begin_async(
        self,
        session_id: str,
        context: Mapping[str, Any] | None,
        run_input: Iterable[object],
        attributes: object = None,
    ) -> OpenTurn | None:
        """Awaits `begin`. If the caller is cancelled meanwhile, the turn is ended as soon as it has begun."""
        opening = self.begin(session_id, context, run_input, attributes)
        try:
            return await asyncio.wrap_future(opening)
        except asyncio.CancelledError:
            opening.add_done_callback(_end_if_opened)
            raise


def ask_for_attributes(function: Callable[[T], object] | None, argument: T) -> object:
    """Calls the app's `attributes` function, if it gave one. If that raises, the turn goes on without any."""
    if function is None:
        return None
    try:
        return function(argument)
    except Exception as error:  # noqa: BLE001 - the user gets an answer, whatever has gone wrong
        warn_once(f"The app's `attributes` function raised {type(error).__name__}, so the turn has none.")
        return None


def _end_if_opened(opening: Future[OpenTurn | None]) -> None:
    if turn := opening.result():
        turn.end(failed=True)


def _with_user_message(turn: TurnRecord, run_input: Iterable[object]) -> TurnRecord:
    """Marks the turn with a hash of the last user message in `run_input`, or as resumed if there is none."""
    turn = replace(turn, longest=_LONGEST_TURN_SECONDS)
    with suppress(InputError):  # then the turn is matched with the transcript by its order alone
        messages = parse_for_transcript(run_input, "")
        user_texts = [message.text for message in messages if message.role == "user"]
        if not user_texts:
            return replace(turn, resumed=True)
        return replace(turn, opening=hash_user_text(user_texts[-1]))
    return turn
