"""What the engine is handed to work with."""

from collections.abc import Callable
from dataclasses import dataclass

from migrator.core.models import Model, ModelRole
from migrator.core.sessions import Source
from migrator.store import Store


@dataclass(frozen=True, slots=True)
class RunContext:
    store: Store
    source: Source
    model: Callable[[ModelRole], Model]
    """Called only when a model is needed, so that nothing else depends on one being set up."""
