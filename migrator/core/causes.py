"""A cause groups the confirmed findings of one kind about one thing, so that a person decides on them once.

An example is "`issue_refund` is no longer called", which may show in many sessions.
"""

import re
from dataclasses import dataclass

from migrator.core.findings import Cause
from migrator.core.holds import Decision
from migrator.core.values import JsonObject

CAUSE_ID = re.compile(r"c-[0-9a-f]{8}")
MAX_EXAMPLES = 3
BY_THE_RUNBOOK = "the runbook"
"""The value of `decided_by` for a cause that the runbook lists under `accept`."""


@dataclass(frozen=True, slots=True)
class CauseExample:
    """One turn of one session in which a cause was found."""

    session_id: str
    step: int
    turn: int


@dataclass(frozen=True, slots=True)
class RunCause:
    """A cause that one run has found, with its examples and the decision on it."""

    cause: Cause
    examples: list[CauseExample]
    decision: Decision | None = None
    decided_by: str | None = None

    @property
    def id(self) -> str:
        return self.cause.id

    @property
    def session_ids(self) -> list[str]:
        """Lists each session that has an example, once."""
        return list(dict.fromkeys(example.session_id for example in self.examples))

    def to_data(self) -> JsonObject:
        """Returns the JSON form that commands print and bundles contain. Steps count from 1 there."""
        return {
            **self.cause.model_dump(mode="json"),
            "count": len(self.session_ids),
            "sessions": self.session_ids,
            "examples": [
                {"session": example.session_id, "step": example.step + 1, "turn": example.turn}
                for example in self.examples[:MAX_EXAMPLES]
            ],
            "decision": self.decision,
            "decided_by": self.decided_by,
        }

    @property
    def outcome(self) -> str:
        """Says what was decided and by whom, such as "accepted by alice"."""
        if self.decision is None:
            return "undecided"
        verb = "accepted" if self.decision is Decision.ACCEPT else "rolled back"
        return f"{verb} by {self.decided_by}"
