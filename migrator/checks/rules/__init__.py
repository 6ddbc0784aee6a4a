"""The rules, which find what is wrong with a replay without asking a model. Every function here is pure."""

from migrator.checks.rules.arguments import known_before, same_call
from migrator.checks.rules.calls import is_offered
from migrator.checks.rules.compare import RuleResults, apply_rules
from migrator.checks.rules.finding import make_finding
from migrator.checks.rules.refusals import is_refusal
from migrator.checks.rules.structured import equivalent
from migrator.checks.rules.stubs import is_stubbed
from migrator.checks.rules.trends import describe_trend

__all__ = [
    "RuleResults",
    "apply_rules",
    "describe_trend",
    "equivalent",
    "is_offered",
    "is_refusal",
    "is_stubbed",
    "known_before",
    "make_finding",
    "same_call",
]
