"""Findings about what a reply states: facts that changed, and claims that nothing supports."""

from collections.abc import Iterator
from itertools import islice

from migrator.checks.rules.changes import Reply, changes
from migrator.checks.rules.facts import Fact, Kind
from migrator.checks.rules.finding import finding, quoted
from migrator.checks.rules.negation import opposite_answers, reversal
from migrator.checks.rules.prose import sentences
from migrator.checks.rules.refusals import newly_fails
from migrator.checks.rules.support import Support
from migrator.core.history import Turn
from migrator.core.reports import Finding, FindingKind

# A model may count things, or name a weekday or a place, from its own knowledge. These it must be told.
_NEEDS_SUPPORT = (Kind.AMOUNT, Kind.PERCENTAGE, Kind.DURATION, Kind.DATE, Kind.TIME, Kind.ID, Kind.CONTACT)
_EXAMPLE = ("e.g.", "for example", "for instance", "such as", "format")
_MOST_FINDINGS = 5
_LONGEST_TERM = 4
"""S3, B12 and UTF-8 look like ids, and are common knowledge."""


def claim_findings(was: Turn, now: Turn, support: Support) -> Iterator[Finding]:
    for kind, about, description, original, candidate in islice(_claims(was, now, support), _MOST_FINDINGS):
        yield finding(was, kind, description, about, original=original, candidate=candidate)


def _claims(was: Turn, now: Turn, support: Support) -> Iterator[tuple[FindingKind, str, str, str, str]]:
    old, new = Reply(was.reply_text), Reply(now.reply_text)
    changed = changes(old, new, support)
    for change in changed:
        description = f"The {change.what} changed from {quoted(change.was)} to {quoted(change.now)}."
        yield (
            FindingKind.FACT_CHANGED,
            f"a {change.what} changed",
            description,
            old.quote(change.was),
            new.quote(change.now),
        )

    if opposed := reversal(old.text, new.text):
        yield FindingKind.CONTRADICTION, "", "The reply says the opposite of the original.", *opposed
    elif opposite_answers(old.text, new.text):
        yield FindingKind.CONTRADICTION, "", "The answer changed between yes and no.", old.text, new.text
    elif was.finished and newly_fails(old.text, new.text):
        yield (
            FindingKind.CONTRADICTION,
            "",
            "The reply reports a failure where the original did not.",
            old.text,
            new.text,
        )

    # Past the end of a recording, tools gave stubs, so there is no telling what had support.
    reported = {change.now for change in changed}
    for fact in new.facts_not_in(old) if was.finished else ():
        if fact.text not in reported and _unsupported(fact, new, support):
            description = f"The {fact.kind} {quoted(fact.text)} is not in the prompt, the conversation or a tool result."
            yield FindingKind.UNSUPPORTED_CLAIM, str(fact.kind), description, "", new.quote(fact.text)


def _only_suggested(fact: Fact, reply: Reply) -> bool:
    """A value in a question or an example is not claimed to be so."""
    nearby = reply.around(fact)
    asked = any(fact.text in sentence and sentence.endswith("?") for sentence in sentences(nearby))
    return asked or any(mark in nearby.lower() for mark in _EXAMPLE)


def _unsupported(fact: Fact, reply: Reply, support: Support) -> bool:
    if fact.kind not in _NEEDS_SUPPORT or not any(map(str.isdecimal, fact.text)):
        return False
    if (
        fact.kind is Kind.ID
        and max(map(len, fact.readings)) <= _LONGEST_TERM
        and not fact.text.startswith("#")
    ):
        return False
    if _only_suggested(fact, reply) or support.states(fact):
        return False
    if fact.kind is Kind.AMOUNT:
        return not support.adds_up_to(
            fact, (other for other in reply.facts[:500] if other.kind is Kind.AMOUNT)
        )
    if fact.kind in (Kind.DATE, Kind.DURATION):
        # Either can be worked out from a date or a time: "tomorrow", the length of a stay.
        return not support.has_any(Kind.DATE, Kind.TIME)
    return True
