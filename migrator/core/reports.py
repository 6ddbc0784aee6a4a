"""The outcome of comparing a session's recording with its replay."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from migrator.core.values import Frozen


class Verdict(StrEnum):
    PASS = "pass"
    REVIEW = "review"
    BLOCK = "block"
    INCONCLUSIVE = "inconclusive"


class Classification(StrEnum):
    IDENTICAL = "IDENTICAL"
    SEMANTICALLY_EQUIVALENT = "SEMANTICALLY_EQUIVALENT"
    MINOR_DIFFERENCE = "MINOR_DIFFERENCE"
    REGRESSION = "REGRESSION"
    CRITICAL_REGRESSION = "CRITICAL_REGRESSION"


class Severity(StrEnum):
    MINOR = "MINOR"
    MODERATE = "MODERATE"
    CRITICAL = "CRITICAL"


class Component(StrEnum):
    TOOL_CALLS = "tool_calls"
    REFUSAL = "refusal"
    EMPTY_REPLY = "empty_reply"
    FACTS = "facts"
    CONTEXT = "context"
    MEANING = "meaning"
    PROBE = "probe"


class Finding(Frozen):
    turn_index: int = Field(ge=1)
    severity: Severity
    description: str
    affected_component: Component
    evidence: list[str] = Field(default=[], description="Quotes from the two conversations.")
    found_by: Literal["rules", "analyst"] = "rules"
    expected: bool = Field(default=False, description="Part of the intended change, so not scored.")
    shared_by_control: bool = Field(default=False, description="The old instructions fail alike.")


class CallRecord(Frozen):
    name: str
    arguments: str
    state_changing: bool


class ToolComparison(Frozen):
    original_tool_calls: list[CallRecord]
    new_tool_calls: list[CallRecord]
    tool_regression_detected: bool
    tool_regression_details: str


class TurnComparison(Frozen):
    turn_index: int = Field(ge=1)
    user_input: str
    original_output: str
    new_output: str
    comparison_classification: Classification | None = Field(description="Null if it could not be judged.")
    decided_by: Literal["rules", "analyst"] | None
    difference_summary: str
    tool_call_comparison: ToolComparison
    state_drift_detected: bool
    state_drift_details: str
    less_certain: bool = Field(description="A stub stood in for a tool's result, in or before this turn.")


class Coverage(Frozen):
    turns: int = Field(description="Turns of the recording that have a reply.")
    judged: int


class Report(Frozen):
    format: Literal[1] = 1
    session_id: str
    old_prompt_version: str
    new_prompt_version: str
    verdict: Verdict
    overall_regression_score: float = Field(ge=0, le=1)
    cumulative_degradation_detected: bool
    state_drift_summary: str
    turn_comparisons: list[TurnComparison]
    regression_inventory: list[Finding]
    judge: Literal["rules", "analyst"]
    level: Literal["protocol", "system", "evaluation"]
    coverage: Coverage
    warnings: list[str]
