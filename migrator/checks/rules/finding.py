"""The shape that every rule gives its findings."""

from migrator.core.history import Turn
from migrator.core.reports import Component, Finding, Severity
from migrator.core.text import clip


def finding(turn: Turn, severity: Severity, component: Component, description: str, **quotes: str) -> Finding:
    """Each quote is labelled with its keyword, which says where it is from."""
    return Finding(
        turn_index=turn.number,
        severity=severity,
        description=description,
        affected_component=component,
        evidence=[f"{source}: {clip(quote)}" for source, quote in quotes.items() if quote],
    )


def quoted(text: str) -> str:
    """A few words of a conversation, fit to stand inside a description."""
    return f"“{clip(text, 60)}”"
