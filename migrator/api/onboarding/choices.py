"""Defines what `migrator init` must know about an app: its framework, its sessions and its model."""

import re
from dataclasses import dataclass, field

from migrator.config.model_config import ModelConfig
from migrator.core.values import JsonObject

PYTHON = "python"
GATEWAY_PORT = 8766
"""Where `migrator gateway` listens by default."""
_SECRET_IN_URL = re.compile(
    r"://[^/@]*:[^@]*@|^https?://[^/]*@|[?&][^=&]*(pass|key|token|secret|sig)", re.IGNORECASE
)


def has_secret(address: str) -> bool:
    """Whether an address contains a password or a key, and so must not be copied into the config."""
    return bool(_SECRET_IN_URL.search(address))


@dataclass(frozen=True, slots=True)
class SessionsPlace:
    """Where an app's sessions are read. With neither field, the hook records them in the built-in source."""

    url: str = ""
    url_env: str = ""

    def __bool__(self) -> bool:
        return bool(self.url or self.url_env)


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """The model that an app calls, as far as it is known."""

    name: str = ""
    api: str = ""
    """The API that serves the model. If it is empty, no model is written to the config, and so none is called."""
    base_url: str = ""
    api_key_env: str = ""

    @property
    def address(self) -> str:
        return ModelConfig.model_validate(self.settings()).address

    def settings(self) -> JsonObject:
        """Returns the keys of [models.agent]."""
        keys = {
            "api": self.api,
            "base_url": self.base_url,
            "model": self.name,
            "api_key_env": self.api_key_env,
        }
        return {key: value for key, value in keys.items() if value}


@dataclass(slots=True)
class Choices:
    """An app's framework, sessions and model, from the flags, the app's files or a person's answers."""

    framework: str = ""
    """A key of `FRAMEWORKS`, or empty if it is not known."""
    candidates: tuple[str, ...] = ()
    """The frameworks that were found, if there were several."""
    sessions: SessionsPlace = SessionsPlace()
    model: ModelChoice = ModelChoice()
    evidence: dict[str, str] = field(default_factory=dict)
    """The file in which each choice was found, under `framework`, `sessions` or `model`. Given ones have none."""
