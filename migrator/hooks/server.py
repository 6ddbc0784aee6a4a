"""Serves the hook over HTTP.

The server has only a hook's connection to the store, so it can neither read a snapshot nor control a run.
"""

import asyncio
import base64
import hmac
import json
from dataclasses import replace
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from migrator.core.errors import InputError, MigratorError
from migrator.core.sessions import check_session_id, hash_user_text
from migrator.core.signals import TOKENS
from migrator.core.values import to_json
from migrator.core.versions import version_of
from migrator.hooks.client_thread import HookRunner
from migrator.hooks.server_bodies import Begin, Begun, End, Health, LaterSignal, Problem, for_client
from migrator.hooks.server_metrics import METRICS_CONTENT_TYPE, ServerMetrics
from migrator.hooks.signals import TurnSignals, check_signal, read_attributes
from migrator.hooks.transactions import TurnOutcome
from migrator.hooks.turn import new_turn, parse_for_transcript
from migrator.hooks.usage import tokens_of
from migrator.store.tables.turns import TurnRecord
from migrator.version import __version__

_PATHS_WITHOUT_TOKEN = ("/health", "/metrics", "/openapi.json")


def _json_response(status: int, body: object, headers: dict[str, str] | None = None) -> Response:
    """Returns a JSON response in ASCII, so that no text can fail to encode."""
    return Response(to_json(body), status, headers, "application/json")


class _RequestGuard:
    """Checks the bearer token before any of the body is read, and the body's size while it is read."""

    def __init__(self, app: ASGIApp, token: str, max_body: int) -> None:
        self._app = app
        self._token = token.encode()
        self._max_body = max_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in _PATHS_WITHOUT_TOKEN:
            authorization = dict(scope["headers"]).get(b"authorization", b"")
            scheme, _, given = authorization.partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                refusal = _json_response(
                    401, {"error": "The bearer token is missing or wrong."}, {"www-authenticate": "Bearer"}
                )
                return await refusal(scope, receive, send)
        size = 0

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._max_body:
                raise HTTPException(413, f"The body is larger than {self._max_body:,} bytes.")
            return message

        return await self._app(scope, receive_within_limit, send)


class _TurnSigner:
    """Packs a turn's record into signed text for the caller to keep, and reads it back.

    The server keeps nothing itself, so a restart in the middle of a turn loses nothing.
    """

    def __init__(self, token: str) -> None:
        self._key = token.encode()

    def _with_signature(self, body: str) -> bytes:
        signature = hmac.new(self._key, body.encode(errors="replace"), "sha256").hexdigest()
        return f"{body}.{signature}".encode(errors="replace")

    def sign(self, turn: TurnRecord) -> str:
        data = turn.to_data()
        if turn.attributes:  # only then, since the first released server refuses a key that it does not know
            data["attributes"] = turn.attributes
        record = to_json(data).encode()
        body = base64.urlsafe_b64encode(record).decode()
        return self._with_signature(body).decode()

    def read(self, signed_turn: str) -> TurnRecord:
        body = signed_turn.partition(".")[0]
        if not hmac.compare_digest(self._with_signature(body), signed_turn.encode(errors="replace")):
            raise InputError("`turn` is not a value that /v1/turns/begin returned.")
        return TurnRecord.from_data(json.loads(base64.urlsafe_b64decode(body)))


def _signals_in(request: End, runner: HookRunner) -> TurnSignals:
    """Collects the signals and tokens that a request to end a turn has."""
    signals = TurnSignals(runner.warn)
    signals.count_tokens(sum(map(tokens_of, request.messages)))
    if request.tokens is not None:
        signals.add(TOKENS, request.tokens)
    if isinstance(request.signals, dict):
        for name, value in request.signals.items():
            signals.add(name, value)
    elif request.signals is not None:
        runner.warn("A turn's signals are dropped: they must be an object of names and values.")
    return signals


def create_app(runner: HookRunner, token: str, max_body: int) -> FastAPI:
    """Returns the HTTP app that `migrator serve` runs."""
    app = FastAPI(title="migrator serve", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(_RequestGuard, token=token, max_body=max_body)
    signer = _TurnSigner(token)
    metrics = ServerMetrics(runner)
    problems: dict[int | str, dict[str, Any]] = {
        status: {"model": Problem} for status in (401, 413, 422, 503)
    }
    guarded: dict[str, Any] = {"dependencies": [Depends(HTTPBearer())], "responses": problems}

    @app.post("/v1/turns/begin", response_model=Begun, operation_id="begin", **guarded)
    async def begin(request: Begin) -> Response:
        """Begins a turn and returns its instructions.

        The session is busy until the turn ends. A new session is pinned to the default.
        """
        attributes = read_attributes(request.attributes, runner.warn)
        turn = new_turn(runner.target, request.session_id, request.context, attributes)
        opening = "" if request.user_text is None else hash_user_text(request.user_text)
        turn = replace(turn, opening=opening, lease=request.lease, longest=request.lease)
        if len(signer.sign(turn)) > max_body // 2:
            raise HTTPException(
                413, "The context is too large: it must also fit in the request that ends the turn."
            )
        start = await asyncio.wrap_future(runner.begin(turn))
        metrics.turn_began(start.turn)
        begun = {
            "turn": signer.sign(start.turn),
            "instructions": for_client(runner.serve(start)),
            "version": version_of(start.turn.digest),
        }
        return _json_response(200, begun)

    @app.post("/v1/turns/end", status_code=204, operation_id="end", **guarded)
    async def end(request: End) -> None:
        """Stores the turn's messages and frees the session. It may be repeated, and works after the lease too."""
        turn = signer.read(request.turn)
        if turn.target != runner.target:
            raise InputError("`turn` began on a server for another target.")
        messages = tuple(parse_for_transcript(request.messages, ""))
        signals = _signals_in(request, runner)
        await asyncio.wrap_future(
            runner.end(turn, TurnOutcome(messages, request.failed, signals=signals.end()))
        )
        metrics.turn_ended(turn, failed=request.failed, tokens=signals.tokens or 0)

    @app.post("/v1/signals", status_code=204, operation_id="signal", **guarded)
    async def signal(request: LaterSignal) -> None:
        """Stores a signal about the session's latest turn. No turn depends on this request, so a bad one is refused."""
        try:
            check_session_id(request.session_id)
            check_signal(request.name, request.value)
        except ValueError as error:
            raise InputError(f"The signal cannot be stored: {error}.") from None
        await runner.signal(request.session_id, request.name, request.value)

    @app.get("/health", operation_id="health")
    async def health() -> Health:
        """Says whether the store can be reached. The status is 200 even if not, since turns are still served."""
        if await asyncio.wrap_future(runner.store_answers()):
            return Health(store="ok")
        return Health(store="unreachable")

    @app.get("/metrics", include_in_schema=False)
    async def scrape() -> Response:
        return Response(await metrics.scrape(), media_type=METRICS_CONTENT_TYPE)

    _add_error_handlers(app)
    return app


def _add_error_handlers(app: FastAPI) -> None:
    """Makes every failure answer with a `Problem`."""

    @app.exception_handler(MigratorError)
    async def failed(_: Request, error: MigratorError) -> Response:
        status = 422 if isinstance(error, InputError) else 503
        return _json_response(status, {"error": f"{error} {error.hint}".strip()})

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return _json_response(error.status_code, {"error": error.detail})

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        faults = []
        for fault in error.errors():
            location = ".".join(map(str, fault["loc"]))
            faults.append(f"{location}: {fault['msg']}")
        return _json_response(422, {"error": "; ".join(faults)})
