"""Defines the settings under [models] in migrator.toml."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs

from pydantic import AfterValidator, Discriminator, Field, PositiveInt, Tag, model_validator

from migrator.config.setting_fields import ANY_CASE, HttpUrl, VariableName
from migrator.core.models import Usage
from migrator.core.values import Frozen, JsonObject

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _check_currency(currency: str) -> str:
    if not re.fullmatch(r"[^\d\s]{1,12}", currency) or not currency.isprintable():
        raise ValueError("should be a short code or word, such as USD")
    return currency


_DEFAULT_API_VERSIONS = {"azure": "2024-10-21", "anthropic": "2023-06-01"}
_DEFAULT_BASE_URLS = {
    "openai": "https://api.openai.com/v1",
    "responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
}


class ModelConfig(Frozen):
    """The settings of a model that is called through an API: its address, key, rate limits and prices."""

    api: Annotated[Literal["openai", "responses", "azure", "anthropic"], ANY_CASE] = "openai"
    base_url: HttpUrl | None = Field(
        default=None, description="The API's address. Default: the vendor's own."
    )
    model: str = Field(
        default="",
        description="The model's name. For the agent, a model named in the instructions overrides it.",
    )
    api_key_env: VariableName | None = Field(
        default=None, description="The environment variable that contains the API key."
    )
    bearer: bool = Field(default=False, description="Send the key as a bearer token, as for Microsoft Entra.")
    api_version: str | None = None
    headers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")], Annotated[str, Field(pattern=r"^[ -~]*$")]
    ] = {}
    timeout: float = Field(default=120, gt=0, description="Seconds to wait for one reply.")
    requests_per_minute: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None
    context_tokens: PositiveInt | None = Field(
        default=None,
        description="The size of the context window. Set it for a server that truncates long requests without saying so.",
    )
    token_limit: Literal["max_tokens", "max_completion_tokens"] | None = None
    late_system: Literal["auto", "keep", "merge"] = "auto"
    cache: bool = Field(default=True, description="Ask Anthropic to cache the prompt and history.")
    input_price: Price | None = Field(default=None, description="The price of a million input tokens.")
    output_price: Price | None = Field(default=None, description="The price of a million output tokens.")
    cached_price: Price | None = Field(
        default=None, description="The price of a million tokens read from the cache."
    )
    currency: Annotated[str, AfterValidator(_check_currency)] | None = Field(
        default=None, description="What the prices are in, such as USD. None is assumed."
    )

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if not self.base_url and self.api not in _DEFAULT_BASE_URLS:
            raise ValueError("`base_url` is missing; write https://RESOURCE.openai.azure.com")
        return self

    @property
    def address(self) -> str:
        return self.base_url or _DEFAULT_BASE_URLS[self.api]

    @property
    def version(self) -> str | None:
        query = parse_qs(self.address.partition("?")[2])
        if self.api != "anthropic" and "api-version" in query:
            return query["api-version"][0]
        return self.api_version or _DEFAULT_API_VERSIONS.get(self.api)

    @property
    def facts(self) -> JsonObject:
        """The provider, API version and model, as a snapshot's manifest records them."""
        return {"provider": self.api, "api_version": self.version or "v1", "model": self.model or None}

    @property
    def priced(self) -> bool:
        return self.input_price is not None and self.output_price is not None

    def cost(self, usage: Usage) -> float:
        """Compute what `usage` costs at the configured prices."""
        input_price = self.input_price or 0
        output_price = self.output_price or 0
        cached_price = input_price if self.cached_price is None else self.cached_price
        # Only Anthropic reports writes to the cache, and it charges a quarter more for them.
        uncached = usage.input_tokens - usage.cached_tokens + usage.cache_write_tokens / 4
        total = (
            uncached * input_price + usage.cached_tokens * cached_price + usage.output_tokens * output_price
        )
        return total / 1e6


class AnalystConfig(ModelConfig):
    """The settings of the analyst, the model that writes summaries and judges turns."""

    temperature: float | None = Field(
        default=None,
        ge=0,
        le=2,
        description="The sampling temperature. By default none is sent, since some models refuse one.",
    )


class PlaybackConfig(Frozen):
    """The settings of an agent that answers from a recording and calls no API.

    It ignores the prompt, so it cannot check a migration.
    """

    api: Literal["replay"] = "replay"
    recording: str = Field(min_length=1)
    timing: Literal["instant", "realtime", "accelerated"] = "instant"
    speed: float = Field(
        default=2,
        gt=0,
        allow_inf_nan=False,
        description="How many times faster than recorded `accelerated` timing is.",
    )
    match: Literal["turn", "content"] = "turn"

    @property
    def facts(self) -> JsonObject:
        return {"provider": self.api}

    @model_validator(mode="after")
    def _check_speed(self) -> Self:
        if self.speed != 1 and "speed" in self.model_fields_set and self.timing == "realtime":
            raise ValueError("`speed` needs `timing` to be accelerated")
        return self


def _agent_union_tag(agent: object) -> str:
    """Tell pydantic which kind of agent is configured. The angle brackets keep the tag out of error messages."""
    api = agent.get("api") if isinstance(agent, dict) else getattr(agent, "api", None)
    if api == "replay":
        return "<playback>"
    return "<api>"


_AgentConfig = Annotated[
    Annotated[ModelConfig, Tag("<api>")] | Annotated[PlaybackConfig, Tag("<playback>")],
    Discriminator(_agent_union_tag),
]


class ModelsConfig(Frozen):
    """The two models that migrator may call."""

    agent: _AgentConfig | None = Field(default=None, description="The model that replays turns.")
    analyst: AnalystConfig | None = Field(
        default=None, description="The model that writes summaries and judges turns."
    )

    @property
    def currency(self) -> str:
        """The currency of the models' prices, or "" if none is stated."""
        return next(iter(self._currencies), "")

    @property
    def _currencies(self) -> set[str]:
        models = [model for model in (self.agent, self.analyst) if isinstance(model, ModelConfig)]
        return {
            model.currency or ""
            for model in models
            if model.currency or model.input_price or model.output_price or model.cached_price
        }

    @model_validator(mode="after")
    def _check_one_currency(self) -> Self:
        if len(self._currencies) > 1:
            raise ValueError(
                "give the agent and the analyst the same `currency`, since their costs are added up"
            )
        return self
