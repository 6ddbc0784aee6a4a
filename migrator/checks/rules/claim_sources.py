"""Looks for a source of a reply's claims in what the agent could know in that turn."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

from migrator.checks.rules.facts import Fact, FactKind
from migrator.checks.rules.text import Text
from migrator.core.messages import Message

_FIGURE = re.compile(r"\d{1,15}(?:\.\d{1,4})?")
_MOST_ITEMS = 12

read_prompt = lru_cache(maxsize=32)(Text)
"""Many sessions share one prompt, so it is read once."""


class Support:
    """What may support a claim: the prompt, the context and the messages. They are only parsed on demand."""

    def __init__(
        self, prompt: str, context: str, messages: Iterable[Message], read: Callable[[str], Text] = Text
    ) -> None:
        self._prompt = read_prompt(prompt)
        self._context = context
        self._messages = messages
        self._read = read

    @cached_property
    def _sources(self) -> list[str]:
        texts = [self._context]
        for message in self._messages:
            texts += [message.text, *(call.arguments for call in message.calls)]
        return [_unescaped(text) for text in reversed(dict.fromkeys(texts))]

    @cached_property
    def lowered(self) -> str:
        return "\n".join([*self._sources, self._prompt.plain]).lower()

    def states(self, fact: Fact) -> bool:
        """Return whether any source states the fact, in whatever wording."""
        # A tool gives a duration or an hour as a bare number, and a percentage perhaps as a fraction.
        loose = fact.kind in (FactKind.DURATION, FactKind.TIME, FactKind.PERCENTAGE, FactKind.MEASURE)
        wanted = fact.readings + fact.implies if loose else fact.readings
        # JSON gives an amount in digits, which are far quicker to find than its facts.
        if fact.kind is FactKind.AMOUNT and abs(float(fact.readings[0])) in self._figures:
            return True
        sources = [text for text in self._sources if fact.kind is not FactKind.AMOUNT or text[:1] not in "{["]
        if not self._prompt.stated.isdisjoint(wanted):
            return True
        return any(not self._read(source).stated.isdisjoint(wanted) for source in sources)

    def spells(self, value: str) -> bool:
        """Return whether a lower-case value is there letter for letter. This is far quicker than `states`."""
        start = self.lowered.find(value)
        while start >= 0:
            end = start + len(value)
            if not (self.lowered[start - 1 : start].isalnum() or self.lowered[end : end + 1].isalnum()):
                return True
            start = self.lowered.find(value, end)
        return False

    def has_a_date(self) -> bool:
        if re.search(r"-\d\d-\d\d", self.lowered):
            return True
        texts = (self._prompt, *map(self._read, self._sources))
        return any(fact.kind in (FactKind.DATE, FactKind.TIME) for text in texts for fact in text.facts)

    def adds_up_to(self, amount: float, beside: list[float]) -> bool:
        """Return whether an amount is one step of arithmetic from known figures, or those stated beside it."""
        figures = self._figures.union(beside)
        steps = [amount / n for n in range(2, _MOST_ITEMS + 1)]
        steps += [amount * n for n in range(2, _MOST_ITEMS + 1)]
        steps += [amount + sign * figure for figure in figures if figure for sign in (1, -1)]
        steps += [amount * 100 / share for share in figures if 0 < share < 100]
        steps.append(amount)
        return amount in (0, round(sum(beside), 2)) or any(round(step, 2) in figures for step in steps)

    @cached_property
    def _figures(self) -> set[float]:
        return set(map(float, set(_FIGURE.findall(re.sub(r",(?=\d{3}\b)", "", self.lowered)))))


def _unescaped(text: str) -> str:
    """Spell out the escapes of JSON, which hide line breaks and other scripts."""
    if "\\" not in text:
        return text
    try:
        return json.dumps(json.loads(text), ensure_ascii=False).replace("\\n", "\n")
    except (ValueError, RecursionError):
        return text
