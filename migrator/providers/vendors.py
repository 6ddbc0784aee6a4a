"""Describes each vendor's API: its address, how it takes the key, and which form of request it accepts."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, quote, urlsplit

from migrator.config.model_config import ModelConfig
from migrator.core.models import Reply, Request
from migrator.core.values import JsonObject
from migrator.formats.codecs import anthropic, openai_chat, openai_responses, responses_request
from migrator.formats.codecs.outgoing import Dialect, TokenLimit

_KEY_HEADERS = {"azure": "api-key", "anthropic": "x-api-key"}
_ABOUT_SCHEMAS = re.compile(
    r"response_format|json_schema|structured output|output_config|output format|text\.format|guided"
)
_ABOUT_SYSTEM_MESSAGES = re.compile(
    r"system(.{0,20}(message|role|prompt)|.? (must|is not))|roles? .{0,20}(system|must alternate)"
)
_ABOUT_CALL_IDS = re.compile(r"call[ _]?ids?\b|tool_calls\W+\d+\W+id\b")
_ASKS_FOR_MORE = re.compile(
    r"missing|passed back|required|must (be (passed|provided|included)|have|include|contain)"
)
_UNSUPPORTED = re.compile(r"support|recognized|unknown")
_ENDPOINTS = re.compile(r"/(chat/completions|responses|messages)$")


@dataclass(frozen=True, slots=True)
class VendorApi:
    """Says how to address one configured model, encode its requests and decode its replies."""

    config: ModelConfig
    headers: dict[str, str]
    encode: Callable[[Request, str, Dialect], JsonObject]
    decode: Callable[[object], Reply]

    @classmethod
    def from_config(cls, config: ModelConfig, key: str | None) -> "VendorApi":
        headers = {"content-type": "application/json", **config.headers}
        vendor = config.api
        if config.api == "responses" and _host(config).endswith(".azure.com"):
            vendor = "azure"
        if key and vendor in _KEY_HEADERS and not config.bearer:
            headers[_KEY_HEADERS[vendor]] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        if config.api == "anthropic":
            headers.setdefault("anthropic-version", config.version or "")
            return cls(config, headers, anthropic.encode_request, anthropic.decode_reply)
        if config.api == "responses":
            return cls(config, headers, responses_request.encode_request, openai_responses.decode_reply)
        return cls(config, headers, openai_chat.encode_request, openai_chat.decode_reply)

    def url(self, model: str) -> str:
        """Return the address to post a request to, with the query of `base_url`. On Azure it can name the model."""
        config = self.config
        base, _, query = config.address.partition("?")
        base = _ENDPOINTS.sub("", base.rstrip("/"))  # Azure's portal shows the address with its endpoint
        version = None
        if config.api == "anthropic":
            path = f"{base.removesuffix('/v1')}/v1/messages"
        elif config.api == "responses":
            path = f"{base}/responses"
            version = config.version
        elif config.api == "openai" or base.endswith("/v1"):
            path = f"{base}/chat/completions"
        else:
            if "/deployments/" not in base:
                base = f"{base.removesuffix('/openai')}/openai/deployments/{quote(model, safe='')}"
            path = f"{base}/chat/completions"
            version = config.version
        if version and "api-version" not in parse_qs(query):
            query = f"{query}&api-version={quote(version)}".removeprefix("&")
        return f"{path}?{query}" if query else path

    def initial_dialect(self, *, keeps_settings: bool) -> Dialect:
        """Guess which form of request the server accepts, before it has rejected any."""
        config = self.config
        host = _host(config)
        token_limit = config.token_limit
        # The frameworks send the newer name to OpenAI, but not all of them do to Azure.
        if not token_limit and (host == "api.openai.com" or (config.api == "azure" and not keeps_settings)):
            token_limit = "max_completion_tokens"
        return Dialect(
            merges_system_messages=config.api == "anthropic" or config.late_system == "merge",
            token_limit=token_limit,
            needs_call_signatures=host.endswith(".googleapis.com"),
            caches=config.cache,
        )

    def dialects_for(self, dialect: Dialect, rejection: str) -> Iterator[Dialect]:
        """Yield each dialect that a rejection may be asking for, the likeliest first."""
        reason = rejection.lower()
        if _ABOUT_SCHEMAS.search(reason):
            yield replace(dialect, takes_schemas=False)  # prompts spell their schema out too
        if "thought_signature" in reason or "thought signature" in reason:
            yield replace(dialect, needs_call_signatures=True)
        if "cache_control" in reason:
            yield replace(dialect, caches=False)
        if _ABOUT_CALL_IDS.search(reason):
            yield replace(dialect, needs_short_call_ids=True)
        if re.search("reasoning.content", reason) and _ASKS_FOR_MORE.search(reason):
            yield replace(dialect, reasoning="always")
        elif re.search("(reasoning|encrypted).content", reason):
            yield replace(dialect, reasoning="never")
        if self.config.late_system != "keep" and _ABOUT_SYSTEM_MESSAGES.search(reason):
            yield replace(dialect, merges_system_messages=True)

    def other_token_limit(self, body: JsonObject, rejection: str) -> TokenLimit | None:
        """Return the token limit's other name, if a chat request was rejected for the one that it used."""
        if self.config.token_limit or self.config.api not in ("openai", "azure"):
            return None
        if "max_completion_tokens" not in rejection or not _UNSUPPORTED.search(rejection.lower()):
            return None
        if "max_tokens" in body:
            return "max_completion_tokens"
        if "max_completion_tokens" in body:
            return "max_tokens"
        return None


def _host(config: ModelConfig) -> str:
    return urlsplit(config.address).hostname or ""
