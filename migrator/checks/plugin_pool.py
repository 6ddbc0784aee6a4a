"""Runs each check from a plug-in in processes of its own.

A check may loop for ever, hold the interpreter's lock or crash. Only a process can be killed for that, and the rules'
pool cannot lose one process without losing them all.
"""

import asyncio
import multiprocessing
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial

from migrator.checks.plugin_process import CheckAnswer, serve_check
from migrator.checks.rule_pool import pool_size
from migrator.core.errors import PluginError
from migrator.core.plugins import PluginVersion
from migrator.plugins import CheckedTurn
from migrator.processes import ChildProcess
from migrator.threads import DaemonThreadPool

_TURN_SECONDS = 30.0
_IMPORT_SECONDS = 120.0
_HANGS_IN_A_ROW = 3
_REST_SECONDS = 300.0
"""After `_HANGS_IN_A_ROW` hangs a check is not asked for this long, so that a fleet does not wait on every turn."""


async def require_checks(checks: Iterable[PluginVersion]) -> None:
    """Raise PluginError unless each of these checks is installed here in that version, and can be imported."""
    for check in checks:
        await _pool_of(check).require()


async def run_plugin_check(check: PluginVersion, turn: CheckedTurn) -> CheckAnswer:
    """Have a check judge one turn. Raises PluginError if it cannot be imported."""
    return await _pool_of(check).run(turn)


@cache
def _pool_of(check: PluginVersion) -> "_CheckPool":
    return _CheckPool(check)


class _CheckPool:
    """The processes of one check, and the threads that wait for them. A process starts only when none is idle."""

    def __init__(self, check: PluginVersion) -> None:
        self._check = check
        self._threads = DaemonThreadPool("migrator-check", pool_size())
        self._idle: list[_CheckProcess] = []
        self._has_loaded = False
        self._hangs_in_a_row = 0
        self._hung_at = 0.0

    async def require(self) -> None:
        if not self._has_loaded:
            await asyncio.wrap_future(self._threads.submit(self._load))

    async def run(self, turn: CheckedTurn) -> CheckAnswer:
        return await asyncio.wrap_future(self._threads.submit(partial(self._judge, turn)))

    def _load(self) -> None:
        with self._process():
            self._has_loaded = True

    def _judge(self, turn: CheckedTurn) -> CheckAnswer:
        if self._hangs_in_a_row >= _HANGS_IN_A_ROW and time.monotonic() < self._hung_at + _REST_SECONDS:
            return f"gave no answer for {_HANGS_IN_A_ROW} turns in a row, and was not asked again"
        try:
            with self._process() as process:
                answer = process.ask(turn)
        except TimeoutError:
            self._hangs_in_a_row += 1
            self._hung_at = time.monotonic()
            return f"gave no answer within {_TURN_SECONDS:g} seconds"
        except (EOFError, OSError):
            return "ended its process"
        self._hangs_in_a_row = 0
        return answer

    @contextmanager
    def _process(self) -> Iterator["_CheckProcess"]:
        """Lend out a process. If the block fails, the process is killed."""
        try:
            process = self._idle.pop()
        except IndexError:
            process = _CheckProcess(self._check)
        try:
            yield process
        except BaseException:
            process.kill()
            raise
        self._idle.append(process)


class _CheckProcess:
    """One process that has imported a check."""

    def __init__(self, check: PluginVersion) -> None:
        """Start the process, and wait for its import. Raises PluginError."""
        try:
            self._pipe, far_end = multiprocessing.Pipe()
            self._process = ChildProcess(target=serve_check, args=(check, far_end), daemon=True)
            with far_end:
                self._process.start()
        except OSError as error:
            raise PluginError(
                f"No process could be started for the check {check}: {error.strerror}."
            ) from None
        if error_of_import := self._wait_for_import(check):
            self.kill()
            raise error_of_import

    def _wait_for_import(self, check: PluginVersion) -> PluginError | None:
        if not self._pipe.poll(_IMPORT_SECONDS):
            return PluginError(f"The check {check} does not load within {_IMPORT_SECONDS:g} seconds.")
        try:
            error: PluginError | None = self._pipe.recv()
        except (EOFError, OSError):
            return PluginError(f"The check {check} does not load: it ended its process.")
        return error

    def ask(self, turn: CheckedTurn) -> CheckAnswer:
        self._pipe.send(turn)
        if not self._pipe.poll(_TURN_SECONDS):
            raise TimeoutError
        answer: CheckAnswer = self._pipe.recv()
        return answer

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
