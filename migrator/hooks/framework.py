"""What the ready-made hooks share: a connection that lasts as long as the process, and never fails a turn."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from migrator.core.errors import InputError, MigratorError
from migrator.core.instructions import Instructions
from migrator.core.sessions import opening_of
from migrator.hooks.runner import Runner
from migrator.hooks.turn import new_turn, recordable
from migrator.store.tables.turns import TurnRecord
from migrator.threads import promise

T = TypeVar("T")
log = logging.getLogger("migrator.hook")
_LONGEST_TURN = 3600.0
"""A framework does not report every way in which a run can end."""


@dataclass(frozen=True, slots=True)
class OpenTurn:
    instructions: Instructions
    end: Callable[[], Future[None]]
    """It may be called again, and from any thread."""

    async def ended(self) -> None:
        await asyncio.wrap_future(self.end())


class Hook:
    def __init__(self, store: str | None, target: str, timeout: float, spool: str | Path | None) -> None:
        self._new_runner = partial(Runner, store, target, None, timeout, spool)
        self._lock = threading.Lock()
        self._runner = self._connect()

    def _connect(self) -> Runner:
        runner = self._new_runner()
        runner.open(even_in_an_outage=True)  # the app's own instructions are its fallback
        return runner

    def _connected(self) -> Runner:
        """A server may import the app and then fork its workers."""
        with self._lock:
            if self._runner.forked:
                self._runner = self._connect()
            return self._runner

    def close(self) -> None:
        self._runner.close()

    def begin(
        self, session_id: str, context: Mapping[str, Any] | None, said: Iterable[object]
    ) -> Future[OpenTurn | None]:
        """None if no pin can be had. The app's own instructions then serve the turn."""
        opened: Future[OpenTurn | None] = promise()

        def settle(begin: Callable[[], tuple[TurnRecord, Instructions]]) -> None:
            try:
                record, instructions = begin()
            except Exception as error:  # noqa: BLE001 - the user gets an answer, whatever has gone wrong
                warn_once(
                    f"{error if isinstance(error, MigratorError) else type(error)} Turns get the app's own instructions."
                )
                opened.set_result(None)
            else:
                opened.set_result(OpenTurn(instructions, cache(lambda: runner.end(record, ()))))

        try:
            runner = self._connected()
            begun = runner.begin(_opened_by(new_turn(runner.target, session_id, context), said))
        except MigratorError as error:
            begun = Future()
            begun.set_exception(error)
        begun.add_done_callback(lambda done: settle(done.result))
        return opened

    async def begun(
        self, session_id: str, context: Mapping[str, Any] | None, said: Iterable[object]
    ) -> OpenTurn | None:
        opening = self.begin(session_id, context, said)
        try:
            return await asyncio.wrap_future(opening)
        except asyncio.CancelledError:
            opening.add_done_callback(lambda done: (turn := done.result()) and turn.end())
            raise


def _opened_by(turn: TurnRecord, said: Iterable[object]) -> TurnRecord:
    """`said` is the run's input, as messages. A run with no user message in it resumes a turn."""
    turn = replace(turn, longest=_LONGEST_TURN)
    with suppress(InputError):  # then the turn is matched by its order alone
        asked = [message.text for message in recordable(said, "") if message.role == "user"]
        return replace(turn, opening=opening_of(asked[-1])) if asked else replace(turn, resumed=True)
    return turn


def chosen(tools: Iterable[T], name_of: Callable[[T], object], instructions: Instructions) -> list[T]:
    """Those of the app's tools that the instructions name; all of them, if they name none."""
    wanted, tools = instructions.tool_names, list(tools)
    for name in sorted(wanted - set(map(name_of, tools))):
        warn_once(f"The pinned instructions name a tool {name}, which the app does not have.")
    return [tool for tool in tools if not wanted or name_of(tool) in wanted]


@cache
def warn_once(text: str) -> None:
    log.warning("%s", text)
