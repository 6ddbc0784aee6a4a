"""Describes each vendor's API: its address, how it takes the key, and which form of request it accepts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import quote, urlsplit

from migrator.config.settings import ModelConfig
from migrator.core.models import Reply, Request
from migrator.core.values import JsonObject
from migrator.formats.codecs import anthropic, openai_chat
from migrator.formats.codecs.outgoing import Dialect

_KEY_HEADERS = {"azure": "api-key", "anthropic": "x-api-key"}
_ABOUT_SCHEMAS = re.compile(
    r"response_format|json_schema|structured output|output_config|output format|guided"
)
_ABOUT_SYSTEM_MESSAGES = re.compile(
    r"system(.{0,20}(message|role|prompt)|.? (must|is not))|roles? .{0,20}(system|must alternate)"
)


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
        if key and config.api in _KEY_HEADERS and not config.bearer:
            headers[_KEY_HEADERS[config.api]] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        if config.api == "anthropic":
            headers.setdefault("anthropic-version", config.version or "")
            return cls(config, headers, anthropic.encode_request, anthropic.decode_reply)
        return cls(config, headers, openai_chat.encode_request, openai_chat.decode_reply)

    def url(self, model: str) -> str:
        """Return the address to post a request to. On Azure it can contain the model's name."""
        config = self.config
        base = config.address
        if config.api == "anthropic":
            return f"{base.removesuffix('/v1')}/v1/messages"
        if config.api == "openai" or base.endswith("/v1"):
            return f"{base}/chat/completions"
        if "/deployments/" not in base:
            base = f"{base.removesuffix('/openai')}/openai/deployments/{quote(model, safe='')}"
        return f"{base}/chat/completions?api-version={quote(config.version or '')}"

    def initial_dialect(self) -> Dialect:
        """Guess which form of request the server accepts, before it has rejected any."""
        config = self.config
        host = urlsplit(config.address).hostname or ""
        uses_newer_name = config.api == "azure" or host == "api.openai.com"
        return Dialect(
            merges_system_messages=config.api == "anthropic" or config.late_system == "merge",
            token_limit=config.token_limit or ("max_completion_tokens" if uses_newer_name else "max_tokens"),
            needs_call_signatures=host.endswith(".googleapis.com"),
            caches=config.cache,
        )

    def adapt_dialect(self, dialect: Dialect, rejection: str) -> Dialect:
        """Return the dialect that a rejection asks for, or the same one if it asks for no change."""
        reason = rejection.lower()
        config = self.config
        if _ABOUT_SCHEMAS.search(reason):
            return replace(dialect, takes_schemas=False)  # prompts spell their schema out too
        if "thought_signature" in reason or "thought signature" in reason:
            return replace(dialect, needs_call_signatures=True)
        if "cache_control" in reason:
            return replace(dialect, caches=False)
        if (
            not config.token_limit
            and "max_completion_tokens" in reason
            and re.search("support|recognized|unknown", reason)
        ):
            if dialect.token_limit == "max_tokens":
                return replace(dialect, token_limit="max_completion_tokens")
            return replace(dialect, token_limit="max_tokens")
        if config.late_system != "keep" and _ABOUT_SYSTEM_MESSAGES.search(reason):
            return replace(dialect, merges_system_messages=True)
        return dialect
