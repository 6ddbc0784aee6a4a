"""A client for a model's HTTP API: paced, retried, and adapted to what its server turns down."""

import asyncio
import time
from dataclasses import replace
from random import uniform

import httpx
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from migrator.config.settings import AnalystConfig, ModelConfig
from migrator.core.errors import InputError, OutageError, RejectedError
from migrator.core.messages import Message
from migrator.core.models import Reply, Request
from migrator.core.values import JsonObject, to_json
from migrator.formats.codecs.outgoing import Dialect
from migrator.formats.http_replies import TooLargeError
from migrator.providers.connections import Lanes
from migrator.providers.errors import FilteredError, TransientError, fault_of
from migrator.providers.rate_limit import LocalPace, PaceKeeper, Quota, Throttle
from migrator.providers.vendors import Api

_ATTEMPTS = 3
_FIRST_WAIT = 0.5
_BACKOFF = wait_exponential(multiplier=2 * _FIRST_WAIT, max=8) + wait_random(0, 0.25)
_BYTES_PER_TOKEN = 4
_MERGED = "This server takes no system message after the prompt, so each was merged into a user message."
_UNSIGNED = "Signed thinking of earlier turns was left out, since it is bound to the instructions above it."


class ModelClient:
    def __init__(
        self, role: str, config: ModelConfig, key: str | None = None, pace: PaceKeeper | None = None
    ) -> None:
        self._config = config
        try:
            url = httpx.URL(config.address)
        except httpx.InvalidURL as error:
            raise InputError(f"models.{role}.base_url is not a valid address: {error}.") from None
        self._where = f"The {role} model at {url.scheme}://{url.netloc.decode()}"
        self._api = Api.of(config, key)
        self._dialect = self._api.first_dialect()
        self._lanes = Lanes(url, self._api.headers, config.timeout)
        self._throttle = Throttle(
            Quota(config.requests_per_minute, config.tokens_per_minute), pace or LocalPace()
        )

    async def complete(self, request: Request) -> Reply:
        """A rejected request is never sent again. One that the rejection shows how to mend is sent mended."""
        dialect, rejected = self._dialect, []
        body = self._encode(request, dialect)
        while True:
            try:
                reply = await self._retried(body)
            except FilteredError:
                return Reply(Message.of("assistant", ""), "refusal")
            except RejectedError as error:
                rejected.append(body)
                dialect = self._api.adapted(dialect, str(error))
                if (body := self._encode(request, dialect)) in rejected:
                    raise
            else:
                self._dialect = dialect if rejected else self._dialect
                return replace(reply, notes=notes) if (notes := _notes(request, dialect)) else reply

    def _encode(self, request: Request, dialect: Dialect) -> JsonObject:
        body = self._api.encode(request, self._config.model, dialect)
        if isinstance(self._config, AnalystConfig) and self._config.temperature is not None:
            body["temperature"] = self._config.temperature
        return body

    async def _retried(self, body: JsonObject) -> Reply:
        url, content = self._api.url(str(body["model"])), to_json(body)
        if (most := self._config.context_tokens) and len(content) > most * _BYTES_PER_TOKEN:
            raise RejectedError(f"the request is longer than the context window of {most:,} tokens")
        try:  # most succeed, and tenacity would add a sixth to each one's CPU
            return await self._post(url, content)
        except TransientError as error:
            await asyncio.sleep(max(_FIRST_WAIT * uniform(1, 1.5), error.retry_after))
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(_ATTEMPTS - 1),
            wait=_wait,
            reraise=True,
        )
        reply: Reply = await retrying(self._post, url, content)
        return replace(reply, attempts=1 + retrying.statistics["attempt_number"])

    async def _post(self, url: str, content: str) -> Reply:
        guess = len(content) // _BYTES_PER_TOKEN
        sent_at, began = await self._throttle.start(guess), time.monotonic()
        try:
            response = await self._lanes.post(url, content)
        except TooLargeError as error:
            raise OutageError(f"{self._where} cannot be used: {error}.", hint="Check `base_url`.") from None
        except httpx.ReadTimeout:
            limit = f"its `timeout` of {self._config.timeout:g} s"
            raise TransientError(f"{self._where} did not finish a reply within {limit}.") from None
        except httpx.HTTPError as error:
            raise TransientError(f"{self._where} is unreachable ({type(error).__name__}).") from None
        if not response.is_success:
            fault = fault_of(response, self._where)
            if response.status_code == 429 and isinstance(fault, TransientError):
                await self._throttle.slow_down(sent_at, fault.retry_after)
            raise fault
        try:
            reply = self._api.decode(response.json())
        except (ValueError, RecursionError):
            raise TransientError(f"{self._where} did not answer with a model's reply.") from None
        if used := reply.usage.input_tokens + reply.usage.output_tokens:
            await self._throttle.settle(used - guess)
        usage = replace(reply.usage, cost=self._config.cost(reply.usage))
        return replace(reply, usage=usage, seconds=round(time.monotonic() - began, 3))

    async def close(self) -> None:
        await self._lanes.close()


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_BACKOFF(state), error.retry_after if isinstance(error, TransientError) else 0)


def _notes(request: Request, dialect: Dialect) -> tuple[str, ...]:
    messages = request.messages
    merged = dialect.merges_notes and any(message.role == "system" for message in messages)
    asked = max((position for position, message in enumerate(messages) if message.role == "user"), default=0)
    return (*([_MERGED] if merged else ()), *([_UNSIGNED] if any(m.signed for m in messages[:asked]) else ()))
