"""What can be said about a replay without asking a model. Every function here is pure."""

from migrator.replay.rules.compare import findings
from migrator.replay.rules.prose import equivalent
from migrator.replay.rules.refusals import is_refusal
from migrator.replay.rules.trends import trend

__all__ = ["equivalent", "findings", "is_refusal", "trend"]
