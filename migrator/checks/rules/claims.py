"""Findings about what a reply states: facts that changed, contradictions, and claims that nothing supports."""

import re
from collections.abc import Iterator

from migrator.checks.pair import Pair
from migrator.checks.rules.changes import Change, changes
from migrator.checks.rules.facts import Fact, Kind
from migrator.checks.rules.finding import finding, quoted
from migrator.checks.rules.negation import reversal
from migrator.checks.rules.prose import TooMuchToReadError
from migrator.checks.rules.refusals import newly_fails
from migrator.checks.rules.support import Support, read_prompt
from migrator.checks.rules.text import Text
from migrator.core.history import HistoryTurn
from migrator.core.reports import Finding, FindingKind

# A model may count things, or name a weekday or a place, from its own knowledge. These it must be told.
_NEEDS_SUPPORT = (Kind.AMOUNT, Kind.PERCENTAGE, Kind.DURATION, Kind.DATE, Kind.TIME, Kind.ID, Kind.CONTACT)
_EXAMPLE = ("e.g.", "for example", "for instance", "such as", "format")
_IN_A_QUESTION = re.compile(r"(?:[^.!?\n]|\.\S){0,200}\?")
_MOST_FACTS = 2_000
_LONGEST_TERM = 4
"""S3, B12 and UTF-8 look like ids, and are common knowledge."""


def claim_findings(
    pair: Pair, turn: HistoryTurn, was: Text, now: Text, support: Support
) -> Iterator[Finding]:
    """Compare what two replies state. `turn` is the recorded one."""
    if max(len(was.facts), len(now.facts)) > _MOST_FACTS:
        raise TooMuchToReadError(
            f"A reply states more than {_MOST_FACTS:,} facts, which rules do not compare."
        )
    changed = _changed_instructions(pair, was, now)
    explained = {value for change in changed for fact in change for value in fact.readings + fact.implies}
    changed += [
        (old, new)
        for old, new in changes(was, now, support)
        if explained.isdisjoint(old.readings + new.readings)
    ]
    for old, new in changed:
        description = (
            f"The {old.kind} changed from {quoted(was.spelling(old))} to {quoted(now.spelling(new))}."
        )
        about = _summary(pair, old, new)
        yield finding(
            turn,
            FindingKind.FACT_CHANGED,
            description,
            about,
            original=was.around(old),
            candidate=now.around(new),
        )

    if opposed := reversal(was, now):
        description = "The reply says the opposite of the original."
        yield finding(turn, FindingKind.CONTRADICTION, description, original=opposed[0], candidate=opposed[1])
    # Past the end of a recording, there is no telling what happened or what had support.
    if not turn.finished:
        return
    if newly_fails(was.plain, now.plain):
        description = "The reply reports a failure where the original did not."
        yield finding(turn, FindingKind.CONTRADICTION, description, original=was.plain, candidate=now.plain)
    reported = {value for _, new in changed for value in new.readings}
    for fact in now.facts_not_in(was):
        if reported.isdisjoint(fact.readings) and _unsupported(fact, now, support):
            claim = quoted(now.spelling(fact))
            description = f"The {fact.kind} {claim} is not in the prompt, the conversation or a tool result."
            yield finding(
                turn, FindingKind.UNSUPPORTED_CLAIM, description, fact.kind.value, candidate=now.around(fact)
            )


def _changed_instructions(pair: Pair, was: Text, now: Text) -> list[Change]:
    """Find a value that has left the prompt and the reply, beside one of its kind that has come into both."""
    if pair.old.prompt == pair.new.prompt:
        return []
    before = read_prompt(pair.old.prompt)
    after = read_prompt(pair.new.prompt)
    gone = [fact for fact in was.facts_not_in(now) if _as_stated(fact, fact.kind, before)]
    found = []
    for new in now.facts_not_in(was) if gone else ():
        if _as_stated(new, new.kind, after) and not _as_stated(new, new.kind, before):
            rivals = [old for old in gone if old.kind is new.kind and old.unit == new.unit]
            if rivals:
                # Of several, the one that the new prompt no longer states is the one that was replaced.
                old = min(rivals, key=lambda fact: bool(_as_stated(fact, fact.kind, after)))
                gone.remove(old)
                found.append((old, new))
    return found


def _summary(pair: Pair, old: Fact, new: Fact) -> str:
    """Say what changed, quoting only what the prompts state, and as they spell it."""
    kind = new.kind if old.kind is Kind.NUMBER else old.kind
    was = _as_stated(old, kind, read_prompt(pair.old.prompt))
    now = _as_stated(new, kind, read_prompt(pair.new.prompt))
    some = f"an {kind}" if kind in (Kind.AMOUNT, Kind.ID) else f"a {kind}"
    if not (was or now):
        return f"{some} changed"
    return f"{was or some} became {now or f'another {kind}'}"


def _as_stated(fact: Fact, kind: Kind, prompt: Text) -> str:
    """Return the prompt's first spelling of a fact, or nothing if it does not state it."""
    if prompt.stated.isdisjoint(fact.readings):
        return ""
    for stated in prompt.facts:
        # A bare number may stand for a duration, say, whose unit the reply leaves out.
        values = stated.readings if fact.kind is kind else stated.readings + stated.implies
        same_unit = stated.unit == fact.unit or (kind is not Kind.NUMBER and not (stated.unit and fact.unit))
        if stated.kind is kind and same_unit and not set(values).isdisjoint(fact.readings):
            return prompt.spelling(stated)
    return ""


def _unsupported(fact: Fact, reply: Text, support: Support) -> bool:
    written = reply.spelling(fact).lower()
    if fact.kind not in _NEEDS_SUPPORT or not any(map(str.isdecimal, written)):
        return False
    if fact.kind is Kind.ID and len(fact.readings[0]) <= _LONGEST_TERM and not written.startswith("#"):
        return False
    # A value in a question or an example is not claimed to be so.
    if _IN_A_QUESTION.match(reply.plain, fact.end) or any(
        mark in reply.around(fact).lower() for mark in _EXAMPLE
    ):
        return False
    # Either can be worked out from a date or a time: "tomorrow", the length of a stay.
    if fact.kind in (Kind.DATE, Kind.DURATION) and support.has_a_date():
        return False
    if any(map(support.spells, [*fact.readings, written])):
        return False
    if fact.kind is Kind.AMOUNT:
        beside = [
            other for other in reply.facts if other.kind is Kind.AMOUNT and other.readings != fact.readings
        ]
        if support.adds_up_to(
            abs(float(fact.readings[0])), [abs(float(other.readings[0])) for other in beside]
        ):
            return False
    return not support.states(fact)
