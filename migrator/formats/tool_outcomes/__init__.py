"""Whether a tool call succeeded, failed or may have done either, as far as its result says."""

from migrator.formats.tool_outcomes.results import outcome_of
from migrator.formats.tool_outcomes.types import ToolOutcome

__all__ = ["ToolOutcome", "outcome_of"]
