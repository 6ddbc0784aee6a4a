"""Puts the gateway together, and runs it until it is told to stop."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable

import uvicorn

from migrator.core.errors import StoreAwayError, StoreError
from migrator.core.gateway import GatewayOptions, RequestOutcome
from migrator.core.signals import TOKENS
from migrator.core.values import to_json
from migrator.gateway import wire
from migrator.gateway.counts import RequestCounts
from migrator.gateway.recording import AcceptedKeys, ReplyRecorder
from migrator.gateway.relay import AsgiMessage, HttpRequest, Receive, Relay, ReplyWatcher, Send, send_whole
from migrator.gateway.server import new_server
from migrator.gateway.serving import PreparedRequest, RequestServer
from migrator.gateway.sessions import GatewaySessions
from migrator.gateway.upstream import Upstream
from migrator.hooks.client_thread import HookRunner
from migrator.hooks.log_once import OnceLogger, warn_once
from migrator.hooks.server_metrics import METRICS_CONTENT_TYPE, ServerMetrics
from migrator.hooks.transactions import EndedTurn
from migrator.store import Tx

_UPKEEP_SECONDS = 0.5
_STOP_POLL_SECONDS = 0.1


class Gateway:
    """The gateway's ASGI app. Create it on the event loop that is to run it."""

    def __init__(self, runner: HookRunner, options: GatewayOptions) -> None:
        self._runner = runner
        self._options = options
        self._relay = Relay(Upstream(options.upstream), max_body=options.max_body, timeout=options.timeout)
        self._counts = RequestCounts(runner)
        self._metrics = ServerMetrics(runner)
        self._sessions = GatewaySessions(runner, options.lease, self._count_turn)
        self._server = RequestServer(
            runner, self._sessions, shadow=options.shadow, ask_usage=options.ask_usage
        )
        self._keys = AcceptedKeys()
        self._log_once = OnceLogger()

    async def __call__(self, scope: AsgiMessage, receive: Receive, send: Send) -> None:
        if scope["method"] == "GET" and scope["path"] == "/health":
            await self._answer_health(send, asks_if_ready=scope["query_string"] == b"ready")
        elif scope["method"] == "GET" and scope["path"] == "/metrics":
            await send_whole(send, 200, METRICS_CONTENT_TYPE, await self._metrics.scrape())
        elif request := await self._relay.read(scope, receive, send):
            served = await self._serve(request)
            await self._relay.forward(served.http, self._watcher_for(served), receive, send)

    async def run(self, listener: socket.socket, on_ready: Callable[[], None], stop: threading.Event) -> None:
        """Serves until `stop` is set, and then finishes the requests that it has."""
        try:
            await self._read_store_at_start()
            server = new_server(self)
            chores = [asyncio.create_task(self._keep_up()), asyncio.create_task(_stop_when(stop, server))]
            on_ready()
            await server.serve([listener])
            for chore in chores:
                chore.cancel()
            await self._sessions.close()
            await self._logging_errors(self._counts.save)
        finally:
            await self._relay.close()

    async def _read_store_at_start(self) -> None:
        try:
            await asyncio.wrap_future(self._runner.read(self._check_store))
        except StoreAwayError:
            self._log_once.error(
                "The gateway has started without the store, and knows no prompt. Until the store is back,"
                " requests pass unchanged, whatever their session's pin."
            )

    def _check_store(self, tx: Tx) -> None:
        if not tx.sql.has_privilege("INSERT", "gateway_sessions"):
            raise StoreError(
                "The store has no tables for the gateway, or this role may not use them.",
                hint="Run any other command as an operator, which upgrades the store, or `migrator store grant ROLE`.",
            )
        self._sessions.known.refresh(tx)

    async def _serve(self, request: HttpRequest) -> PreparedRequest:
        api = wire.api_of(request.url.raw_path) if request.method == "POST" else None
        if api is None:
            return PreparedRequest(request, RequestOutcome.OTHER_ROUTE)
        try:
            return await self._server.serve(request, api)
        except wire.UnreadableRequestError:
            return PreparedRequest(request, RequestOutcome.UNREADABLE)
        except Exception as error:  # noqa: BLE001 - the user gets an answer, whatever has gone wrong
            warn_once(f"The gateway met an unexpected {type(error).__name__}. Such requests pass unchanged.")
            return PreparedRequest(request, RequestOutcome.FAULT)

    def _watcher_for(self, served: PreparedRequest) -> ReplyWatcher:
        if served.rewritten is None:
            self._counts.add(served.outcome)
            return ReplyWatcher()
        return ReplyRecorder(served, self._sessions, self._counts, self._keys, shadow=self._options.shadow)

    def _count_turn(self, ended: EndedTurn) -> None:
        if not ended.turn.resumed:
            self._metrics.turn_ended(
                ended.turn, failed=ended.failed, tokens=dict(ended.signals).get(TOKENS, 0)
            )

    async def _answer_health(self, send: Send, *, asks_if_ready: bool) -> None:
        """Says whether the store answers. The status is 200 even if it does not, since requests are still served.

        For `/health?ready` it is 503 until the store has been read once, since no pin can be served before that.
        """
        answers = await asyncio.wrap_future(self._runner.store_answers())
        health = {"store": "ok" if answers else "unreachable"}
        status = 503 if asks_if_ready and not self._sessions.known.were_read else 200
        await send_whole(send, status, "application/json", to_json(health).encode())

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            await self._logging_errors(self._sessions.keep_up)
            await self._logging_errors(self._counts.save)

    async def _logging_errors(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Exception as error:  # noqa: BLE001 - the job is tried again
            self._log_once.error_if_unexpected(error)


async def _stop_when(stop: threading.Event, server: uvicorn.Server) -> None:
    while not stop.is_set():  # noqa: ASYNC110 - another thread sets it
        await asyncio.sleep(_STOP_POLL_SECONDS)
    server.should_exit = True
