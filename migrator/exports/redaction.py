"""Applies a redactor to the typed values that reports and bundles contain."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from migrator.core.audit import Event
from migrator.core.manifests import Manifest
from migrator.core.reports import Report

Redact = Callable[[Any], Any]
"""A function that returns a JSON value with its secrets masked."""

M = TypeVar("M", Report, Manifest)

_FREE_FORM_FIELDS = ("before", "after", "goal", "model_calls")
_FIXED_VOCABULARY_FIELDS = (
    "verdict",
    "comparison_classification",
    "decided_by",
    "severity",
    "affected_component",
    "found_by",
    "judge",
    "level",
    "result_source",
    "changed",
    "stayed",
    "unknown",
    "possibly_changed",
    "assumed",
    "assurance",
    "kind",
    "confirmation",
    "outcome",
    "explained_by",
    "cause",
    "id",
)


def no_redaction(value: Any) -> Any:
    """Returns the value as it is. This is the `Redact` function of an unredacted export."""
    return value


def redact_event(event: Event, redact: Redact) -> Event:
    """Redacts the fields of an audit record that can contain a user's text."""
    texts = {name: getattr(event, name) for name in ("session_id", "actor", "detail", "reason")}
    return replace(event, **redact(texts))


def redact_model(model: M, redact: Redact) -> M:
    """Redacts a report or a manifest, and keeps it valid."""
    data = model.model_dump(mode="json")
    return model.model_validate(_restore_typed_values(data, redact(data), ""))


def _restore_typed_values(original: Any, redacted: Any, field: str) -> Any:
    """Puts back numbers and enum values, which a user's own pattern may have matched by accident."""
    if field in _FREE_FORM_FIELDS:
        return redacted
    if isinstance(original, dict):
        return {key: _restore_typed_values(value, redacted[key], key) for key, value in original.items()}
    if isinstance(original, list):
        return [_restore_typed_values(*pair, field) for pair in zip(original, redacted, strict=True)]
    if isinstance(original, str) and field not in _FIXED_VOCABULARY_FIELDS:
        return redacted
    return original
