"""What an agent could know at a point in a session, which is what may support its claims."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cached_property
from itertools import islice

from migrator.checks.rules.facts import Fact, Kind, facts_in, stated_by
from migrator.checks.rules.prose import plain, words
from migrator.core.messages import Message

Phrase = tuple[str, ...]

_LONGEST_NAME = 60
_MOST_OPERANDS = 400
_MOST_ITEMS = 12


def leaves(value: object) -> Iterator[tuple[str, str]]:
    """Each plain value within parsed JSON, as text, after the name of the field that holds it."""
    stack = [("", value)]
    while stack:
        field, held = stack.pop()
        if isinstance(held, dict):
            stack.extend(held.items())
        elif isinstance(held, list):
            stack.extend((field, item) for item in held)
        else:
            yield field, str(held)


class _Source:
    """A prompt, a message or a call's arguments. Most replies claim nothing new, so it is read on demand."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _leaves(self) -> list[tuple[str, str]]:
        try:
            return list(dict.fromkeys(leaves(json.loads(self._text))))
        except (ValueError, RecursionError):
            return [("", self._text)]

    @cached_property
    def _plain(self) -> str:
        return plain("\n".join(dict.fromkeys(part for leaf in self._leaves for part in leaf)))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(words(self._plain))

    @cached_property
    def facts(self) -> list[Fact]:
        return facts_in(self._plain)

    @cached_property
    def readings(self) -> set[str]:
        return stated_by(self.facts)

    @cached_property
    def names(self) -> list[tuple[Phrase, str]]:
        short = ((field, value) for field, value in self._leaves if field and len(value) <= _LONGEST_NAME)
        return [(tuple(words(value)), field) for field, value in short if any(map(str.isalpha, value))]


class Support:
    """It grows as a session is read, so that a later tool result cannot excuse an earlier claim."""

    def __init__(self, text: str) -> None:
        self._sources = {text: _Source(text)}

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            for text in (message.text, *(call.arguments for call in message.calls)):
                self._sources.setdefault(text, _Source(text))

    def has_words(self, phrase: Phrase) -> bool:
        return all(any(word in source.words for source in self._sources.values()) for word in phrase)

    def names(self) -> dict[Phrase, set[str]]:
        """For each short text in a tool's arguments or result, the fields that held it."""
        fields: dict[Phrase, set[str]] = {}
        for source in self._sources.values():
            for phrase, field in source.names:
                fields.setdefault(phrase, set()).add(field)
        return fields

    def states(self, fact: Fact) -> bool:
        # A tool gives a duration or an hour as a bare number, and a percentage perhaps as a fraction.
        loosely = (
            fact.implies
            if fact.kind in (Kind.DURATION, Kind.TIME, Kind.PERCENTAGE, Kind.MEASURE)
            else frozenset()
        )
        wanted = fact.readings | loosely
        return any(not source.readings.isdisjoint(wanted) for source in reversed(self._sources.values()))

    def has_any(self, *kinds: Kind) -> bool:
        return any(fact.kind in kinds for fact in self._latest_facts())

    def adds_up_to(self, amount: Fact, beside: Iterable[Fact]) -> bool:
        """Whether an amount is one step of arithmetic from known figures, or those stated beside it."""
        target = _figure(amount)
        nearby = [_figure(fact) for fact in beside if fact.readings != amount.readings]
        numeric = (
            fact for fact in self._latest_facts() if fact.kind in (Kind.AMOUNT, Kind.NUMBER, Kind.PERCENTAGE)
        )
        figures = {*map(_figure, islice(numeric, _MOST_OPERANDS)), *nearby}
        return (
            target in (0, sum(nearby))
            or any(target + figure in figures or target - figure in figures for figure in figures)
            or any(target / n in figures or target * n in figures for n in range(2, _MOST_ITEMS + 1))
            or any(target * 100 / share in figures for share in figures if 0 < share < 100)
        )

    def _latest_facts(self) -> Iterator[Fact]:
        return (fact for source in reversed(self._sources.values()) for fact in source.facts)


def _figure(fact: Fact) -> Decimal:
    (reading,) = fact.readings
    return abs(Decimal(reading))
