"""Defines the settings that migrator.toml may contain. Those of targets and of models have their own modules."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from migrator.config.model_config import ModelsConfig
from migrator.config.setting_fields import HttpUrl, VariableName
from migrator.config.target_config import TargetConfig
from migrator.core.values import Frozen

DEFAULT_STORE = "sqlite:///.migrator/store.db"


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
