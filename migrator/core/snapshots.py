"""A snapshot saves a session before it moves. It has an exact copy for recovery, and a summary for people to read."""

import json
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from migrator.core.instructions import Instructions
from migrator.core.sessions import Pin, Transcript
from migrator.core.stored_records import fields_of, read_stored_dataclass
from migrator.core.values import Frozen, JsonObject, to_json

Priority = Literal["high", "medium", "low"]
Sentiment = Literal["positive", "neutral", "negative", "mixed"]
ResultStatus = Literal["success", "failure", "partial", "pending"]

NOT_BLANK = r"\S"
"""The pattern for text that is not blank."""
_TURN_NUMBER = re.compile(r"\s*(?:turn\s*(\d{1,9})\s*[:.)：–-]|(\d{1,9})[:.)](?=\s))\s*", re.IGNORECASE)


def turn_line(number: int, text: str) -> str:
    """Writes one line of a summary's `conversation_context`."""
    return f"Turn {number}: {text}"


def split_turn_line(line: str) -> tuple[int | None, str]:
    """Splits a line of `conversation_context` into its turn's number, if it has one, and its text."""
    if found := _TURN_NUMBER.match(line):
        return int(found[1] or found[2]), line[found.end() :]
    return None, line


class MigrationContext(Frozen):
    """Why the snapshot was taken, for which new instructions, and by whom."""

    reason: str
    target_version: str
    operator_id: str


class ConversationSummary(Frozen):
    """What the conversation is about, and which questions are still open."""

    turn_count: int = Field(ge=1)
    primary_intent: str = Field(pattern=NOT_BLANK)
    topics_discussed: list[str]
    unresolved_questions: list[str]


class PendingAction(Frozen):
    """Something that the agent has begun or promised, and has not finished."""

    action_type: str
    description: str
    priority: Priority
    blocking: bool


class UserState(Frozen):
    """What the user has said that they want, and how they seem to feel."""

    explicit_preferences: list[str]
    stated_goals: list[str]
    sentiment: Sentiment
    last_explicit_feedback: str | None


class ToolCallRecord(Frozen):
    """One tool call of the session, and how it turned out."""

    tool_name: str
    call_timestamp: str | None
    result_summary: str
    result_status: ResultStatus
    outcome_certain: bool


class RecoveryInstructions(Frozen):
    """The point from which the session can safely be resumed."""

    last_safe_state: str = Field(pattern=NOT_BLANK)


class Summary(Frozen):
    """The part of a snapshot that people read: what the session is about, what was done and what is pending."""

    snapshot_id: str
    session_id: str
    snapshot_timestamp: str = Field(json_schema_extra={"format": "date-time"})
    completeness_score: float = Field(ge=0, le=1)
    written_by: Literal["analyst", "code"]
    migration_context: MigrationContext
    conversation_summary: ConversationSummary
    conversation_context: list[str] = Field(min_length=1)
    user_intent: str = Field(pattern=NOT_BLANK)
    pending_actions: list[PendingAction]
    user_state: UserState
    tool_call_history: list[ToolCallRecord]
    active_constraints: list[str]
    recovery_notes: str
    recovery_instructions: RecoveryInstructions

    @property
    def turn_lines(self) -> list[tuple[int, str]]:
        """Returns the turn number and the text of each line of `conversation_context`."""
        lines = []
        for position, line in enumerate(self.conversation_context, 1):
            number, text = split_turn_line(line)
            if number is None:  # older summaries do not number their lines
                number = position
            lines.append((number, text))
        return lines


class CompletenessCheck(Frozen):
    """One part of a summary's completeness score. The summary earned `share` of this part's `weight`."""

    name: str
    weight: float
    share: float
    detail: str


class ValidationOutcome(StrEnum):
    """What a snapshot's validation means for its session."""

    PROCEED = "proceed"
    """The session may move."""
    REVIEW = "review"
    """The session waits for a person's decision."""
    HALT = "halt"
    """The snapshot is invalid, and no more sessions move until a person decides."""


class Validation(Frozen):
    """The result of validating a snapshot. A session moves only if its snapshot is `valid`."""

    valid: bool
    outcome: ValidationOutcome
    score: float | None = None
    reason: str = Field(default="", description="It never quotes a conversation.")
    exemption: str = ""
    """Says why the snapshot needs no summary, if it needs none."""
    checks: list[CompletenessCheck] = []
    invalid_fields: list[str] = []
    warnings: list[str] = []
    extracted: bool = Field(
        default=False, description="Code wrote the summary, so its score decides nothing."
    )
    scoring: int = Field(default=1, description="The version of the completeness checks.")

    @property
    def grade(self) -> str:
        """Returns the score in words, for screens and the audit log. It is empty if there is no summary."""
        if self.extracted:
            return "extracted"
        if self.score is None:
            return ""
        return f"completeness {self.score:.2f}"


@dataclass(frozen=True, slots=True)
class ExactCopy:
    """The part of a snapshot that a session can be restored from: its transcript, its pin and its instructions."""

    instructions: Instructions
    pin: Pin
    turns_begun: int
    transcript: Transcript

    def encode(self) -> str:
        """Returns the JSON text that is stored and hashed."""
        session = to_json({"format": 1, **self.transcript.to_data()})
        pin = to_json(fields_of(self.pin))
        pinned = f'"instructions":{self.instructions.encoded},"pin":{pin},"turns_begun":{self.turns_begun}'
        return f"{session[:-1]},{pinned}}}"

    @classmethod
    def decode(cls, text: str) -> Self:
        data: JsonObject = json.loads(text)
        instructions = Instructions.from_data(data["instructions"])
        pin = read_stored_dataclass(Pin, data["pin"])
        return cls(instructions, pin, data["turns_begun"], Transcript.from_data(data))


class SnapshotPurpose(StrEnum):
    """Why a snapshot was taken."""

    MOVE = "move"
    """A run took it before moving the session."""
    MANUAL = "manual"
    """A person took it with `migrator snapshot take`."""
    ROLLBACK = "rollback"
    """It saves what the session had become when its run was rolled back."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The record of a snapshot. It has no conversation text, which is in `SnapshotContent`."""

    id: str
    target: str
    session_id: str
    run_id: str | None
    purpose: SnapshotPurpose
    taken_at: float
    hash: str
    """The hash of the encoded exact copy."""
    epoch: int
    """The pin's epoch. The session moves only if this, `turns_begun` and `revision` have not changed since."""
    turns_begun: int
    revision: str
    answered_turns: int
    validation: Validation

    @property
    def seal(self) -> str:
        """Returns the short hash for the audit log, which exposes an edit to both the exact copy and its hash."""
        return f"sha256:{self.hash[:16]}"

    @property
    def log_line(self) -> str:
        """Returns the detail of the snapshot's audit record. `migrator verify` parses it, so keep its format."""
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
    """The parts of a snapshot that contain conversation text, and so can expire or be erased."""

    exact: str
    """The encoded `ExactCopy`, which is exactly the text that the hash covers."""
    summary: Summary | None = None
    raw_output: str = ""
    """What the analyst wrote. It is kept only when a person needs to look at it."""
