"""The settings of migrator.toml."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from migrator.core.values import Frozen

DEFAULT_STORE = "sqlite:///.migrator/store.db"

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class TargetConfig(Frozen):
    source: Literal["builtin"] = "builtin"
    production: bool = False
    read_only_tools: list[str] = []


class ModelConfig(Frozen):
    api: Literal["openai"] = "openai"
    base_url: str = "https://api.openai.com/v1"
    model: str = Field(default="", description="For the agent, a model named in the instructions wins.")
    api_key_env: str | None = Field(default=None, description="The variable that holds the key.")
    timeout: float = Field(default=120, gt=0, description="Seconds to wait for one reply.")
    input_price: Price | None = Field(default=None, description="Per million tokens.")
    output_price: Price | None = Field(default=None, description="Per million tokens.")

    @field_validator("base_url")
    @classmethod
    def _http(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        return url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _a_name(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name

    @property
    def priced(self) -> bool:
        return self.input_price is not None and self.output_price is not None

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)) / 1e6


class Playback(Frozen):
    """Answers from a recording, with no API call. It ignores the prompt, so it cannot check a migration."""

    api: Literal["replay"] = "replay"
    recording: str = Field(min_length=1)
    timing: Literal["instant", "realtime", "accelerated"] = "instant"
    speed: float = Field(default=2, gt=0, allow_inf_nan=False, description="For `accelerated`.")
    match: Literal["turn", "content"] = "turn"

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
    analyst: ModelConfig | None = Field(default=None, description="Writes summaries and judges turns.")


class ConsoleConfig(Frozen):
    theme: Literal["auto", "dark", "light", "terminal"] = Field(
        default="auto", description="`terminal` uses the terminal's own 16 colours."
    )
    keys: dict[str, str] = Field(
        default={}, description="Keys by action. `?` in the console lists the actions."
    )


class Config(Frozen):
    store: str = DEFAULT_STORE
    targets: dict[str, TargetConfig] = {}
    models: ModelsConfig = ModelsConfig()
    console: ConsoleConfig = ConsoleConfig()
