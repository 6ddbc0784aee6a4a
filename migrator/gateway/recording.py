"""Follows the reply to a request that the gateway has served, and records what comes of it."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from functools import partial

from migrator.core.gateway import RequestOutcome
from migrator.core.values import sha256
from migrator.gateway import wire
from migrator.gateway.calls import SessionCall
from migrator.gateway.counts import RequestCounts
from migrator.gateway.relay import Headers, ReplyWatcher, header, without
from migrator.gateway.serving import PreparedRequest
from migrator.gateway.session_turns import CallFailure, SessionTurns
from migrator.gateway.sessions import GatewaySessions
from migrator.hooks.log_once import warn_once

_KEY_REFUSED = (401, 403, 407)
_RETRIED = (408, 409, 429)
"""The statuses below 500 after which the official SDKs try again."""
_KEY_HEADERS = (b"authorization", b"x-api-key", b"api-key")
_MOST_KEYS = 1000
_OPENING_DELAY = 0.05
"""How long after a reply begins its turn is opened, so that the write does not hold up the first chunk."""
_OPENING_DELAY_IF_BUSY = 4.0
"""That delay for a session that is already marked as busy. A shorter reply opens and ends its turn in one write."""
_HANDOFF = re.compile("transfer_?to|hand_?(off|over)", re.IGNORECASE)
"""How frameworks name the tools that hand a conversation to another agent."""


class AcceptedKeys:
    """Hashes of the keys that the upstream has accepted lately. They never leave this process's memory."""

    def __init__(self) -> None:
        self._hashes: OrderedDict[str, None] = OrderedDict()

    def add(self, headers: Headers) -> None:
        self.discard(headers)
        self._hashes[_hash_key(headers)] = None
        if len(self._hashes) > _MOST_KEYS:
            self._hashes.popitem(last=False)

    def discard(self, headers: Headers) -> None:
        self._hashes.pop(_hash_key(headers), None)

    def has(self, headers: Headers) -> bool:
        return _hash_key(headers) in self._hashes


def _hash_key(headers: Headers) -> str:
    return sha256("\n".join(header(headers, name) for name in _KEY_HEADERS))


class ReplyRecorder(ReplyWatcher):
    """Records one call. The client gets the end of a reply only once that is stored or spooled.

    So the client's next request finds it on any replica, and a replica that is killed has delivered nothing that
    it has not recorded.
    """

    def __init__(
        self,
        served: PreparedRequest,
        sessions: GatewaySessions,
        counts: RequestCounts,
        keys: AcceptedKeys,
        *,
        shadow: bool,
    ) -> None:
        self._served = served
        self._sessions = sessions
        self._counts = counts
        self._keys = keys
        self._shadow = shadow
        self._outcome = served.outcome
        self._follower: wire.ReplyFollower | None = None
        self._is_stream = False
        self._ending: wire.Ending | None = None
        self._is_counted = False
        self._opening_timer: asyncio.TimerHandle | None = None
        self._opening: asyncio.Task[None] | None = None
        self._recording: asyncio.Task[None] | None = None
        if served.call:
            sessions.keep_busy(served.call)

    async def begin(self, status: int, headers: Headers) -> Headers:
        rewritten = self._served.rewritten
        assert rewritten
        if status in _KEY_REFUSED:
            self._outcome = RequestOutcome.KEY_REFUSED
            self._keys.discard(self._served.http.headers)
            await self._record(self._sessions.release)
        elif status >= 400:
            await self._record_failure(CallFailure(may_be_retried=status >= 500 or status in _RETRIED))
        elif status >= 300:
            await self._record(self._sessions.release)
        else:
            self._keys.add(self._served.http.headers)
            content_type = header(headers, b"content-type")
            self._follower = rewritten.follow(content_type, header(headers, b"content-encoding"))
            self._is_stream = rewritten.streams and "json" not in content_type
            self._open_turn_soon()
            if rewritten.edits_reply:
                return without(headers, b"content-length")
        return headers

    async def feed(self, chunk: bytes, *, is_last: bool) -> bytes:
        follower = self._follower
        if follower is None:
            return chunk
        chunk = follower.feed(chunk)
        if is_last:
            chunk += follower.flush()
        if (is_last or follower.has_last_event) and not self._recording:
            await self._record_reply(follower.result())
        if is_last and self._is_stream and not self._shadow:
            # The SDKs take a stream that ends early but cleanly for a whole one.
            self.is_broken = self._ending in ("cut_short", "error")
        return chunk

    async def close(self, *, client_left: bool = False) -> None:
        if self._follower and client_left and not self._recording:
            # A client may leave once it has the reason why the model stopped, and so has all of the reply.
            self._follower.flush()
            if (reply := self._follower.result()).ending == "whole":
                await self._record_reply(reply)
        if self._follower:
            await self._record_failure(CallFailure(was_cut=True))
        elif self._keys.has(self._served.http.headers):
            await self._record_failure(CallFailure())
        else:  # no reply has said whether the key is good
            await self._record(self._sessions.release)
        if not self._is_counted:
            self._is_counted = True
            self._counts.add(self._outcome)

    def _open_turn_soon(self) -> None:
        def open_turn(call: SessionCall) -> None:
            self._opening = asyncio.create_task(self._guarded(self._sessions.accept(call)))

        if call := self._served.call:
            delay = _OPENING_DELAY_IF_BUSY if call.is_marked_busy else _OPENING_DELAY
            self._opening_timer = asyncio.get_running_loop().call_later(delay, open_turn, call)

    async def _record_reply(self, reply: wire.FollowedReply) -> None:
        self._ending = reply.ending
        if reply.ending in ("cut_short", "error"):
            await self._record_failure(CallFailure(was_cut=True))
            return
        if reply.ending == "unread":
            self._outcome = RequestOutcome.UNREADABLE
        names = [awaited.name for awaited in reply.open_calls]
        hands_off = any(_HANDOFF.search(name) or name in self._served.handoffs for name in names)
        await self._finish(partial(SessionTurns.answer, reply=reply, hands_off=hands_off))

    async def _record_failure(self, failure: CallFailure) -> None:
        await self._finish(partial(SessionTurns.fail, failure=failure))

    async def _finish(self, apply: Callable[[SessionTurns, SessionCall], None]) -> None:
        await self._record(lambda call: self._sessions.finish(call, lambda turns: apply(turns, call)))

    async def _record(self, write: Callable[[SessionCall], Awaitable[None]]) -> None:
        """Records the call's end, unless that has been done. It goes on even if the client leaves meanwhile."""

        async def after_opening() -> None:
            if self._opening:
                await self._opening
            if self._served.call:
                await self._guarded(write(self._served.call))

        if self._opening_timer:
            self._opening_timer.cancel()
        if self._recording is None:
            self._recording = asyncio.create_task(after_opening())
        await asyncio.shield(self._recording)

    async def _guarded(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:  # noqa: BLE001 - the user gets an answer, whatever has gone wrong
            self._outcome = RequestOutcome.FAULT
            warn_once(f"The gateway met an unexpected {type(error).__name__} as it recorded a reply.")
