"""Builds pairs from a few words, so that a test reads as the conversation that it is about."""

import json
from collections.abc import Iterable

from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules import apply_rules
from migrator.core.findings import Finding, FindingKind, Severity
from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message

Step = Message | list[Message]


def user(text: str) -> Message:
    return Message.of("user", text)


def agent(text: str | None, **fields: object) -> Message:
    return Message.parse({"role": "assistant", "content": text, **fields})


def calls(*made: tuple[str, object], result: object = "done") -> list[Message]:
    """One message that makes these calls, then their results. Arguments given as text are kept as they are."""
    listed = [
        {
            "id": f"c{n}",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for n, (name, given) in enumerate(made)
    ]
    results = [Message.of("tool", json.dumps(result), tool_call_id=f"c{n}") for n in range(len(made))]
    return [agent(None, tool_calls=listed), *results]


def call(tool: str, /, result: object = "done", **arguments: object) -> list[Message]:
    return calls((tool, arguments), result=result)


def pair(original: Iterable[Step], candidate: Iterable[Step], prompt: str = "") -> HistoryPair:
    """Only `look_up` is read-only."""
    instructions = Instructions(prompt)
    return HistoryPair(
        _history(original), _history(candidate), instructions, instructions, frozenset({"look_up"})
    )


def findings(compared: HistoryPair) -> list[Finding]:
    """The findings about single turns. Trends have tests of their own."""
    return [finding for finding in apply_rules(compared).findings if finding.kind is not FindingKind.TREND]


def replies(was: str, now: str, *, after: Iterable[Step] = (), prompt: str = "") -> list[Finding]:
    """The findings for two replies to the same conversation."""
    before = list(after) or [user("Go on.")]
    return findings(pair([*before, agent(was)], [*before, agent(now)], prompt))


def severities(found: Iterable[Finding]) -> list[Severity]:
    return [finding.severity for finding in found]


def _history(steps: Iterable[Step]) -> History:
    return History.of(message for step in steps for message in (step if isinstance(step, list) else [step]))
