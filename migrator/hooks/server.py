"""The hook over HTTP. It holds only a hook's connection, so it can neither read a snapshot nor command a run."""

import asyncio
import base64
import hmac
import json
from dataclasses import replace
from typing import Any, Literal

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from migrator.core.errors import InputError, MigratorError
from migrator.core.sessions import opening_of
from migrator.core.values import JsonObject, to_json
from migrator.hooks.runner import Runner
from migrator.hooks.turn import new_turn, recordable
from migrator.store.tables.turns import TurnRecord
from migrator.version import __version__

_OPEN_PATHS = ("/health", "/openapi.json")


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Begin(_Body):
    session_id: str
    context: JsonObject = Field(default={}, description="Fills the prompt's `{{name}}` slots.")
    user_text: str | None = Field(
        default=None, description="Tells this turn from others in an outside source."
    )
    lease: float = Field(
        default=300, ge=1, le=3600, description="Seconds for which a turn that is not ended is busy."
    )


class PinnedInstructions(BaseModel):
    prompt: str
    tools: list[JsonObject]
    model: JsonObject


class Begun(BaseModel):
    turn: str = Field(
        description="Give it back to end the turn, to this server or another with the same token."
    )
    instructions: PinnedInstructions


class End(_Body):
    turn: str
    messages: list[JsonObject] = Field(
        default=[], description="For the built-in source: this turn's, without the prompt."
    )


class Health(BaseModel):
    store: Literal["ok", "unreachable"]


class Problem(BaseModel):
    error: str


def _json(status: int, body: object, **headers: str) -> Response:
    """As ASCII, so that no text can fail to encode."""
    return Response(
        to_json(body), status, {key.replace("_", "-"): v for key, v in headers.items()}, "application/json"
    )


class _Gate:
    """Checks the token before any of the body is read, and the body's size as it is."""

    def __init__(self, app: ASGIApp, token: str, max_body: int) -> None:
        self._app, self._token, self._max_body = app, token.encode(), max_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in _OPEN_PATHS:
            scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                refusal = _json(
                    401, {"error": "The bearer token is missing or wrong."}, www_authenticate="Bearer"
                )
                return await refusal(scope, receive, send)
        size = 0

        async def limited() -> Message:
            nonlocal size
            size += len((message := await receive()).get("body", b""))
            if size > self._max_body:
                raise HTTPException(413, f"The body is larger than {self._max_body:,} bytes.")
            return message

        return await self._app(scope, limited, send)


class _Handles:
    """A turn's record, signed. The server keeps nothing, so a restart in the middle of a turn loses nothing."""

    def __init__(self, token: str) -> None:
        self._key = token.encode()

    def _signed(self, body: str) -> bytes:
        return f"{body}.{hmac.new(self._key, body.encode(errors='replace'), 'sha256').hexdigest()}".encode(
            errors="replace"
        )

    def of(self, turn: TurnRecord) -> str:
        return self._signed(base64.urlsafe_b64encode(to_json(turn.to_data()).encode()).decode()).decode()

    def read(self, handle: str) -> TurnRecord:
        body = handle.partition(".")[0]
        if not hmac.compare_digest(self._signed(body), handle.encode(errors="replace")):
            raise InputError("`turn` is not what beginning a turn gave.")
        return TurnRecord.from_data(json.loads(base64.urlsafe_b64decode(body)))


def create_app(runner: Runner, token: str, max_body: int) -> FastAPI:
    app = FastAPI(title="migrator serve", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(_Gate, token=token, max_body=max_body)
    handles = _Handles(token)
    problems: dict[int | str, dict[str, Any]] = {
        status: {"model": Problem} for status in (401, 413, 422, 503)
    }
    guarded: dict[str, Any] = {"dependencies": [Depends(HTTPBearer())], "responses": problems}

    @app.post("/v1/turns/begin", response_model=Begun, operation_id="begin", **guarded)
    async def begin(asked: Begin) -> Response:
        """Pins a new session to the default, holds the session busy, and gives its instructions."""
        turn = new_turn(runner.target, asked.session_id, asked.context)
        opening = "" if asked.user_text is None else opening_of(asked.user_text)
        turn = replace(turn, opening=opening, lease=asked.lease, longest=asked.lease)
        if len(handles.of(turn)) > max_body // 2:
            raise HTTPException(
                413, "The context is too large: it comes back in the body that ends the turn."
            )
        turn, instructions = await asyncio.wrap_future(runner.begin(turn))
        return _json(200, {"turn": handles.of(turn), "instructions": instructions.to_data()})

    @app.post("/v1/turns/end", status_code=204, operation_id="end", **guarded)
    async def end(asked: End) -> None:
        """Stores the turn's messages and frees the session. It may be repeated, and works after the lease too."""
        if (turn := handles.read(asked.turn)).target != runner.target:
            raise InputError("`turn` began on a server for another target.")
        ending = runner.end(turn, tuple(recordable(asked.messages, "")))
        await asyncio.wrap_future(ending)

    @app.get("/health", operation_id="health")
    async def health() -> Health:
        """200 even with the store down, since turns are still served then."""
        return Health(store="ok" if await asyncio.wrap_future(runner.store_answers()) else "unreachable")

    @app.exception_handler(MigratorError)
    async def failed(_: Request, error: MigratorError) -> Response:
        return _json(
            422 if isinstance(error, InputError) else 503, {"error": f"{error} {error.hint}".strip()}
        )

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return _json(error.status_code, {"error": error.detail})

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        return _json(422, {"error": "; ".join(faults)})

    return app
