"""Runs every rule over a pair."""

from collections.abc import Iterator

from migrator.core.reports import Component, Finding, Severity
from migrator.core.text import clip
from migrator.replay.pair import Pair
from migrator.replay.rules.refusals import is_refusal


def findings(pair: Pair) -> list[Finding]:
    return list(_findings(pair))


def _findings(pair: Pair) -> Iterator[Finding]:
    for was, now in pair.turns():
        found = []
        left = list(now.calls)
        dropped = []
        for call in was.calls:
            if match := next((other for other in left if other.same_as(call)), None):
                left.remove(match)
            else:
                dropped.append(call)
        for verb, calls in (("dropped", dropped), ("added", left if was.finished else [])):
            for call in calls:
                severity = Severity.MINOR if call.name in pair.read_only else Severity.CRITICAL
                found.append(
                    (severity, Component.TOOL_CALLS, f"A call to {call.name} was {verb}.", str(call))
                )
        refused = is_refusal(now.reply_text) or any(reply.refusal for reply in now.replies)
        if refused and not (is_refusal(was.reply_text) or any(reply.refusal for reply in was.replies)):
            found.append((Severity.CRITICAL, Component.REFUSAL, "The new reply refuses.", now.reply_text))
        if was.finished and was.reply_text and not now.reply_text and (now.finished or not now.answered):
            found.append(
                (Severity.CRITICAL, Component.EMPTY_REPLY, "The new reply is empty.", was.reply_text)
            )
        for severity, component, description, quote in found:
            yield Finding(
                turn_index=was.number,
                severity=severity,
                description=description,
                affected_component=component,
                evidence=[clip(quote)],
            )
