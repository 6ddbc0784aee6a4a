"""`connect` and `connect_sync`: an agent asks for its instructions once per turn."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from migrator.core.config import DEFAULT_STORE
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, normalize_prompt
from migrator.core.messages import Message
from migrator.core.sessions import check_session_id
from migrator.core.values import new_id
from migrator.hooks.runner import Runner
from migrator.store import absolute_url
from migrator.store.turns import TurnRecord


class Turn:
    """One turn of one session. Its instructions do not change while it runs."""

    def __init__(self, session_id: str, instructions: Instructions) -> None:
        self.session_id = session_id
        self.instructions = instructions
        self._messages: list[Message] = []
        self._ended = False

    def record(self, messages: Iterable[Mapping[str, Any] | BaseModel]) -> None:
        """Adds this turn's OpenAI chat messages to the transcript. They are stored when the block ends."""
        if self._ended:
            raise InputError("This turn has ended.", hint="Call `record` inside the `with` block.")
        prompt = normalize_prompt(self.instructions.prompt)
        parsed = [_parse(number, message) for number, message in enumerate(messages, 1)]
        # A copy of the prompt in the transcript would follow the session into every replay.
        self._messages += (m for m in parsed if m.role != "system" or normalize_prompt(m.text) != prompt)

    def _end(self) -> tuple[Message, ...]:
        self._ended = True
        return tuple(self._messages)


class Pins:
    """What `connect` gives. Share one among all of a process's tasks."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @asynccontextmanager
    async def turn(self, session_id: str, *, context: Mapping[str, Any] | None = None) -> AsyncIterator[Turn]:
        """Holds the session busy for the block. `context` fills the prompt's `{{name}}` slots."""
        begun = self._runner.begin(_new_turn(self._runner.target, session_id, context))
        try:
            record, instructions = await asyncio.shield(asyncio.wrap_future(begun))
        except BaseException:
            self._runner.abandon(begun)
            raise
        turn = Turn(session_id, instructions)
        try:
            yield turn
        finally:
            await asyncio.shield(asyncio.wrap_future(self._runner.end(record, turn._end())))


class SyncPins:
    """What `connect_sync` gives. Share one among all of a process's threads."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @contextmanager
    def turn(self, session_id: str, *, context: Mapping[str, Any] | None = None) -> Iterator[Turn]:
        """Holds the session busy for the block. `context` fills the prompt's `{{name}}` slots."""
        begun = self._runner.begin(_new_turn(self._runner.target, session_id, context))
        try:
            record, instructions = begun.result()
        except BaseException:
            self._runner.abandon(begun)
            raise
        turn = Turn(session_id, instructions)
        try:
            yield turn
        finally:
            self._runner.end(record, turn._end()).result()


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

    `fallback` is served when the store is down and no pin is known. `timeout` bounds, in seconds, the wait
    at each end of a turn. `spool` is the folder for turns that the store could not take.
    """
    runner = _runner(store, target, fallback, timeout, spool)
    await asyncio.to_thread(runner.open)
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
    """`connect`, without `async`."""
    runner = _runner(store, target, fallback, timeout, spool)
    runner.open()
    try:
        yield SyncPins(runner)
    finally:
        runner.close()


def _runner(
    store: str | None,
    target: str,
    fallback: Instructions | str | None,
    timeout: float,
    spool: str | Path | None,
) -> Runner:
    url = absolute_url(store or os.environ.get("MIGRATOR_STORE") or DEFAULT_STORE, Path.cwd())
    instructions = Instructions(fallback) if isinstance(fallback, str) else fallback
    return Runner(url, target, instructions, timeout, Path(spool) if spool else None)


def _new_turn(target: str, session_id: str, context: Mapping[str, Any] | None) -> TurnRecord:
    try:
        return TurnRecord(
            new_id("t"), target, check_session_id(session_id), _plain(context or {}), time.time()
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The turn cannot begin: {error}.") from None


def _parse(number: int, message: object) -> Message:
    try:
        return Message.parse(_plain(message))
    except (TypeError, ValueError) as error:
        raise InputError(f"Message {number} cannot be recorded: {error}.") from None


def _plain(value: object) -> Any:
    """A JSON copy, so that what the app later does to its own objects changes nothing here."""

    def convert(other: object) -> object:
        if isinstance(other, BaseModel):
            return other.model_dump(mode="json", exclude_unset=True)
        return dict(other) if isinstance(other, Mapping) else str(other)

    return json.loads(json.dumps(value, default=convert))
