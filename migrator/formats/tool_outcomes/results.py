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
    outcome_of_status,
    signs_in,
    simplified,
)
from migrator.formats.tool_outcomes.prose import outcome_of_error, outcome_of_text
from migrator.formats.tool_outcomes.python_repr import parse_printed
from migrator.formats.tool_outcomes.types import (
    FAILURE,
    PARTIAL,
    PENDING,
    SUCCESS,
    UNKNOWN,
    Asked,
    ToolOutcome,
)

# Doubt comes first, since a write that is taken for a certain failure is no longer looked after.
_PRECEDENCE = (UNKNOWN, PARTIAL, FAILURE, PENDING)
_WRAPPERS = ("result", "response", "output", "content", "structuredcontent", "data", "body", "text", "value")
_BESIDE_A_WRAPPER = ("type", "iserror", "meta", "headers", "annotations", "resulttype")
_DEEPEST = 6


def outcome_of(use: ToolUse, read_only: frozenset[str] = frozenset()) -> ToolOutcome:
    """Read what became of a call. A result with no sign of failure or delay is a success."""
    if use.result is None:
        return PENDING
    asked = Asked(use.call, use.call.name in read_only)
    try:
        outcome = _read(use.result.text, asked, _DEEPEST)
    except RecursionError:
        return UNKNOWN
    if _is_flagged(use.result) and outcome.certain:
        return outcome_of_error(use.result.text)
    if use.result.raw.get("status") in ("in_progress", "incomplete"):
        return _gravest([outcome, PENDING])
    return outcome


def _is_flagged(result: Message) -> bool:
    raw = result.raw
    return bool(raw.get("is_error") or raw.get("isError")) or raw.get("status") in ("error", "failed")


def _gravest(signs: Iterable[ToolOutcome]) -> ToolOutcome:
    found = set(signs)
    return next((outcome for outcome in _PRECEDENCE if outcome in found), SUCCESS)


def _read(value: object, asked: Asked, depth: int) -> ToolOutcome:
    if not depth:
        return SUCCESS
    if isinstance(value, str):
        value = _parsed(value)
    if isinstance(value, str):
        return _gravest([outcome_of_text(value, asked), _outcome_of_lone_word(value, asked)])
    if isinstance(value, dict):
        fields = {str(key): item for key, item in value.items()}
        return _gravest(_signs(fields, asked, depth))
    if isinstance(value, list):
        return _outcome_of_items(value, asked, depth)
    return SUCCESS


def _outcome_of_lone_word(text: str, asked: Asked) -> ToolOutcome:
    word = text.strip()
    if asked.looks_up or not word.isidentifier():
        return SUCCESS
    return outcome_of_status(word, asked, report=True)


def _outcome_of_items(items: list[object], asked: Asked, depth: int) -> ToolOutcome:
    """Read the parts of one result, or the results of a batch of writes. A look-up's list is only data."""
    objects = [item for item in items if isinstance(item, dict)]
    if asked.looks_up:
        objects = [item for item in objects[:1] if item.get("type") == "text"]
    outcomes = {_read(item, asked, depth - 1) for item in objects}
    if FAILURE in outcomes and len(outcomes) > 1:
        return PARTIAL if all(outcome.certain for outcome in outcomes) else UNKNOWN
    return _gravest(outcomes)


def _signs(result: JsonObject, asked: Asked, depth: int) -> Iterator[ToolOutcome]:
    if result.get("type") in ("error", "error-text", "error-json"):
        yield outcome_of_error(str(result))
    own = signs_in(result, asked)
    yield from own
    wrapped = [key for key in result if simplified(key) in _WRAPPERS]
    rest = {
        key: result[key] for key in result if key not in wrapped and simplified(key) not in _BESIDE_A_WRAPPER
    }
    if not is_report(rest, asked):
        return
    # Beside an id, "text" and "body" are the content of a record, such as a comment.
    bare = is_report(rest, Asked(asked.call, read_only=True))
    inner = [result[key] for key in wrapped if bare or simplified(key) in ("result", "response")]
    inner += [result[key] for key in rest if simplified(key) in MESSAGE_FIELDS]
    for value in inner:
        outcome = _read(value, asked, depth - 1)
        if outcome == FAILURE and not own and claims_success(result):
            yield UNKNOWN
        else:
            yield outcome


def _parsed(text: str) -> object:
    """Parse JSON, or an object as Python prints it. Any other text is returned as it is."""
    text = text.strip()
    if text.startswith(("{", "[", '"')):
        with suppress(ValueError):
            return json.loads(text)
    return parse_printed(text) or text
