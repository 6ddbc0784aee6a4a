"""The model and settings of a request: as a recording logged them, and as a client really sent them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from migrator.core.model_settings import canonical_settings
from migrator.core.values import JsonObject


@dataclass(frozen=True, slots=True)
class RecordedSettings:
    """What a recording says of the requests that made it. Most say nothing."""

    model: str = ""
    settings: JsonObject = field(default_factory=dict)
    """In the chat API's spelling."""
    is_whole: bool = False
    """Whether the recording logs its settings, so that one which it lacks was not set."""

    def without(self, settings: JsonObject) -> Self:
        """Returns a copy that lacks each of `settings`, however either spells it."""
        names = setting_names(settings)
        kept = {
            name: value for name, value in self.settings.items() if names.isdisjoint(setting_names([name]))
        }
        return replace(self, settings=kept)


@dataclass(frozen=True, slots=True)
class SentSettings:
    """Where a request went, and the model and settings in its body."""

    provider: str | None
    api_version: str | None
    model: str | None
    settings: JsonObject
    """As that API spells them."""


@dataclass(frozen=True, slots=True)
class AnsweredCall:
    """One call of a replay that the agent's model answered, without its text."""

    agent: str
    """The agent's name, or "" for the main one."""
    is_control: bool
    sent: SentSettings | None
    """None if an earlier release made the call. It sent the instructions' own settings, and no others."""
    returned_model: str


def setting_names(settings: JsonObject | Iterable[str]) -> set[str]:
    """Returns the names of settings in the one spelling in which they are compared."""
    if not isinstance(settings, dict):
        settings = dict.fromkeys(settings)
    return set(canonical_settings(settings))
