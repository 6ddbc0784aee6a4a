"""Defines the settings that migrator.toml may contain."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, PositiveInt, Tag, model_validator

from migrator.core.models import Usage
from migrator.core.values import Frozen, JsonObject

DEFAULT_STORE = "sqlite:///.migrator/store.db"

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _check_currency(currency: str) -> str:
    if not re.fullmatch(r"[^\d\s]{1,12}", currency) or not currency.isprintable():
        raise ValueError("should be a short code or word, such as USD")
    return currency


def _check_variable_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("must be the name of an environment variable, not the key itself")
    return name


def _check_http_url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    address, mark, query = url.partition("?")
    return address.rstrip("/") + mark + query


VariableName = Annotated[str, AfterValidator(_check_variable_name)]
HttpUrl = Annotated[str, AfterValidator(_check_http_url)]
_DEFAULT_API_VERSIONS = {"azure": "2024-10-21", "anthropic": "2023-06-01"}
_DEFAULT_BASE_URLS = {
    "openai": "https://api.openai.com/v1",
    "responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
}


TableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)?$")]
_ANY_CASE = BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name)
_DATABASE_URL = re.compile(r"sqlite(\+\w+)?:///.|postgres(ql)?(\+\w+)?://")
_KEYS_OF_ANY_SOURCE = ("source", "production", "read_only_tools", "allow_partial_history")
_KEYS_OF_SOURCE = {
    "builtin": (),
    "openai-agents": ("url", "url_env", "sessions_table", "messages_table"),
    "adk": ("url", "url_env", "app"),
    "langgraph": ("url", "url_env", "api_key_env", "graph", "messages_key"),
    "sql": ("url", "url_env", "sessions_query", "messages_query"),
}
BUILT_IN_SOURCES = tuple(_KEYS_OF_SOURCE)
_KEYS_OF_LANGGRAPH_SERVER = {"api_key_env", "graph"}


def is_database_url(url: str) -> bool:
    return bool(_DATABASE_URL.match(url))


class TargetConfig(Frozen):
    """The settings of one target: where its sessions are read from, and how carefully they are treated."""

    source: Annotated[str, Field(min_length=1), _ANY_CASE] = Field(
        default="builtin", description=f"One of {', '.join(BUILT_IN_SOURCES)}, or the name of a plug-in."
    )
    production: bool = False
    read_only_tools: list[str] = []
    allow_partial_history: bool = Field(
        default=False, description="Move a session even if its history lacks older turns that the hook saw."
    )
    url: str | None = Field(default=None, description="The address of the source's database or server.")
    url_env: VariableName | None = Field(
        default=None,
        description="An environment variable that contains the address. Use it instead of `url`.",
    )
    api_key_env: VariableName | None = None
    sessions_table: TableName = "agent_sessions"
    messages_table: TableName = "agent_messages"
    app: str | None = Field(default=None, description="Read only the sessions of this ADK app.")
    graph: str | None = Field(default=None, description="Read only the threads of this LangGraph graph.")
    messages_key: str = "messages"
    sessions_query: str = Field(
        default="", description="SQL that returns each session's id, and optionally `active_at`."
    )
    messages_query: str = Field(
        default="", description="SQL that returns the messages of `:session_id`, in order."
    )
    options: JsonObject = Field(default={}, description="The settings of a source from a plug-in.")

    @property
    def has_plugin_source(self) -> bool:
        """Whether `source` is not built in. The name is looked up only when it is read, so never for a rollback."""
        return self.source not in BUILT_IN_SOURCES

    @model_validator(mode="after")
    def _check_keys_for_plugin(self) -> Self:
        stray = sorted(self.model_fields_set - {*_KEYS_OF_ANY_SOURCE, "options"})
        if self.has_plugin_source and stray:
            raise ValueError(
                f"`{stray[0]}` is a setting of a built-in source ({', '.join(BUILT_IN_SOURCES)}), and"
                f" `{self.source}` is not one; a plug-in's settings go under `options`"
            )
        return self

    @model_validator(mode="after")
    def _check_keys_for_source(self) -> Self:
        if self.has_plugin_source:
            return self
        allowed = {*_KEYS_OF_ANY_SOURCE, *_KEYS_OF_SOURCE[self.source]}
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
        """Raise ValueError unless `url` is the kind of address that this target's source takes."""
        if is_database_url(url):
            if stray := sorted(self.model_fields_set & _KEYS_OF_LANGGRAPH_SERVER):
                raise ValueError(f"`{stray[0]}` is a setting for a LangGraph server, and not for a database")
        elif self.source != "langgraph":
            raise ValueError("`url` must start with sqlite:/// or postgresql://")
        elif not url.startswith(("http://", "https://")):
            raise ValueError("`url` must start with http:// or https://, sqlite:/// or postgresql://")


class ModelConfig(Frozen):
    """The settings of a model that is called through an API: its address, key, rate limits and prices."""

    api: Annotated[Literal["openai", "responses", "azure", "anthropic"], _ANY_CASE] = "openai"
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


class ConsoleConfig(Frozen):
    """The console's colours and key bindings."""

    theme: Literal["auto", "dark", "light", "terminal"] = Field(
        default="auto", description="`terminal` uses the terminal's own 16 colours."
    )
    keys: dict[str, str] = Field(
        default={}, description="The key for each action. `?` in the console lists the actions."
    )


class TemporalConfig(Frozen):
    """The connection to Temporal, which is used when `executor` is `temporal`."""

    address: str = "127.0.0.1:7233"
    namespace: str = "default"
    task_queue: str = Field(
        default="migrator", description="The task queue. Use a separate one for each store."
    )
    api_key_env: VariableName | None = None
    tls: bool = Field(
        default=False, description="Connect with TLS. It is always on when there is an API key."
    )


class WebhookConfig(Frozen):
    """A webhook that is notified of a run's events."""

    url: HttpUrl | None = None
    url_env: VariableName | None = Field(
        default=None,
        description="An environment variable that contains the address. Use it when the address is a secret, as Slack's is.",
    )
    format: Literal["json", "slack"] = "json"
    secret_env: VariableName | None = Field(
        default=None, description="The environment variable that contains the key for signing requests."
    )

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise ValueError("give one of `url` and `url_env`")
        return self


class OtelConfig(Frozen):
    """The OpenTelemetry collector that migrator reports to."""

    endpoint: HttpUrl = Field(
        description="The address of an OTLP/HTTP collector, such as http://127.0.0.1:4318."
    )


class PromptSourceConfig(Frozen):
    """The settings of the prompt source of one scheme."""

    url: HttpUrl | None = Field(
        default=None,
        description="The registry's address. Default: the one in its SDK's environment variable.",
    )
    timeout: float = Field(default=10, gt=0, le=600, description="Seconds to wait for one reply.")


def _check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None
    return pattern


class Config(Frozen):
    """All the settings of migrator.toml."""

    store: str = DEFAULT_STORE
    executor: Literal["local", "temporal"] = "local"
    temporal: TemporalConfig = TemporalConfig()
    targets: dict[str, TargetConfig] = {}
    models: ModelsConfig = ModelsConfig()
    console: ConsoleConfig = ConsoleConfig()
    prompt_sources: dict[str, PromptSourceConfig] = {}
    webhooks: dict[str, WebhookConfig] = {}
    otel: OtelConfig | None = None
    redact: list[Annotated[str, AfterValidator(_check_regex)]] = Field(
        default=[], description="Regular expressions for text to redact, besides the built-in ones."
    )
