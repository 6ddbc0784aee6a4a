"""Cuts a turn down to what can be compared, where a stub stood in for a tool's result."""

from dataclasses import replace

from migrator.checks.rule_input import STUB
from migrator.core.history import HistoryTurn, ToolUse


def is_stubbed(use: ToolUse) -> bool:
    return use.result is not None and use.result.text == STUB


def before_stubs(was: HistoryTurn, now: HistoryTurn) -> tuple[HistoryTurn, HistoryTurn]:
    """Cut off what each side said after a stub, so that it reads as a turn that stops at a call."""
    old_stubs = list(filter(is_stubbed, was.uses))
    new_stubs = list(filter(is_stubbed, now.uses))
    if old_stubs:
        # What the candidate says of a result cannot be compared with an original that never got one.
        new_stubs = list(now.uses)
    return _up_to_first(old_stubs, was), _up_to_first(new_stubs, now)


def _up_to_first(uses: list[ToolUse], turn: HistoryTurn) -> HistoryTurn:
    if not uses:
        return turn
    return replace(turn, messages=turn.messages[: uses[0].position - turn.position + 1])
