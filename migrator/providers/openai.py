"""A client for any OpenAI-compatible chat API."""

import os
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

from migrator.core.config import ModelConfig
from migrator.core.errors import InputError, RejectedError
from migrator.core.models import Reply, Request
from migrator.core.values import JsonObject, to_json
from migrator.formats import openai_chat
from migrator.providers.faults import TransientError, fault_of
from migrator.providers.lanes import Lanes

_ATTEMPTS = 3
_BACKOFF = wait_exponential(multiplier=0.5, max=8) + wait_random(0, 0.25)
_SCHEMA_WORDS = ("response_format", "json_schema", "structured output")


class OpenAIModel:
    def __init__(self, role: str, config: ModelConfig) -> None:
        self._config = config
        try:
            url = httpx.URL(f"{config.base_url}/chat/completions")
        except httpx.InvalidURL as error:
            raise InputError(f"models.{role}.base_url is not a valid address: {error}.") from None
        self._url = url
        self._where = f"The {role} model at {url.scheme}://{url.netloc.decode()}"
        self._lanes = Lanes(
            {"content-type": "application/json", **_authorization(role, config)}, config.timeout
        )
        self._takes_schemas = True

    async def complete(self, request: Request) -> Reply:
        if request.schema and self._takes_schemas:
            try:
                return await self._complete(request)
            except RejectedError as error:
                if not any(word in str(error).lower() for word in _SCHEMA_WORDS):
                    raise
                self._takes_schemas = False  # prompts spell their schema out too
        return await self._complete(replace(request, schema=None))

    async def _complete(self, request: Request) -> Reply:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=_wait,
            reraise=True,
        )
        reply: Reply = await retrying(self._post, openai_chat.encode_request(request, self._config.model))
        cost = self._config.cost(reply.usage.input_tokens, reply.usage.output_tokens)
        return replace(reply, usage=replace(reply.usage, cost=cost))

    async def _post(self, body: JsonObject) -> Reply:
        try:
            async with self._lanes.borrow() as client:
                response = await client.post(self._url, content=to_json(body))
        except httpx.HTTPError as error:
            raise TransientError(f"{self._where} is unreachable ({type(error).__name__}).") from None
        if not response.is_success:
            raise fault_of(response, self._where)
        try:
            return openai_chat.decode_reply(response.json())
        except ValueError:
            raise TransientError(f"{self._where} did not answer with a chat completion.") from None

    async def close(self) -> None:
        await self._lanes.close()


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_BACKOFF(state), error.retry_after if isinstance(error, TransientError) else 0)


def _authorization(role: str, config: ModelConfig) -> dict[str, str]:
    if not config.api_key_env:
        return {}
    key = os.environ.get(config.api_key_env, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise InputError(
            f"models.{role}.api_key_env names {config.api_key_env}, which {'holds no valid key' if key else 'is not set'}.",
            hint=f"Export {config.api_key_env}, or leave `api_key_env` out for a server that needs no key.",
        )
    return {"authorization": f"Bearer {key}"}
