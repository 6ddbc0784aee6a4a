"""Compares where the two sides handed the conversation."""

from itertools import zip_longest

from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules.finding import make_finding, safe_name
from migrator.checks.rules.stubs import is_stubbed
from migrator.core.findings import Finding, FindingKind
from migrator.core.history import HistoryTurn
from migrator.text import clip


def handoff_finding(pair: HistoryPair, was: HistoryTurn, now: HistoryTurn) -> Finding | None:
    """Report the first handoff of a turn that one side makes and the other does not."""
    routes = zip_longest(pair.handoffs.route(was.calls), pair.handoffs.route(now.calls), fillvalue="")
    old, new = next(((old, new) for old, new in routes if old != new), ("", ""))
    # A side that stops mid-turn, or was given a stub, might yet have handed off.
    if old and (new or _ran_its_course(now)):
        instead = f", but to {clip(new, 60)}" if new else ""
        description = f"The conversation is no longer handed to {clip(old, 60)}{instead}."
        return make_finding(was, FindingKind.HANDOFF_DROPPED, description, _about(old))
    if new and _ran_its_course(was):
        description = f"The conversation is handed to {clip(new, 60)}, where it was not."
        return make_finding(was, FindingKind.HANDOFF_ADDED, description, _about(new))
    return None


def _ran_its_course(turn: HistoryTurn) -> bool:
    return turn.finished and not any(map(is_stubbed, turn.uses))


def _about(agent: str) -> str:
    return safe_name(agent.replace(" ", "_"))
