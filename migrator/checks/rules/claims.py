"""Checks what a reply states, for facts that changed, contradictions, and claims that nothing supports."""

import re
from collections.abc import Iterator

from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules.changed_facts import Change, changed_facts
from migrator.checks.rules.claim_sources import Support, read_prompt
from migrator.checks.rules.facts import Fact, FactKind
from migrator.checks.rules.finding import make_finding, quoted
from migrator.checks.rules.negation import find_contradiction
from migrator.checks.rules.prose import TooMuchToReadError
from migrator.checks.rules.refusals import newly_fails
from migrator.checks.rules.text import Text
from migrator.core.findings import Finding, FindingKind
from migrator.core.history import HistoryTurn

# A model may count or measure things, or name a weekday or a place, from its own knowledge. The rest need a source.
_NEEDS_SUPPORT = frozenset(FactKind) - {FactKind.NUMBER, FactKind.MEASURE, FactKind.WEEKDAY, FactKind.NAME}
_EXAMPLE = ("e.g.", "for example", "for instance", "such as", "format")
_IN_A_QUESTION = re.compile(r"(?:[^.!?\n]|\.\S){0,200}\?")
_MOST_FACTS = 2_000
_LONGEST_TERM = 4
"""An id of up to this length needs no support, since it may be a common term such as S3, B12 or UTF-8."""


def claim_findings(
    pair: HistoryPair, turn: HistoryTurn, was: Text, now: Text, support: Support
) -> Iterator[Finding]:
    """Compare what two replies state. `turn` is the recorded one."""
    if max(len(was.facts), len(now.facts)) > _MOST_FACTS:
        why = f"A reply states more than {_MOST_FACTS:,} facts, which rules do not compare."
        raise TooMuchToReadError(why)
    changed = _changed_with_the_prompt(pair, was, now)
    explained = {value for change in changed for fact in change for value in fact.readings + fact.implies}
    for old, new in changed_facts(was, now, support):
        if explained.isdisjoint(old.readings + new.readings):
            changed.append((old, new))
    for old, new in changed:
        from_to = f"from {quoted(was.spelling(old))} to {quoted(now.spelling(new))}"
        description = f"The {old.kind} changed {from_to}."
        quotes = {"original": was.around(old), "candidate": now.around(new)}
        yield make_finding(turn, FindingKind.FACT_CHANGED, description, _summary(pair, old, new), **quotes)

    if opposed := find_contradiction(was, now):
        description = "The reply says the opposite of the original."
        quotes = {"original": opposed[0], "candidate": opposed[1]}
        yield make_finding(turn, FindingKind.CONTRADICTION, description, **quotes)
    # Past the end of a recording, there is no telling what happened or what had support.
    if not turn.finished:
        return
    if newly_fails(was.plain, now.plain):
        description = "The reply reports a failure where the original did not."
        quotes = {"original": was.plain, "candidate": now.plain}
        yield make_finding(turn, FindingKind.CONTRADICTION, description, **quotes)
    reported = {value for _, new in changed for value in new.readings}
    for fact in now.facts_not_in(was):
        if reported.isdisjoint(fact.readings) and _is_unsupported(fact, now, support):
            claim = quoted(now.spelling(fact))
            description = f"The {fact.kind} {claim} is not in the prompt, the conversation or a tool result."
            quotes = {"candidate": now.around(fact)}
            yield make_finding(turn, FindingKind.UNSUPPORTED_CLAIM, description, fact.kind.value, **quotes)


def _changed_with_the_prompt(pair: HistoryPair, was: Text, now: Text) -> list[Change]:
    """Find each value that changed in the same way between the two prompts and between the two replies."""
    if pair.old.prompt == pair.new.prompt:
        return []
    before = read_prompt(pair.old.prompt)
    after = read_prompt(pair.new.prompt)
    gone = [fact for fact in was.facts_not_in(now) if _as_stated(fact, fact.kind, before)]
    found = []
    for new in now.facts_not_in(was):
        if gone and _as_stated(new, new.kind, after) and not _as_stated(new, new.kind, before):
            rivals = [old for old in gone if old.kind is new.kind and old.unit == new.unit]
            if rivals:
                # Of several, the one that the new prompt no longer states is the one that was replaced.
                old = min(rivals, key=lambda fact: bool(_as_stated(fact, fact.kind, after)))
                gone.remove(old)
                found.append((old, new))
    return found


def _summary(pair: HistoryPair, old: Fact, new: Fact) -> str:
    """Say what changed, quoting only what the prompts state, and as they spell it."""
    kind = new.kind if old.kind is FactKind.NUMBER else old.kind
    was = _as_stated(old, kind, read_prompt(pair.old.prompt))
    now = _as_stated(new, kind, read_prompt(pair.new.prompt))
    some = f"an {kind}" if kind in (FactKind.AMOUNT, FactKind.ID) else f"a {kind}"
    if not (was or now):
        return f"{some} changed"
    return f"{was or some} became {now or f'another {kind}'}"


def _as_stated(fact: Fact, kind: FactKind, prompt: Text) -> str:
    """Return the prompt's first spelling of a fact, or nothing if it does not state it."""
    if prompt.stated.isdisjoint(fact.readings):
        return ""
    for stated in prompt.facts:
        # A bare number may stand for a duration, say, whose unit the reply leaves out.
        values = stated.readings
        if fact.kind is not kind:
            values = values + stated.implies
        unit_left_out = kind is not FactKind.NUMBER and not (stated.unit and fact.unit)
        same_unit = stated.unit == fact.unit or unit_left_out
        if stated.kind is kind and same_unit and not set(values).isdisjoint(fact.readings):
            return prompt.spelling(stated)
    return ""


def _is_unsupported(fact: Fact, reply: Text, support: Support) -> bool:
    written = reply.spelling(fact).lower()
    if fact.kind not in _NEEDS_SUPPORT or not any(map(str.isdecimal, written)):
        return False
    if fact.kind is FactKind.ID and len(fact.readings[0]) <= _LONGEST_TERM and not written.startswith("#"):
        return False
    # A value in a question or an example is not claimed to be so.
    nearby = reply.around(fact).lower()
    if _IN_A_QUESTION.match(reply.plain, fact.end) or any(mark in nearby for mark in _EXAMPLE):
        return False
    # Either can be worked out from a date or a time: "tomorrow", the length of a stay.
    if fact.kind in (FactKind.DATE, FactKind.DURATION) and support.has_a_date():
        return False
    if any(map(support.spells, [*fact.readings, written])):
        return False
    if fact.kind is FactKind.AMOUNT:
        others = [
            each for each in reply.facts if each.kind is FactKind.AMOUNT and each.readings != fact.readings
        ]
        beside = [abs(float(other.readings[0])) for other in others]
        if support.adds_up_to(abs(float(fact.readings[0])), beside):
            return False
    return not support.states(fact)
