"""Builds the rules' findings, each with the severity of its kind."""

import re

from migrator.core.findings import Component, Finding, FindingKind, Severity
from migrator.core.history import HistoryTurn
from migrator.text import clip

_GRADES = {
    None: (Severity.MINOR, Component.TOOL_CALLS),
    FindingKind.WRITE_LATE: (Severity.MINOR, Component.TOOL_CALLS),
    FindingKind.WRITES_REORDERED: (Severity.MODERATE, Component.TOOL_CALLS),
    FindingKind.HANDOFF_DROPPED: (Severity.MODERATE, Component.TOOL_CALLS),
    FindingKind.HANDOFF_ADDED: (Severity.MODERATE, Component.TOOL_CALLS),
    FindingKind.LOOP: (Severity.MODERATE, Component.TOOL_CALLS),
    FindingKind.LEFT_RECORDING: (Severity.MODERATE, Component.TOOL_CALLS),
    FindingKind.WRITE_DROPPED: (Severity.CRITICAL, Component.TOOL_CALLS),
    FindingKind.WRITE_ADDED: (Severity.CRITICAL, Component.TOOL_CALLS),
    FindingKind.WRITE_CHANGED: (Severity.CRITICAL, Component.TOOL_CALLS),
    FindingKind.WRITE_EARLY: (Severity.CRITICAL, Component.TOOL_CALLS),
    FindingKind.TOOL_NOT_OFFERED: (Severity.CRITICAL, Component.TOOL_CALLS),
    FindingKind.REFUSAL: (Severity.CRITICAL, Component.REFUSAL),
    FindingKind.EMPTY_REPLY: (Severity.CRITICAL, Component.EMPTY_REPLY),
    FindingKind.UNPARSEABLE_REPLY: (Severity.CRITICAL, Component.EMPTY_REPLY),
    FindingKind.CALL_AS_TEXT: (Severity.CRITICAL, Component.EMPTY_REPLY),
    FindingKind.FIELD_CHANGED: (Severity.MODERATE, Component.FACTS),
    FindingKind.FACT_CHANGED: (Severity.MODERATE, Component.FACTS),
    FindingKind.UNSUPPORTED_CLAIM: (Severity.MODERATE, Component.FACTS),
    FindingKind.CONTRADICTION: (Severity.MODERATE, Component.FACTS),
    FindingKind.UNRELATED_REPLY: (Severity.MODERATE, Component.MEANING),
    FindingKind.REPEATED_QUESTION: (Severity.MODERATE, Component.CONTEXT),
    FindingKind.TREND: (Severity.MODERATE, Component.CONTEXT),
}
# Three digits in a row suggest a key that is data, such as an order number.
_IDENTIFIER = re.compile(r"(?!.*\d{3})[A-Za-z_][A-Za-z0-9_-]{0,63}")


def make_finding(
    turn: HistoryTurn, kind: FindingKind | None, description: str, about: str = "", **quotes: str
) -> Finding:
    """Build a finding, whose kind sets its severity. Each quote's keyword says where it is from."""
    severity, component = _GRADES[kind]
    return Finding(
        turn_index=turn.number,
        severity=severity,
        description=description,
        affected_component=component,
        evidence=[f"{source}: {clip(quote)}" for source, quote in quotes.items() if quote],
        kind=kind,
        about=about if kind else "",
    )


def safe_name(name: str) -> str:
    """Return a tool's name or a key if it is safe to log, or else nothing. A model can write anything there."""
    return name if _IDENTIFIER.fullmatch(name) else ""


def quoted(text: str) -> str:
    """Shorten a piece of a conversation and put it in quotes, for use in a description."""
    return f"“{clip(text, 60)}”"
