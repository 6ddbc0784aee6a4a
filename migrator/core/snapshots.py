"""A snapshot: an exact copy that recovery uses, and a summary that people read."""

import json
import re
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from migrator.core.instructions import Instructions
from migrator.core.sessions import Pin, Transcript
from migrator.core.stored import stored_dataclass
from migrator.core.values import Frozen, JsonObject, to_json

Priority = Literal["high", "medium", "low"]
Sentiment = Literal["positive", "neutral", "negative", "mixed"]
ResultStatus = Literal["success", "failure", "partial", "pending"]

SAYS_SOMETHING = r"\S"
_TURN_NUMBER = re.compile(r"\s*(?:turn\s*(\d{1,9})\s*[:.)：–-]|(\d{1,9})[:.)](?=\s))\s*", re.IGNORECASE)


def turn_line(number: int, text: str) -> str:
    """Write one line of a summary's `conversation_context`."""
    return f"Turn {number}: {text}"


def split_turn_line(line: str) -> tuple[int | None, str]:
    """Split a line of `conversation_context` into its turn's number, if it has one, and its text."""
    if found := _TURN_NUMBER.match(line):
        return int(found[1] or found[2]), line[found.end() :]
    return None, line


class MigrationContext(Frozen):
    reason: str
    target_version: str
    operator_id: str


class ConversationSummary(Frozen):
    turn_count: int = Field(ge=1)
    primary_intent: str = Field(pattern=SAYS_SOMETHING)
    topics_discussed: list[str]
    unresolved_questions: list[str]


class PendingAction(Frozen):
    action_type: str
    description: str
    priority: Priority
    blocking: bool


class UserState(Frozen):
    explicit_preferences: list[str]
    stated_goals: list[str]
    sentiment: Sentiment
    last_explicit_feedback: str | None


class ToolCallRecord(Frozen):
    tool_name: str
    call_timestamp: str | None
    result_summary: str
    result_status: ResultStatus
    outcome_certain: bool


class RecoveryInstructions(Frozen):
    last_safe_state: str = Field(pattern=SAYS_SOMETHING)


class Summary(Frozen):
    snapshot_id: str
    session_id: str
    snapshot_timestamp: str = Field(json_schema_extra={"format": "date-time"})
    completeness_score: float = Field(ge=0, le=1)
    written_by: Literal["analyst", "code"]
    migration_context: MigrationContext
    conversation_summary: ConversationSummary
    conversation_context: list[str] = Field(min_length=1)
    user_intent: str = Field(pattern=SAYS_SOMETHING)
    pending_actions: list[PendingAction]
    user_state: UserState
    tool_call_history: list[ToolCallRecord]
    active_constraints: list[str]
    recovery_notes: str
    recovery_instructions: RecoveryInstructions

    @property
    def turn_lines(self) -> list[tuple[int, str]]:
        """Each line of `conversation_context`, with its turn. Older summaries number theirs by position."""
        lines = enumerate(map(split_turn_line, self.conversation_context), 1)
        return [(position if number is None else number, text) for position, (number, text) in lines]


class CompletenessCheck(Frozen):
    name: str
    weight: float
    share: float
    detail: str


class Outcome(StrEnum):
    PROCEED = "proceed"
    REVIEW = "review"
    HALT = "halt"


class Validation(Frozen):
    valid: bool
    outcome: Outcome
    score: float | None = None
    reason: str = Field(default="", description="Never conversation text.")
    exemption: str = ""
    checks: list[CompletenessCheck] = []
    invalid_fields: list[str] = []
    warnings: list[str] = []
    extracted: bool = Field(
        default=False, description="Code wrote the summary, so its score decides nothing."
    )
    scoring: int = Field(default=1, description="The version of the completeness checks.")

    @property
    def grade(self) -> str:
        """The score as a screen shows it. Empty where there is no summary."""
        if self.extracted:
            return "extracted"
        return "" if self.score is None else f"completeness {self.score:.2f}"


@dataclass(frozen=True, slots=True)
class ExactCopy:
    instructions: Instructions
    pin: Pin
    turns_begun: int
    transcript: Transcript

    def encode(self) -> str:
        pinned = {
            "instructions": self.instructions.to_data(),
            "pin": asdict(self.pin),
            "turns_begun": self.turns_begun,
        }
        return to_json({"format": 1, **self.transcript.to_data(), **pinned})

    @classmethod
    def decode(cls, text: str) -> Self:
        data: JsonObject = json.loads(text)
        instructions = Instructions.from_data(data["instructions"])
        pin = stored_dataclass(Pin, data["pin"])
        return cls(instructions, pin, data["turns_begun"], Transcript.from_data(data))


class Purpose(StrEnum):
    MOVE = "move"
    MANUAL = "manual"
    ROLLBACK = "rollback"
    """A copy of what a session had become when its run was rolled back."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """What is known of a snapshot without reading any conversation text."""

    id: str
    target: str
    session_id: str
    run_id: str | None
    purpose: Purpose
    taken_at: float
    hash: str
    epoch: int
    turns_begun: int
    revision: str
    answered_turns: int
    validation: Validation

    @property
    def seal(self) -> str:
        """It goes into the audit log, so the exact copy cannot be altered along with its hash."""
        return f"sha256:{self.hash[:16]}"

    @property
    def log_line(self) -> str:
        validation = self.validation
        facts = [
            self.id,
            self.seal,
            validation.exemption or validation.grade or "no score",
            "valid" if validation.valid else "invalid",
        ]
        return ", ".join([*facts, *validation.invalid_fields])


@dataclass(frozen=True, slots=True)
class SnapshotContent:
    exact: str
    """An encoded ExactCopy: the very text that the hash covers."""
    summary: Summary | None = None
    raw_output: str = ""
    """What the analyst wrote, kept when it needs a person's eye."""
