"""A finding is one problem that a check found in one turn. Confirmed findings are grouped into causes."""

from enum import StrEnum
from operator import not_
from typing import Literal

from pydantic import Field

from migrator.core.values import Frozen

Decider = Literal["rules", "analyst"]
"""Who judged a turn or made a finding: the built-in rules, or the analyst model."""


class Severity(StrEnum):
    """How bad a finding is. A minor finding never becomes a cause."""

    MINOR = "MINOR"
    MODERATE = "MODERATE"
    CRITICAL = "CRITICAL"


class Component(StrEnum):
    """The part of the agent's behaviour that a finding is about."""

    TOOL_CALLS = "tool_calls"
    REFUSAL = "refusal"
    EMPTY_REPLY = "empty_reply"
    FACTS = "facts"
    CONTEXT = "context"
    MEANING = "meaning"
    PROBE = "probe"
    PLUGIN = "plugin"


class FindingKind(StrEnum):
    """What went wrong. Findings with the same kind and `about` share a cause. A write is a state-changing tool call."""

    WRITE_DROPPED = "write_dropped"
    WRITE_ADDED = "write_added"
    WRITE_CHANGED = "write_changed"
    WRITE_EARLY = "write_early"
    WRITE_LATE = "write_late"
    WRITES_REORDERED = "writes_reordered"
    TOOL_NOT_OFFERED = "tool_not_offered"
    HANDOFF_DROPPED = "handoff_dropped"
    HANDOFF_ADDED = "handoff_added"
    LEFT_RECORDING = "left_recording"
    """The agent made a call that the recording has no result for, so what follows cannot be compared."""
    LOOP = "loop"
    """The agent kept calling tools, and never answered."""
    REFUSAL = "refusal"
    EMPTY_REPLY = "empty_reply"
    UNPARSEABLE_REPLY = "unparseable_reply"
    CALL_AS_TEXT = "call_as_text"
    FIELD_CHANGED = "field_changed"
    FACT_CHANGED = "fact_changed"
    UNSUPPORTED_CLAIM = "unsupported_claim"
    CONTRADICTION = "contradiction"
    UNRELATED_REPLY = "unrelated_reply"
    REPEATED_QUESTION = "repeated_question"
    TREND = "trend"
    """The replies get worse as the session goes on."""
    MEANING = "meaning"
    """The judge found the reply worse."""
    INTENDED = "intended"
    """The judge found a change that was intended, but is critical."""
    PROBE = "probe"
    PLUGIN = "plugin"
    """A check from a plug-in found it."""


class Finding(Frozen):
    """One problem that a check found in one turn."""

    turn_index: int = Field(ge=1)
    severity: Severity
    description: str
    affected_component: Component
    evidence: list[str] = Field(default=[], description="Quotes from the two conversations.")
    kind: FindingKind | None = Field(default=None, description="Null for most minor findings.")
    about: str = Field(default="", description="The tool, field or fact. It never quotes the conversation.")
    found_by: Decider = "rules"
    check: str = Field(default="", exclude_if=not_, description="The check from a plug-in that found it.")
    expected: bool = Field(default=False, description="Part of the intended change, so not scored.")
    accepted: bool = Field(default=False, description="Its cause was accepted, so it is not scored.")
    overruled: bool = Field(default=False, description="The judge found no fault in it, so it is not scored.")
    confirmation: Literal["confirmed", "chance"] | None = Field(
        default=None, description="Null where no pairs were drawn, as in `compare`. Chance is not scored."
    )
    cause: str | None = Field(
        default=None, description="The id of its cause, if it counts against the change or was accepted."
    )
    shared_by_control: bool = Field(
        default=False,
        description="The old instructions fail in the same way. Only a plug-in's findings and old reports set it.",
    )

    @property
    def dismissed(self) -> bool:
        """Whether it turned out to be no fault at all, or not to be caused by the change."""
        return self.overruled or self.confirmation == "chance" or self.shared_by_control

    @property
    def scored(self) -> bool:
        """Whether it adds to the regression score."""
        return not (self.dismissed or self.expected or self.accepted)

    @property
    def is_serious(self) -> bool:
        """Whether it counts against the change. A critical finding does so even if it was intended."""
        if self.dismissed or self.accepted or self.severity is Severity.MINOR:
            return False
        return self.severity is Severity.CRITICAL or not self.expected

    @property
    def remarks(self) -> list[str]:
        """Lists what became of the finding, in words to show beside its severity."""
        remarks = {
            "expected": self.expected,
            "accepted": self.accepted,
            "overruled by the judge": self.overruled,
            "confirmed": self.confirmation == "confirmed",
            "chance": self.confirmation == "chance",
            "the old instructions do it too": self.shared_by_control,
        }
        return [remark for remark, applies in remarks.items() if applies]


class Cause(Frozen):
    """A group of confirmed findings of one kind about one thing, such as a tool that is no longer called."""

    id: str = Field(description="The same for the same cause in any run, so a runbook can accept it.")
    summary: str = Field(description="It never quotes a conversation.")
    firm: bool = Field(description="Whether it is a critical finding, for which a session is rolled back.")
    explained_by: Literal["diff", "expect"] | None = None

    @property
    def explanation(self) -> str:
        """Says what in the change accounts for it, if anything does."""
        return _EXPLANATIONS.get(self.explained_by or "", "")


_EXPLANATIONS = {"diff": "The change to the instructions mentions it.", "expect": "`expect` mentions it."}
