"""A cause groups the confirmed findings of one kind about one thing, so that a person decides them once."""

import re
from dataclasses import dataclass

from migrator.core.holds import Decision
from migrator.core.reports import Cause
from migrator.core.values import JsonObject

CAUSE_ID = re.compile(r"c-[0-9a-f]{8}")
MOST_EXAMPLES = 3
BY_THE_RUNBOOK = "the runbook"
"""Who decided a cause that `accept` lists."""


@dataclass(frozen=True, slots=True)
class Example:
    """Where a cause shows in one session."""

    session_id: str
    step: int
    turn: int


@dataclass(frozen=True, slots=True)
class RunCause:
    """A cause as it stands in one run."""

    cause: Cause
    examples: list[Example]
    decision: Decision | None = None
    decided_by: str | None = None

    @property
    def id(self) -> str:
        return self.cause.id

    @property
    def session_ids(self) -> list[str]:
        return list(dict.fromkeys(example.session_id for example in self.examples))

    def to_data(self) -> JsonObject:
        return {
            **self.cause.model_dump(mode="json"),
            "count": len(self.session_ids),
            "sessions": self.session_ids,
            "examples": [
                {"session": example.session_id, "step": example.step + 1, "turn": example.turn}
                for example in self.examples[:MOST_EXAMPLES]
            ],
            "decision": self.decision,
            "decided_by": self.decided_by,
        }

    @property
    def outcome(self) -> str:
        """Says who decided it and how."""
        if self.decision is None:
            return "undecided"
        verb = "accepted" if self.decision is Decision.ACCEPT else "rolled back"
        return f"{verb} by {self.decided_by}"
