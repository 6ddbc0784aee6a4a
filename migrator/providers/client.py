"""Calls a model's HTTP API within its rate limit, retries passing failures, and adapts to what its server accepts."""

import re
import time
from dataclasses import replace

import httpx
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from migrator.config.model_config import AnalystConfig, ModelConfig
from migrator.core.errors import InputError, RejectedError
from migrator.core.messages import Message
from migrator.core.models import Reply, Request
from migrator.core.request_settings import SentSettings
from migrator.core.values import JsonObject, to_json
from migrator.formats.codecs.outgoing import Dialect
from migrator.formats.lenient_json import without_keys
from migrator.providers.errors import (
    FailedReplyError,
    FilteredError,
    RateLimitedError,
    TransientError,
    translate_failed_reply,
    translate_response,
)
from migrator.providers.notes import notes_on_changes
from migrator.providers.rate_limit import LocalPace, PaceKeeper, Quota, RateLimiter
from migrator.providers.transport import HttpTransport
from migrator.providers.vendors import VendorApi

_IF_TRANSIENT = retry_if_exception_type(TransientError)
_THREE_ATTEMPTS = stop_after_attempt(3)
_BACKOFF = wait_exponential(multiplier=0.5, max=8) + wait_random(0, 0.25)
_BYTES_PER_TOKEN = 4
_RESPONSE_ID = re.compile(r"[!-~]{1,256}")
_NOT_SETTINGS = ("model", "messages", "input", "system", "instructions", "tools")
_ADDED_KEYS = ("store", "include")
"""These say what the Responses API keeps and returns, and have no bearing on the reply."""
_SCHEMA_KEYS = ("response_format", "text", "output_config")


class ModelClient:
    """A model that is called over HTTP. `role` is its name under `[models]` in the config.

    With `keeps_settings`, a setting that the server rejects is not renamed to suit it, since the app's would not be.
    """

    def __init__(
        self,
        role: str,
        config: ModelConfig,
        key: str | None = None,
        pace: PaceKeeper | None = None,
        *,
        keeps_settings: bool = False,
    ) -> None:
        self._config = config
        self._keeps_settings = keeps_settings
        try:
            url = httpx.URL(config.address)
        except httpx.InvalidURL as error:
            raise InputError(f"models.{role}.base_url is not a valid address: {error}.") from None
        self._where = f"The {role} model at {url.scheme}://{url.netloc.decode()}"
        self._api = VendorApi.from_config(config, key)
        self._initial_dialect = self._api.initial_dialect(keeps_settings=keeps_settings)
        self._dialect = self._initial_dialect
        self._transport = HttpTransport(url, self._api.headers, config.timeout, self._where)
        quota = Quota(config.requests_per_minute, config.tokens_per_minute)
        self._limiter = RateLimiter(quota, pace or LocalPace())

    async def complete(self, request: Request) -> Reply:
        """Ask the model for its next message.

        A body that the server rejects is never sent again. If the rejection shows what the server wants, the request
        is encoded that way and sent, and so are later requests.
        """
        dialect = self._dialect
        body = self._encode(request, dialect)
        rejected = []
        while True:
            try:
                reply = await self._send_with_retries(body)
            except FilteredError:
                return Reply(Message.of("assistant", ""), "refusal", sent=self._describe(request, body))
            except RejectedError as error:
                rejected.append(body)
                dialect = self._adapt(request, dialect, rejected, error)
                body = self._encode(request, dialect)
            else:
                if rejected:
                    self._dialect = dialect
                sent = self._describe(request, body)
                notes = notes_on_changes(request, dialect, self._initial_dialect, sent)
                return replace(reply, notes=notes, sent=sent, attempts=reply.attempts + len(rejected))

    def _describe(self, request: Request, body: JsonObject) -> SentSettings:
        """Say what a body that was sent asked for, leaving out its conversation and what migrator itself adds."""
        settings = without_keys(body, _NOT_SETTINGS)
        settings = without_keys(
            settings, [key for key in _ADDED_KEYS if key not in request.instructions.model]
        )
        if request.schema:
            settings = without_keys(settings, _SCHEMA_KEYS)
        facts = self._config.facts
        return SentSettings(facts["provider"], facts["api_version"], body["model"] or None, settings)

    def _adapt(
        self, request: Request, dialect: Dialect, rejected: list[JsonObject], error: RejectedError
    ) -> Dialect:
        """Return a dialect that the rejection asks for, and that gives a new body. Raises it if there is none."""
        for adapted in self._api.dialects_for(dialect, str(error)):
            if self._encode(request, adapted) not in rejected:
                return adapted
        limit = self._api.other_token_limit(rejected[-1], str(error))
        if limit and self._keeps_settings:
            raise RejectedError(
                f"{error} Write `{limit}` in the instructions. "
                f'If the app renames it by itself, set `token_limit = "{limit}"` in [models.agent].'
            )
        renamed = replace(dialect, token_limit=limit)
        if limit and self._encode(request, renamed) not in rejected:
            return renamed
        for name in request.recorded.without(request.instructions.model).settings:
            if name in rejected[-1] and re.search(rf"\b{name}\b", str(error)):
                raise RejectedError(
                    f"{error} `{name}` is the recording's. To leave it out, write `{name}: null` under `model`"
                )
        raise error

    def _encode(self, request: Request, dialect: Dialect) -> JsonObject:
        body = self._api.encode(request, self._config.model, dialect)
        if isinstance(self._config, AnalystConfig) and self._config.temperature is not None:
            body["temperature"] = self._config.temperature
        return body

    async def _send_with_retries(self, body: JsonObject) -> Reply:
        url = self._api.url(str(body["model"]))
        content = to_json(body)
        window = self._config.context_tokens
        if window and len(content) > window * _BYTES_PER_TOKEN:
            raise RejectedError(f"the request is longer than the context window of {window:,} tokens")
        retrying = AsyncRetrying(
            retry=_IF_TRANSIENT, stop=_THREE_ATTEMPTS, wait=_seconds_to_wait, reraise=True
        )
        try:
            reply: Reply = await retrying(self._send_once, url, content)
        except FailedReplyError as error:
            raise RejectedError(error.reason) from None
        attempts = retrying.statistics["attempt_number"]
        if attempts > 1:
            return replace(reply, attempts=attempts)
        return reply

    async def _send_once(self, url: str, content: str) -> Reply:
        estimated_tokens = len(content) // _BYTES_PER_TOKEN
        sent_at = await self._limiter.wait_to_start(estimated_tokens)
        began = time.monotonic()
        response = await self._transport.post(url, content)
        try:
            reply = self._decode(response)
        except RateLimitedError as error:
            await self._limiter.slow_down(sent_at, error.retry_after)
            raise
        if used_tokens := reply.usage.input_tokens + reply.usage.output_tokens:
            await self._limiter.correct_estimate(used_tokens - estimated_tokens)
        usage = replace(reply.usage, cost=self._config.cost(reply.usage))
        return replace(reply, usage=usage, seconds=round(time.monotonic() - began, 3))

    def _decode(self, response: httpx.Response) -> Reply:
        if not response.is_success:
            raise translate_response(response, self._where)
        invalid = f"{self._where} answered, but not with a valid model reply."
        try:
            body = response.json()
        except (ValueError, RecursionError):
            raise TransientError(invalid) from None
        if error := translate_failed_reply(body, self._where):
            raise error
        try:
            reply = self._api.decode(body)
        except (ValueError, RecursionError):
            if (
                isinstance(body, dict) and "choices" in body
            ):  # the server is a model's, and has no reply to this
                raise FailedReplyError(invalid, "the API answered with no message that can be read") from None
            raise TransientError(invalid) from None
        return replace(reply, response_id=_response_id(body))

    async def close(self) -> None:
        await self._transport.close()


def _response_id(body: JsonObject) -> str:
    """Return the id that every API gives its reply, or "" if the server gave none that looks like one."""
    given = body.get("id")
    if isinstance(given, str) and _RESPONSE_ID.fullmatch(given):
        return given
    return ""


def _seconds_to_wait(state: RetryCallState) -> float:
    """Back off exponentially, or for as long as the server asked if that is longer."""
    error = state.outcome and state.outcome.exception()
    if isinstance(error, TransientError):
        return max(_BACKOFF(state), error.retry_after)
    return _BACKOFF(state)
