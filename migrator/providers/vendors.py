"""Where each vendor's API is, how it is told the key, and what its servers tend to want."""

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
_ABOUT_NOTES = re.compile(
    r"system(.{0,20}(message|role|prompt)|.? (must|is not))|roles? .{0,20}(system|must alternate)"
)


@dataclass(frozen=True, slots=True)
class Api:
    config: ModelConfig
    headers: dict[str, str]
    encode: Callable[[Request, str, Dialect], JsonObject]
    decode: Callable[[object], Reply]

    @classmethod
    def of(cls, config: ModelConfig, key: str | None) -> "Api":
        headers = {"content-type": "application/json", **config.headers}
        if key:
            name = None if config.bearer else _KEY_HEADERS.get(config.api)
            headers |= {name: key} if name else {"authorization": f"Bearer {key}"}
        if config.api == "anthropic":
            headers.setdefault("anthropic-version", config.version or "")
            return cls(config, headers, anthropic.encode_request, anthropic.decode_reply)
        return cls(config, headers, openai_chat.encode_request, openai_chat.decode_reply)

    def url(self, model: str) -> str:
        config, base = self.config, self.config.address
        if config.api == "anthropic":
            return f"{base.removesuffix('/v1')}/v1/messages"
        if config.api == "openai" or base.endswith("/v1"):
            return f"{base}/chat/completions"
        if "/deployments/" not in base:
            base = f"{base.removesuffix('/openai')}/openai/deployments/{quote(model, safe='')}"
        return f"{base}/chat/completions?api-version={quote(config.version or '')}"

    def first_dialect(self) -> Dialect:
        config, host = self.config, urlsplit(self.config.address).hostname or ""
        newer = config.api == "azure" or host == "api.openai.com"
        return Dialect(
            merges_notes=config.api == "anthropic" or config.late_system == "merge",
            token_limit=config.token_limit or ("max_completion_tokens" if newer else "max_tokens"),
            signs_calls=host.endswith(".googleapis.com"),
            caches=config.cache,
        )

    def adapted(self, dialect: Dialect, rejection: str) -> Dialect:
        """As a rejection says that this server wants it. The same dialect, if it says nothing of the kind."""
        said, config = rejection.lower(), self.config
        if _ABOUT_SCHEMAS.search(said):
            return replace(dialect, takes_schemas=False)  # prompts spell their schema out too
        if "thought_signature" in said or "thought signature" in said:
            return replace(dialect, signs_calls=True)
        if "cache_control" in said:
            return replace(dialect, caches=False)
        if (
            not config.token_limit
            and "max_completion_tokens" in said
            and re.search("support|recognized|unknown", said)
        ):
            older = dialect.token_limit == "max_tokens"
            return replace(dialect, token_limit="max_completion_tokens" if older else "max_tokens")
        if config.late_system != "keep" and _ABOUT_NOTES.search(said):
            return replace(dialect, merges_notes=True)
        return dialect
