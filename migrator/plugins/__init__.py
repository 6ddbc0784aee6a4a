"""The names that a plug-in may import. docs/plugins.md says how to write one.

A plug-in is a check, a source or a prompt source from another package. This package's modules are internal.
"""

from migrator.core.errors import InputError, UnreadableError
from migrator.core.prompt_sources import PromptSourceSettings, PromptVersion
from migrator.plugins.check_types import CheckedCall, CheckedTurn, CheckFinding, TurnSide

__all__ = [
    "CheckFinding",
    "CheckedCall",
    "CheckedTurn",
    "InputError",
    "PromptSourceSettings",
    "PromptVersion",
    "TurnSide",
    "UnreadableError",
]
