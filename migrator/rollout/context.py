"""Defines what the code of a run is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass

from migrator.core.models import Model, ModelRole
from migrator.core.sessions import Source
from migrator.prompt_sources.client import PromptSources
from migrator.store import Store


@dataclass(frozen=True, slots=True)
class JobContext:
    """The store, the source and the models, which are all that a job of moves or checks uses."""

    store: Store
    source: Source
    model: Callable[[ModelRole], Model]
    """Returns the model for a role. It is called only when one is needed, so other work needs no model set up."""


@dataclass(frozen=True, slots=True)
class RunContext(JobContext):
    """All that a run uses."""

    prompt_sources: PromptSources
