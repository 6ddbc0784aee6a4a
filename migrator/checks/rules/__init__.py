"""What can be said about a replay without asking a model. Every function here is pure."""

from migrator.checks.rules.compare import findings
from migrator.checks.rules.prose import equivalent
from migrator.checks.rules.refusals import is_refusal
from migrator.checks.rules.trends import trend

__all__ = ["equivalent", "findings", "is_refusal", "trend"]
