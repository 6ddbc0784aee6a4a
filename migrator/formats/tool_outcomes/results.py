"""Reads a tool call's outcome from its result: the message's flags first, then the fields, then the text."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from migrator.core.history import ToolUse
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.tool_outcomes.fields import (
    MESSAGE_FIELDS,
    claims_success,
    is_report,
    normalize_name,
    outcome_of_status,
    outcomes_in_fields,
)
from migrator.formats.tool_outcomes.prose import outcome_of_error, outcome_of_text
from migrator.formats.tool_outcomes.python_repr import parse_python_repr
from migrator.formats.tool_outcomes.types import (
    FAILURE,
    PARTIAL,
    PENDING,
    SUCCESS,
    UNKNOWN,
    CallIntent,
    ToolOutcome,
)

# UNKNOWN comes first, since a write that is taken for a certain failure is no longer tracked.
_PRECEDENCE = (UNKNOWN, PARTIAL, FAILURE, PENDING)
_WRAPPERS = ("result", "response", "output", "content", "structuredcontent", "data", "body", "text", "value")
_WRAPPER_METADATA = ("type", "iserror", "meta", "headers", "annotations", "resulttype")
_MAX_DEPTH = 6


def outcome_of(use: ToolUse, read_only: frozenset[str] = frozenset()) -> ToolOutcome:
    """Tell how a call went. A result with no sign of failure or delay is a success.

    `read_only` has the names of the tools that change nothing.
    """
    if use.result is None:
        return PENDING
    intent = CallIntent(use.call, use.call.name in read_only)
    try:
        outcome = _outcome_of_value(use.result.text, intent, _MAX_DEPTH)
    except RecursionError:
        return UNKNOWN
    if _is_flagged_as_error(use.result) and outcome.certain:
        return outcome_of_error(use.result.text)
    if use.result.raw.get("status") in ("in_progress", "incomplete"):
        return _most_serious([outcome, PENDING])
    return outcome


def _is_flagged_as_error(result: Message) -> bool:
    raw = result.raw
    return bool(raw.get("is_error") or raw.get("isError")) or raw.get("status") in ("error", "failed")


def _most_serious(outcomes: Iterable[ToolOutcome]) -> ToolOutcome:
    found = set(outcomes)
    return next((outcome for outcome in _PRECEDENCE if outcome in found), SUCCESS)


def _outcome_of_value(value: object, intent: CallIntent, depth: int) -> ToolOutcome:
    if not depth:
        return SUCCESS
    if isinstance(value, str):
        value = _parse_result(value)
    if isinstance(value, str):
        return _most_serious([outcome_of_text(value, intent), _outcome_of_lone_word(value, intent)])
    if isinstance(value, dict):
        fields = {str(key): item for key, item in value.items()}
        return _most_serious(_outcomes_in_object(fields, intent, depth))
    if isinstance(value, list):
        return _outcome_of_items(value, intent, depth)
    return SUCCESS


def _outcome_of_lone_word(text: str, intent: CallIntent) -> ToolOutcome:
    """Read the result of a write that is only a status word, such as "declined"."""
    word = text.strip()
    if intent.is_lookup or not word.isidentifier():
        return SUCCESS
    return outcome_of_status(word, intent, report=True)


def _outcome_of_items(items: list[object], intent: CallIntent, depth: int) -> ToolOutcome:
    """Read the parts of one result, or the results of a batch of writes. A look-up's list is only data."""
    objects = [item for item in items if isinstance(item, dict)]
    if intent.is_lookup:
        objects = [item for item in objects[:1] if item.get("type") == "text"]
    outcomes = {_outcome_of_value(item, intent, depth - 1) for item in objects}
    if FAILURE in outcomes and len(outcomes) > 1:
        return PARTIAL if all(outcome.certain for outcome in outcomes) else UNKNOWN
    return _most_serious(outcomes)


def _outcomes_in_object(result: JsonObject, intent: CallIntent, depth: int) -> Iterator[ToolOutcome]:
    """Yield the outcomes that an object's own fields point to, and then those of the values that it wraps."""
    if result.get("type") in ("error", "error-text", "error-json"):
        yield outcome_of_error(str(result))
    own_outcomes = outcomes_in_fields(result, intent)
    yield from own_outcomes
    for value in _wrapped_values(result, intent):
        outcome = _outcome_of_value(value, intent, depth - 1)
        if outcome == FAILURE and not own_outcomes and claims_success(result):
            yield UNKNOWN  # the wrapper and its content disagree
        else:
            yield outcome


def _wrapped_values(result: JsonObject, intent: CallIntent) -> list[object]:
    """List the inner results and messages of a report. A record has none that say how the call went."""
    wrapper_keys = []
    rest = {}
    for key, value in result.items():
        name = normalize_name(key)
        if name in _WRAPPERS:
            wrapper_keys.append(key)
        elif name not in _WRAPPER_METADATA:
            rest[key] = value
    if not is_report(rest, intent):
        return []
    has_receipt = not is_report(rest, CallIntent(intent.call, read_only=True))
    if has_receipt:  # beside an id, "text" and "body" are the content of a record, such as a comment
        wrapper_keys = [key for key in wrapper_keys if normalize_name(key) in ("result", "response")]
    message_keys = [key for key in rest if normalize_name(key) in MESSAGE_FIELDS]
    return [result[key] for key in wrapper_keys + message_keys]


def _parse_result(text: str) -> object:
    """Parse JSON, or an object as Python prints it. Any other text is returned as it is."""
    text = text.strip()
    if text.startswith(("{", "[", '"')):
        with suppress(ValueError):
            return json.loads(text)
    return parse_python_repr(text) or text
