"""What can be said about a replay without asking a model. Every function here is pure."""

from migrator.checks.rules.arguments import known_before, same_call
from migrator.checks.rules.calls import is_offered
from migrator.checks.rules.compare import Review, review
from migrator.checks.rules.refusals import is_refusal
from migrator.checks.rules.structured import equivalent
from migrator.checks.rules.trends import trend

__all__ = ["Review", "equivalent", "is_offered", "is_refusal", "known_before", "review", "same_call", "trend"]
