"""Tells from a tool call's result whether the call succeeded, failed or may have done either."""

from migrator.formats.tool_outcomes.results import outcome_of
from migrator.formats.tool_outcomes.types import ToolOutcome

__all__ = ["ToolOutcome", "outcome_of"]
