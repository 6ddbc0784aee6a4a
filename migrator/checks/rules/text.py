"""Parses a reply, a prompt or a message once, for all the rules to share."""

from functools import cached_property

from migrator.checks.rules.facts import Fact, facts_in
from migrator.checks.rules.prose import FUNCTION_WORDS, plain, sentences, stem, words

_NEARBY = 40


class Text:
    """A text without its markup, with its words. Its sentences and facts are found on demand."""

    def __init__(self, raw: str) -> None:
        self.plain = plain(raw)
        # Positions must agree in both, and this is the one capital whose lower case is longer.
        self.lowered = self.plain.replace("İ", "i").lower()
        self.words = frozenset(words(self.lowered))
        self.stems = frozenset(map(stem, self.words - FUNCTION_WORDS))

    @cached_property
    def sentences(self) -> list[str]:
        return sentences(self.plain)

    @cached_property
    def facts(self) -> list[Fact]:
        return list(facts_in(self.lowered, self.words))

    @cached_property
    def stated(self) -> set[str]:
        """Every reading that its facts state or imply."""
        return {reading for fact in self.facts for reading in fact.readings + fact.implies}

    def facts_not_in(self, other: "Text") -> list[Fact]:
        return [fact for fact in self.facts if other.stated.isdisjoint(fact.readings)]

    def spelling(self, fact: Fact) -> str:
        return self.plain[fact.start : fact.end]

    def around(self, fact: Fact) -> str:
        """Return the fact among the whole words that surround it."""
        start = 0
        if fact.start > _NEARBY:
            start = self.plain.find(" ", fact.start - _NEARBY, fact.start) + 1
        return self.plain[max(start, fact.start - _NEARBY) : fact.end + _NEARBY]
