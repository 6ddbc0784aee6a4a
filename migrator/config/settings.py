"""The settings of migrator.toml."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, PositiveInt, Tag, model_validator

from migrator.core.models import Usage
from migrator.core.values import Frozen, JsonObject

DEFAULT_STORE = "sqlite:///.migrator/store.db"

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _a_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("must be the name of an environment variable, not the key itself")
    return name


def _http(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return url.rstrip("/")


Variable = Annotated[str, AfterValidator(_a_name)]
HttpUrl = Annotated[str, AfterValidator(_http)]
_VERSIONS = {"azure": "2024-10-21", "anthropic": "2023-06-01"}
_ADDRESSES = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


Table = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)?$")]
_ANY_CASE = BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name)
_DATABASE = re.compile(r"sqlite(\+\w+)?:///.|postgres(ql)?(\+\w+)?://")
_KEYS_OF_SOURCE = {
    "builtin": (),
    "openai-agents": ("url", "url_env", "sessions_table", "messages_table"),
    "adk": ("url", "url_env", "app"),
    "langgraph": ("url", "url_env", "api_key_env", "graph", "messages_key"),
    "sql": ("url", "url_env", "sessions_query", "messages_query"),
}


class TargetConfig(Frozen):
    source: Annotated[Literal["builtin", "openai-agents", "adk", "langgraph", "sql"], _ANY_CASE] = "builtin"
    production: bool = False
    read_only_tools: list[str] = []
    url: str | None = Field(default=None, description="Of the source's database or server.")
    url_env: Variable | None = Field(default=None, description="The variable that holds it, instead.")
    api_key_env: Variable | None = None
    sessions_table: Table = "agent_sessions"
    messages_table: Table = "agent_messages"
    app: str | None = Field(default=None, description="Only the sessions of this ADK app.")
    graph: str | None = Field(default=None, description="Only the threads of this LangGraph graph.")
    messages_key: str = "messages"
    sessions_query: str = Field(
        default="", description="Gives each session's id, and optionally `active_at`."
    )
    messages_query: str = Field(default="", description="Gives the messages of `:session_id`, in order.")

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        allowed = {"source", "production", "read_only_tools", *_KEYS_OF_SOURCE[self.source]}
        if stray := sorted(self.model_fields_set - allowed):
            raise ValueError(f"`{stray[0]}` is not a setting of the {self.source} source")
        if self.source != "builtin" and bool(self.url) == bool(self.url_env):
            raise ValueError(f"the {self.source} source needs one of `url` and `url_env`")
        if self.source == "sql" and not (self.sessions_query and ":session_id" in self.messages_query):
            raise ValueError("the sql source needs `sessions_query`, and a `messages_query` with :session_id")
        if self.url:
            self.check_url(self.url)
        return self

    def check_url(self, url: str) -> None:
        if self.source == "langgraph":
            _http(url)
        elif not _DATABASE.match(url):
            raise ValueError("`url` must start with sqlite:/// or postgresql://")


class ModelConfig(Frozen):
    api: Annotated[Literal["openai", "azure", "anthropic"], _ANY_CASE] = "openai"
    base_url: HttpUrl | None = Field(default=None, description="By default, the vendor's own.")
    model: str = Field(default="", description="For the agent, a model named in the instructions wins.")
    api_key_env: Variable | None = Field(default=None, description="The variable that holds the key.")
    bearer: bool = Field(default=False, description="Send the key as a bearer token, as for Microsoft Entra.")
    api_version: str | None = None
    headers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")], Annotated[str, Field(pattern=r"^[ -~]*$")]
    ] = {}
    timeout: float = Field(default=120, gt=0, description="Seconds to wait for one reply.")
    requests_per_minute: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None
    context_tokens: PositiveInt | None = Field(
        default=None, description="For a server that truncates in silence."
    )
    token_limit: Literal["max_tokens", "max_completion_tokens"] | None = None
    late_system: Literal["auto", "keep", "merge"] = "auto"
    cache: bool = Field(default=True, description="Ask Anthropic to cache the prompt and history.")
    input_price: Price | None = Field(default=None, description="Per million tokens.")
    output_price: Price | None = Field(default=None, description="Per million tokens.")
    cached_price: Price | None = Field(default=None, description="Per million tokens read from the cache.")

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.base_url and self.api not in _ADDRESSES:
            raise ValueError("`base_url` is missing; write https://RESOURCE.openai.azure.com")
        return self

    @property
    def address(self) -> str:
        return self.base_url or _ADDRESSES[self.api]

    @property
    def version(self) -> str | None:
        return self.api_version or _VERSIONS.get(self.api)

    @property
    def facts(self) -> JsonObject:
        """For a manifest."""
        return {"provider": self.api, "api_version": self.version or "v1", "model": self.model or None}

    @property
    def priced(self) -> bool:
        return self.input_price is not None and self.output_price is not None

    def cost(self, usage: Usage) -> float:
        """Anthropic, which alone reports writes to the cache, charges a quarter more for them."""
        price, read = self.input_price or 0, usage.cached_tokens
        fresh = usage.input_tokens - read + usage.cache_write_tokens / 4
        cached = price if self.cached_price is None else self.cached_price
        return (fresh * price + read * cached + usage.output_tokens * (self.output_price or 0)) / 1e6


class AnalystConfig(ModelConfig):
    temperature: float | None = Field(
        default=None, ge=0, le=2, description="By default none is sent, since some models refuse one."
    )


class Playback(Frozen):
    """Answers from a recording, with no API call. It ignores the prompt, so it cannot check a migration."""

    api: Literal["replay"] = "replay"
    recording: str = Field(min_length=1)
    timing: Literal["instant", "realtime", "accelerated"] = "instant"
    speed: float = Field(default=2, gt=0, allow_inf_nan=False, description="For `accelerated`.")
    match: Literal["turn", "content"] = "turn"

    @property
    def facts(self) -> JsonObject:
        return {"provider": self.api}

    @model_validator(mode="after")
    def _speed_counts(self) -> Self:
        if self.speed != 1 and "speed" in self.model_fields_set and self.timing == "realtime":
            raise ValueError("`speed` needs `timing` to be accelerated")
        return self


def _kind_of_agent(agent: object) -> str:
    api = agent.get("api") if isinstance(agent, dict) else getattr(agent, "api", None)
    return "<playback>" if api == "replay" else "<api>"


_Agent = Annotated[
    Annotated[ModelConfig, Tag("<api>")] | Annotated[Playback, Tag("<playback>")],
    Discriminator(_kind_of_agent),
]


class ModelsConfig(Frozen):
    agent: _Agent | None = Field(default=None, description="Replays turns.")
    analyst: AnalystConfig | None = Field(default=None, description="Writes summaries and judges turns.")


class ConsoleConfig(Frozen):
    theme: Literal["auto", "dark", "light", "terminal"] = Field(
        default="auto", description="`terminal` uses the terminal's own 16 colours."
    )
    keys: dict[str, str] = Field(
        default={}, description="Keys by action. `?` in the console lists the actions."
    )


class TemporalConfig(Frozen):
    address: str = "127.0.0.1:7233"
    namespace: str = "default"
    task_queue: str = Field(default="migrator", description="One for each store.")
    api_key_env: Variable | None = None
    tls: bool = Field(default=False, description="It is always on with a key.")


class WebhookConfig(Frozen):
    url: HttpUrl | None = None
    url_env: Variable | None = Field(
        default=None, description="For an address that is itself a secret, as Slack's is."
    )
    format: Literal["json", "slack"] = "json"
    secret_env: Variable | None = Field(
        default=None, description="Holds the key that requests are signed with."
    )

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise ValueError("give one of `url` and `url_env`")
        return self


class OtelConfig(Frozen):
    endpoint: HttpUrl = Field(description="Of an OTLP/HTTP collector, such as http://127.0.0.1:4318.")


def _a_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


class Config(Frozen):
    store: str = DEFAULT_STORE
    executor: Literal["local", "temporal"] = "local"
    temporal: TemporalConfig = TemporalConfig()
    targets: dict[str, TargetConfig] = {}
    models: ModelsConfig = ModelsConfig()
    console: ConsoleConfig = ConsoleConfig()
    webhooks: dict[str, WebhookConfig] = {}
    otel: OtelConfig | None = None
    redact: list[Annotated[str, AfterValidator(_a_pattern)]] = Field(
        default=[], description="Patterns of your own."
    )
