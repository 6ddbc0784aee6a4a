"""Moves live LLM agent conversations from one set of instructions to another.

The names here, and the ready-made hooks, are the public Python API.
They load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from migrator.version import __version__ as __version__

if TYPE_CHECKING:
    from migrator.core.errors import InputError, MigratorError, StoreError
    from migrator.core.instructions import Instructions
    from migrator.hooks.api import Pins, SyncPins, connect, connect_sync
    from migrator.hooks.turn import Turn

__all__ = [
    "InputError",
    "Instructions",
    "MigratorError",
    "Pins",
    "StoreError",
    "SyncPins",
    "Turn",
    "connect",
    "connect_sync",
]

_MODULES = ("migrator.core.errors", "migrator.core.instructions", "migrator.hooks.api")


def __getattr__(name: str) -> object:
    """Imports a public name when it is first used."""
    if name in __all__:
        for module in map(import_module, _MODULES):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'migrator' has no attribute {name!r}")
